"""How an outcome is handed over: the message, the stream and the events."""
