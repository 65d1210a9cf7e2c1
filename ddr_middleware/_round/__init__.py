"""The request, read once: its calls, a receipt for each, and the rules that all features share."""
