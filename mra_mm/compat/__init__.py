"""Every workaround for the OpenMMLab stack. Each module states the fault that it cures.

What these functions install only makes a failing thing work. A patch that changes what already worked is a context
manager, which our own calls enter.
"""

import warnings
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from mra_mm.errors import UserError

from .find_loader import restore_find_loader
from .private_names import check_private_names


def require(*packages: str) -> None:
    """Stop with the install command when a part of the stack is missing."""
    if missing := [package for package in packages if find_spec(package) is None]:
        raise UserError(
            f'Not installed: {", ".join(missing)}. In the mra_mm checkout, run pip install ".[openmmlab]", '
            'or pip install ".[onedl]" for the maintained fork.'
        )


@cache
def prepare_engine() -> None:
    require("mmengine")
    restore_find_loader()
    check_private_names("engine")
    from .checkpoints import extend_loaders
    from .inheritance import allow_inheritance

    allow_inheritance()
    extend_loaders()


@cache
def prepare_classification() -> None:
    require("mmengine", "mmcv", "mmpretrain")
    from .multimodal import skip_broken_multimodal_models

    prepare_engine()
    skip_broken_multimodal_models()
    with warnings.catch_warnings():  # without its compiled ops mmcv warns of one that no classifier uses
        warnings.filterwarnings("ignore", "Fail to import ``MultiScaleDeformableAttention``")
        import_module("mmcv.cnn.bricks.transformer")
    check_private_names("classification")


@cache
def prepare_detection() -> None:
    require("mmengine", "mmcv", "mmdet")
    from .multimodal import skip_broken_multimodal_models
    from .ops import supply_ops

    prepare_engine()
    skip_broken_multimodal_models()  # mmdet imports mmpretrain's models when they are installed
    supply_ops()
    check_private_names("detection")
    from .classifier_bias import let_losses_set_the_bias  # imports mmdet's models, which need the ops
    from .temperature import accept_both_spellings

    let_losses_set_the_bias()
    accept_both_spellings()
