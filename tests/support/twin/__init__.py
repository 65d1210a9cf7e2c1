"""A random agent and a job, which the twin test runs with the middleware and without it."""
