"""The two papers' experiments, with our figures beside theirs."""
