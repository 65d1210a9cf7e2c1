"""The `search` tool and its backends."""
