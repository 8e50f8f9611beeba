"""The maths: tensors in, tensors out. Imports torch alone."""

from .eql import eql_weights, tail_classes
from .mixup import rectify_lambda
from .mutual import bernoulli_kl, categorical_kl
from .repeat import class_frequencies, repeat_factors
from .weights import class_balanced_weights

__all__ = [
    "bernoulli_kl",
    "categorical_kl",
    "class_balanced_weights",
    "class_frequencies",
    "eql_weights",
    "rectify_lambda",
    "repeat_factors",
    "tail_classes",
]
