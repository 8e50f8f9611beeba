"""Backbones, and the classifier that the methods plug into."""
