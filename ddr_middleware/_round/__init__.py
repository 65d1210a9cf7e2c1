"""What happened: the request, read once into a `Round`."""
