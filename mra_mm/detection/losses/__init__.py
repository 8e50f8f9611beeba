from .eql import EQLLoss

__all__ = ["EQLLoss"]
