"""What happened: the request, read once into `RoundFacts`."""
