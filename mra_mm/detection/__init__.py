"""mmdet plug-ins. Importing this package registers them."""

from mra_mm.compat import prepare_detection

prepare_detection()

import mra_mm.backbones
import mra_mm.engine  # noqa: F401

from .datasets import LongTailDetDataset, ScenesDataset
from .methods.ahrl import AHRL
from .methods.class_rows_hook import ClassRowsHook
from .methods.losses import (
    BAGSLoss,
    DropLoss,
    EQLLoss,
    EQLv2Loss,
    FederatedLoss,
    LongTailSeesawLoss,
    SigmoidLoss,
)
from .methods.losses.base import BoxLoss
from .methods.mixing import RoIMixup
from .methods.mutual import PeerBranch
from .methods.norcal import NorCal
from .methods.partly_frozen import PartlyFrozenRCNN
from .metrics import LVISGroupMetric
from .metrics.skip_masks_hook import ScoredOnlyHook
from .models.assigner import BatchedMaxIoUAssigner, DeviceRandomSampler
from .models.bbox_head import LongTailBBoxHead
from .models.cascade import LongTailCascadeRoIHead
from .models.detector import LongTailRCNN
from .models.mask_head import LongTailMaskHead
from .models.roi_extractor import FastRoIExtractor
from .models.roi_head import LongTailRoIHead
from .models.rpn_head import SparseRPNHead
from .models.winograd_conv import WinogradConv2d
from .task import TASK
from .tokens.bbox_head import QualityBBoxHead
from .tokens.classifier import ClassMeansPeer
from .tokens.detector import TokenRCNN
from .tokens.means_hook import TokenMeansHook
from .tokens.proposals import QualityRPNHead
from .tokens.pyramid import SimplePyramid
from .tokens.roi_head import TokenRoIHead
from .transforms import LinearColorJitter, LoadInstances, RandomView

__all__ = [
    "AHRL",
    "TASK",
    "BAGSLoss",
    "BatchedMaxIoUAssigner",
    "BoxLoss",
    "ClassMeansPeer",
    "ClassRowsHook",
    "DeviceRandomSampler",
    "DropLoss",
    "EQLLoss",
    "EQLv2Loss",
    "FastRoIExtractor",
    "FederatedLoss",
    "LVISGroupMetric",
    "LinearColorJitter",
    "LoadInstances",
    "LongTailBBoxHead",
    "LongTailCascadeRoIHead",
    "LongTailDetDataset",
    "LongTailMaskHead",
    "LongTailRCNN",
    "LongTailRoIHead",
    "LongTailSeesawLoss",
    "NorCal",
    "PartlyFrozenRCNN",
    "PeerBranch",
    "QualityBBoxHead",
    "QualityRPNHead",
    "RandomView",
    "RoIMixup",
    "ScenesDataset",
    "ScoredOnlyHook",
    "SigmoidLoss",
    "SimplePyramid",
    "SparseRPNHead",
    "TokenMeansHook",
    "TokenRCNN",
    "TokenRoIHead",
    "WinogradConv2d",
]
