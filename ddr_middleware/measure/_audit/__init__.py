"""What the middleware would save, or did save, worked out from logs.

Each conversation is rewritten as it would have run without us (`bare`), and from there as it would
run with a given set-up (`rewrite`). One function prices them all (`bill`).
"""
