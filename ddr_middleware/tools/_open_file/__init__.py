"""The `open_file` tool."""
