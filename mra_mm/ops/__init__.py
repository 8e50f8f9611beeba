"""Exact, faster forms of stock operations."""
