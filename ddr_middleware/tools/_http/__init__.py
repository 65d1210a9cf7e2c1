"""The HTTP layer of the network tools.

It is async only, since cancellation is the one way to hold a total deadline against a slow name
lookup, dripping headers and a dripping body alike. Sync callers go through `run_blocking`.
"""
