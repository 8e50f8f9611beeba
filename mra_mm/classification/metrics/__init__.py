"""Scoring of classifiers."""
