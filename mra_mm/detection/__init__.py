"""mmdet plug-ins. Importing this package registers them."""

from mra_mm.compat import prepare_detection

prepare_detection()

import mra_mm.engine  # noqa: E402, F401

from . import datasets, demo, evaluation, losses, models, samplers, scored_only, transforms  # noqa: E402, F401
