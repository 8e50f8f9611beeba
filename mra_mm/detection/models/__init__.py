from .ahrl import AHRL
from .assigner import BatchedMaxIoUAssigner, DeviceRandomSampler
from .bbox_head import LongTailBBoxHead
from .cascade import LongTailCascadeRoIHead
from .conv import WinogradConv2d
from .detector import LongTailRCNN
from .frozen import PartlyFrozenRCNN
from .mask_head import LongTailMaskHead
from .norcal import NorCal
from .peer import PeerBranch
from .roi_extractor import FastRoIExtractor
from .roi_head import LongTailRoIHead
from .roi_mixup import RoIMixup
from .rpn_head import SparseRPNHead

__all__ = [
    "AHRL",
    "BatchedMaxIoUAssigner",
    "DeviceRandomSampler",
    "FastRoIExtractor",
    "LongTailBBoxHead",
    "LongTailCascadeRoIHead",
    "LongTailMaskHead",
    "LongTailRCNN",
    "LongTailRoIHead",
    "NorCal",
    "PartlyFrozenRCNN",
    "PeerBranch",
    "RoIMixup",
    "SparseRPNHead",
    "WinogradConv2d",
]
