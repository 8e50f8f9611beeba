"""The private names of torch and the stack that we call, read or override. A new release may drop any of them.

An override of a name that is gone would never run, and nothing would say so. So they are checked at import.
"""

import dis
import inspect
from importlib import import_module
from operator import attrgetter
from typing import Any

from mra_mm.errors import UserError

SUPPORTED = (
    "torch 2.11 to 2.14, with either mmengine 0.10.7, mmcv 2.1.0, mmdet 3.3.0 and mmpretrain 1.2.0, or "
    "onedl-mmengine 0.10.12, onedl-mmcv 2.3.6, onedl-mmdetection 3.5.1 and onedl-mmpretrain 1.3.6"
)

# For each part of our package: "module:object", and the names that the object must have.
PRIVATE_NAMES = {
    "engine": {
        "mmengine.config:Config": "_get_cfg_path",
        "mmengine.dataset:InfiniteSampler": "_infinite_indices",
        "mmengine.dataset:BaseDataset": "_fully_initialized _indices _metainfo",
        "mmengine.evaluator:BaseMetric": "_dataset_meta",
        "mmengine.hooks:CheckpointHook": "_save_best_checkpoint _save_checkpoint_with_step",
        "mmengine.optim:OptimWrapper": "_accumulative_counts",
        "mmengine.runner:CheckpointLoader": "_schemes",
        "mmengine.runner:EpochBasedTrainLoop": "_iter _max_epochs _max_iters",
        "mmengine.runner:Runner": (
            "_has_loaded _init_model_weights _load_from _randomness_cfg _resume _test_dataloader _train_dataloader "
            "_train_loop _val_dataloader _val_loop"
        ),
        "mmengine.runner:checkpoint": "load_from_http load_state_dict",
        "mmengine.utils:ManagerMixin": "_instance_dict",
        "torch:Tensor": "_version",
        "torch:cpu": "_is_amx_tile_supported",
        "torch:ops.mkldnn": "_is_mkldnn_bf16_supported",
        "torch.nn:Module": "_load_from_state_dict",
        "torch.nn:modules.batchnorm": "_BatchNorm",
        "torch.utils.data:DataLoader": "_iterator",
        "torch.utils.data:dataloader._MultiProcessingDataLoaderIter": "_shutdown_workers",
    },
    "classification": {
        "mmpretrain.models.heads:ClsHead": "_get_loss",
        "mmpretrain.models.utils:ClsDataPreprocessor": "_enable_normalize",
        "torchvision.transforms:AutoAugment": "_augmentation_space",
    },
    "detection": {
        "mmdet.datasets.transforms:LoadAnnotations": "_load_masks",
        "mmdet.models.dense_heads:RPNHead": "_init_layers",
        "torch:ops.torchvision": "_roi_align_backward",
        "torch.nn:Conv2d": "_conv_forward",
        "torch.nn:modules.utils": "_pair",
    },
}


def check_private_names(part: str) -> None:
    for place, names in PRIVATE_NAMES[part].items():
        module, _, path = place.partition(":")
        try:
            owner = attrgetter(path)(import_module(module))
        except AttributeError:
            owner = None
        if missing := [name for name in names.split() if not _has(owner, name)]:
            raise UserError(
                f"mra_mm relies on {module}.{path}.{missing[0]}, which the installed {module.partition('.')[0]} lacks. "
                f"It supports {SUPPORTED}."
            )


def _has(owner: Any, name: str) -> bool:
    """An attribute of a class's instances shows only where a method sets it."""
    if hasattr(owner, name):
        return True
    members = (member for base in getattr(owner, "__mro__", ()) for member in vars(base).values())
    methods = map(inspect.unwrap, filter(inspect.isfunction, members))
    return any(name in method.__code__.co_names and _sets(method, name) for method in methods)


def _sets(method: Any, name: str) -> bool:
    return any(step.opname == "STORE_ATTR" and step.argval == name for step in dis.get_instructions(method))
