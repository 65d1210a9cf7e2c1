"""Run tasks on a model, with and without direct returns."""
