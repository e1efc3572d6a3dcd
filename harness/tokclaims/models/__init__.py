"""Language models: two architectures, one training loop and one scorer."""
