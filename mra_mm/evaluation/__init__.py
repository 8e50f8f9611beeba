"""Scores of predictions against annotations. Nothing here imports torch."""
