"""mmpretrain plug-ins. Importing this package registers them."""

from mra_mm.compat import prepare_classification

prepare_classification()

import mra_mm.data.class_samplers  # noqa: E402
import mra_mm.engine.graph_loop  # noqa: E402, F401

from .backbones import CifarResNet, ResNet10  # noqa: E402
from .batch_transforms import BatchAutoAugment, BatchCropFlip, BatchCutout, BatchPreprocessor  # noqa: E402
from .classifiers import LongTailClassifier, RMLClassifier  # noqa: E402
from .datasets import CIFARLT, ClassFolders, DigitsLT, ImageList  # noqa: E402
from .heads import CosineHead, LogitAdjustedHead, LWSHead, RMLHead, TauNormHead  # noqa: E402
from .hooks import DeferredReweightHook, FreshClassifierHook  # noqa: E402
from .in_memory import InMemory  # noqa: E402
from .losses import BalancedSoftmaxLoss, LDAMLoss, LogitAdjustedLoss, SoftmaxFocalLoss, SoftmaxLoss  # noqa: E402
from .metrics import ShotGroupMetric  # noqa: E402
from .mixing import MRMixup, PairMixup, Remix  # noqa: E402
from .smote import SMOTE  # noqa: E402

__all__ = [
    "CIFARLT",
    "SMOTE",
    "BalancedSoftmaxLoss",
    "BatchAutoAugment",
    "BatchCropFlip",
    "BatchCutout",
    "BatchPreprocessor",
    "CifarResNet",
    "ClassFolders",
    "CosineHead",
    "DeferredReweightHook",
    "DigitsLT",
    "FreshClassifierHook",
    "ImageList",
    "InMemory",
    "LDAMLoss",
    "LWSHead",
    "LogitAdjustedHead",
    "LogitAdjustedLoss",
    "LongTailClassifier",
    "MRMixup",
    "PairMixup",
    "RMLClassifier",
    "RMLHead",
    "Remix",
    "ResNet10",
    "ShotGroupMetric",
    "SoftmaxFocalLoss",
    "SoftmaxLoss",
    "TauNormHead",
]
