"""Scores against the truth, and the two papers' experiments."""
