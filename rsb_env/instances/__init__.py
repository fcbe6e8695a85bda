"""Built-in networks, instance generation and named suites."""
