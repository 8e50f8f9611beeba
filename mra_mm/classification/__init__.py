"""mmpretrain plug-ins. Importing this package registers them."""

from mra_mm.compat import prepare_classification

prepare_classification()

import mra_mm.backbones
import mra_mm.engine  # noqa: F401

from .datasets.built_in import CIFARLT, DigitsLT
from .datasets.from_files import ClassFolders, ImageList, LabelledImages
from .datasets.in_memory import InMemory
from .methods.class_means_hook import ClassMeansHook
from .methods.first_pass import FrozenFeaturesHook
from .methods.heads import CosineHead, LogitAdjustedHead, LWSHead, RMLHead, TauNormHead
from .methods.hooks import DeferredReweightHook, FreshClassifierHook
from .methods.losses import BalancedSoftmaxLoss, LDAMLoss, LogitAdjustedLoss, SoftmaxFocalLoss, SoftmaxLoss
from .methods.mixing import MRMixup, PairMixup, Remix
from .methods.rml_classifier import RMLClassifier
from .methods.smote import SMOTE
from .metrics.shot_group_metric import ShotGroupMetric
from .models.backbones import CifarResNet, ResNet10
from .models.classifier import LongTailClassifier
from .task import TASK
from .transforms.batch import BatchAutoAugment, BatchCropFlip, BatchCutout, BatchPreprocessor, BatchResizedCrop

__all__ = [
    "CIFARLT",
    "SMOTE",
    "TASK",
    "BalancedSoftmaxLoss",
    "BatchAutoAugment",
    "BatchCropFlip",
    "BatchCutout",
    "BatchPreprocessor",
    "BatchResizedCrop",
    "CifarResNet",
    "ClassFolders",
    "ClassMeansHook",
    "CosineHead",
    "DeferredReweightHook",
    "DigitsLT",
    "FreshClassifierHook",
    "FrozenFeaturesHook",
    "ImageList",
    "InMemory",
    "LDAMLoss",
    "LWSHead",
    "LabelledImages",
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
