"""What direct returns would save, worked out from logs.

Data flows one way: a conversation, its calls, their charges, running totals, the report.
"""
