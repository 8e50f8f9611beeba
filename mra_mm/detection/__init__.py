"""mmdet plug-ins. Importing this package registers them."""

from mra_mm.compat import prepare_detection

prepare_detection()

from . import datasets, evaluation, transforms  # noqa: E402, F401
