"""Small detectors and batches for the tests."""

from unittest.mock import patch

import numpy as np
import torch
from mmengine.registry import MODELS, init_default_scope
from mmengine.structures import InstanceData

import mra_mm.detection  # noqa: F401
from mra_mm.detection import TASK
from mra_mm.engine import load_config
from mra_mm.engine.counts_hook import count_users
from mra_mm.longtail.counts import ClassCounts

CLASSES = 30
NARROW = {
    "model.backbone": dict(base_channels=8, init_cfg=None, zero_init_residual=False),
    "model.neck": dict(in_channels=[32, 64, 128, 256], out_channels=16),
    "model.rpn_head": dict(in_channels=16, feat_channels=16, anchor_generator=dict(scales=[4])),
    "model.roi_head.bbox_roi_extractor": dict(out_channels=16, finest_scale=12),
    "model.roi_head.mask_roi_extractor": dict(out_channels=16, finest_scale=12),
    "model.roi_head.bbox_head": dict(in_channels=16, fc_out_channels=32),
    "model.roi_head.mask_head": dict(in_channels=16, conv_out_channels=16),
    "model.train_cfg.rcnn.sampler.num": 64,
    "model.test_cfg.rpn.max_per_img": 100,
    "model.test_cfg.rcnn.max_per_img": 40,
}


def make_counts(sizes, num_images=None):
    sizes = tuple(int(size) for size in sizes)
    labels = range(len(sizes))
    return ClassCounts(tuple(map(str, labels)), tuple(labels), sizes, sizes, num_images or sum(sizes))


def model_config(name="mask_rcnn_r50_baselinepp", **options):
    options = {key.replace("__", "."): value for key, value in options.items()}
    return load_config(f"mra_mm::lvis/{name}.py", {**NARROW, **options, "num_classes": CLASSES}).model


def build(cfg, counts=None):
    init_default_scope("mmdet")
    torch.manual_seed(0)
    model = MODELS.build(cfg)
    model.init_weights()
    for user in count_users(model):
        user.set_counts(counts or make_counts(np.geomspace(1000, 1, CLASSES).round()))
    return model


def stock_and_ours(cfg):
    """Two detectors with the same weights, in which every norm and bias matters."""
    stock, ours = build(TASK.stock_config(cfg)), build(cfg)
    for module in stock.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.data.uniform_(0.3, 0.9)
            module.running_var.uniform_(0.5, 2)
            module.running_mean.normal_(0, 0.1)
        if isinstance(getattr(module, "bias", None), torch.Tensor):
            module.bias.data += 0.05 * torch.randn_like(module.bias)
    for layer in (stock.rpn_head.rpn_cls, stock.roi_head.bbox_head.fc_cls, stock.roi_head.bbox_head.fc_reg):
        layer.weight.data *= 30
    if stock.roi_head.with_mask:
        stock.roi_head.mask_head.conv_logits.weight.data *= 30
    ours.load_state_dict(stock.state_dict())
    return stock, ours


def make_batch(objects=(5, 3), bitmaps=False, seed=0, classes=CLASSES):
    """Images of unequal size, so that the batch is padded, with triangles as objects."""
    from mmdet.structures import DetDataSample
    from mmdet.structures.mask import PolygonMasks

    rng = np.random.default_rng(seed)
    batch = {"inputs": [], "data_samples": []}
    for index, count in enumerate(objects):
        height, width = 120 - 40 * (index % 2), 100 + 50 * (index % 2)
        corner = rng.uniform(0, 0.5, (count, 2)) * (width, height)
        boxes = np.hstack([corner, corner + rng.uniform(0.1, 0.5, (count, 2)) * (width, height)])
        masks = PolygonMasks([[box[[0, 1, 2, 1, 0, 3]]] for box in boxes], height, width)
        sample = DetDataSample(
            metainfo=dict(
                img_id=index, img_shape=(height, width), ori_shape=(height // 2, width // 2), scale_factor=(2.0, 2.0)
            )
        )
        sample.gt_instances = InstanceData(
            bboxes=torch.tensor(boxes, dtype=torch.float32),
            labels=torch.tensor(rng.integers(0, classes, count)),
            masks=masks.to_bitmap() if bitmaps else masks,
        )
        batch["inputs"].append(torch.tensor(rng.integers(0, 256, (3, height, width), np.uint8)))
        batch["data_samples"].append(sample)
    return batch


def in_fixed_order(found):
    """Rounding can swap two boxes of almost equal score, so order them by class and place."""
    key = found.bboxes.double() @ found.bboxes.new_tensor([1, 2**0.5, 3**0.5, 5**0.5]).double() + 1e4 * found.labels
    return found[key.argsort()]


def losses_and_gradients(model, batch, seed=1):
    torch.manual_seed(seed)
    model.train().zero_grad()
    roi_loss = model.roi_head.loss
    with patch.object(
        model.roi_head, "loss", lambda x, boxes, truth: roi_loss(x, [*map(in_fixed_order, boxes)], truth)
    ):
        total, losses = model.parse_losses(model(**model.data_preprocessor(batch, True), mode="loss"))
    total.backward()
    gradients = {name: parameter.grad for name, parameter in model.named_parameters() if parameter.requires_grad}
    return {key: value.detach() for key, value in losses.items()}, gradients


def predictions(model, batch):
    with torch.no_grad():
        return [sample.pred_instances for sample in model.eval().test_step(batch)]


def assert_same_gradients(ours, expected, tolerance=2e-4):
    assert ours.keys() == expected.keys()
    for name, gradient in expected.items():
        assert (ours[name].cpu() - gradient.cpu()).norm() <= tolerance * gradient.norm().item() + 1e-7, name


def assert_same_detections(ours, expected):
    for own, stock in zip(ours, expected, strict=True):
        assert (own.scores.diff() <= 0).all()
        own, stock = in_fixed_order(own.cpu()), in_fixed_order(stock.cpu())
        assert len(stock) > 0
        assert own.labels.tolist() == stock.labels.tolist()
        torch.testing.assert_close(own.scores, stock.scores, rtol=1e-3, atol=1e-6)
        torch.testing.assert_close(own.bboxes, stock.bboxes, rtol=0, atol=1e-2)
        if "masks" in stock:
            assert stock.masks.any()
            assert own.masks.dtype == torch.bool
            assert (own.masks != stock.masks).sum() <= 1e-3 * stock.masks.sum()
