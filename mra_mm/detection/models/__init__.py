from .assigner import BatchedMaxIoUAssigner, DeviceRandomSampler
from .bbox_head import LongTailBBoxHead
from .conv import WinogradConv2d
from .detector import LongTailRCNN
from .mask_head import LongTailMaskHead
from .peer import PeerBranch
from .roi_extractor import FastRoIExtractor
from .roi_head import LongTailRoIHead
from .roi_mixup import RoIMixup
from .rpn_head import SparseRPNHead

__all__ = [
    "BatchedMaxIoUAssigner",
    "DeviceRandomSampler",
    "FastRoIExtractor",
    "LongTailBBoxHead",
    "LongTailMaskHead",
    "LongTailRCNN",
    "LongTailRoIHead",
    "PeerBranch",
    "RoIMixup",
    "SparseRPNHead",
    "WinogradConv2d",
]
