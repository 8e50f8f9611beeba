"""Faster forms of mmdet's modules, with the same weights and results. The methods plug into the box head."""
