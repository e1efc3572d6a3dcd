"""The claims, one per `test_*.py` module, and the helpers that they share."""
