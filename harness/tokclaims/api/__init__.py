"""Train, compare and measure tokenisers: the code behind the Python API and the commands."""
