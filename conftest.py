pytest_plugins = ["fixtures.study", "fixtures.evidence"]
