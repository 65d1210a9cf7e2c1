"""A result's text and fields, paths and placeholders. It knows nothing of agents."""
