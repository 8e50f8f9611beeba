"""What holds for all losses: precision, empty batches, running statistics, and use in stock detectors."""

import json
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from mmengine.config import Config
from mmengine.registry import MODELS, init_default_scope

from mra_mm.detection.methods import losses
from mra_mm.detection.methods.losses import EQLLoss
from mra_mm.errors import UserError
from mra_mm.longtail.counts import ClassCounts
from tests.detectors import NARROW, build, losses_and_gradients, make_batch, make_counts, model_config, predictions

SIZES = (5000, 700, 90, 12, 3, 1, 0)
STATEFUL = ("EQLv2Loss", "LongTailSeesawLoss")


def make(name):
    loss = getattr(losses, name)()
    loss.set_counts(make_counts(SIZES))
    return loss


def batch_for(loss, seed, rois=32, scale=3):
    torch.manual_seed(seed)
    return scale * torch.randn(rois, loss.get_cls_channels(len(SIZES))), torch.randint(len(SIZES) + 1, (rois,))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", losses.__all__)
def test_finite_in_half_precision_and_without_foreground(name, dtype):
    loss = make(name)
    for seed, rois, scale in ((0, 32, 5000), (1, 32, 3), (2, 1, 3), (3, 0, 3)):
        logits, labels = batch_for(loss, seed, rois, scale)
        for own in (labels, torch.full_like(labels, len(SIZES))):
            half = logits.to(dtype).requires_grad_()
            with torch.autocast("cpu", dtype):
                value, scores = loss(half, own, avg_factor=max(rois, 1)), loss.get_activation(half)
            assert value.dtype == torch.float32 and value.isfinite()
            assert torch.autograd.grad(value, half)[0].isfinite().all()
            assert scores.shape == (rois, len(SIZES) + 1) and ((scores >= 0) & (scores <= 1)).all()


@pytest.mark.parametrize("name", losses.__all__)
def test_the_activation_is_the_one_that_was_trained(name):
    """Free logits are fitted, and the scores then have to name each RoI's label."""
    loss, labels = make(name), torch.arange(len(SIZES) + 1).repeat(2)
    torch.manual_seed(0)
    logits = torch.full((len(labels), loss.get_cls_channels(len(SIZES))), getattr(loss, "initial_bias", 0.0))
    optimiser = torch.optim.Adam([logits.requires_grad_()], 0.5)
    for _ in range(80):
        optimiser.zero_grad()
        loss(logits, labels).backward()
        optimiser.step()
    torch.testing.assert_close(loss.get_activation(logits)[:, :-1], torch.eye(8)[labels, :-1], atol=0.05, rtol=0)
    assert loss.get_accuracy(logits, labels) == {"acc_foreground": 100}


@pytest.mark.parametrize("name", STATEFUL)
def test_statistics_survive_a_resume(name):
    unbroken, resumed, fresh = make(name), getattr(losses, name)(), make(name)
    for seed in range(3):
        unbroken(*batch_for(unbroken, seed))
    resumed.get_cls_channels(len(SIZES))  # the head is built, the checkpoint loads, and then the counts come
    resumed.load_state_dict(unbroken.state_dict())
    resumed.set_counts(make_counts(SIZES))
    values = [loss(*batch_for(loss, 3)).item() for loss in (unbroken, resumed, fresh)]
    assert values[0] == values[1] != values[2]


def test_an_overflow_does_not_poison_eqlv2():
    loss = make("EQLv2Loss")
    logits, labels = batch_for(loss, 0)
    loss(logits * torch.nan, labels)
    assert loss(logits, labels).isfinite()


def _ahrl_head(seed):
    init_default_scope("mmdet")
    torch.manual_seed(seed)
    narrow = dict(in_channels=4, roi_feat_size=1, fc_out_channels=8, num_classes=40)
    head = MODELS.build(
        dict(narrow, type="LongTailBBoxHead", cls_predictor_cfg=dict(type="NormedLinear"), ahrl=dict(type="AHRL"))
    )
    head.load_state_dict(head.state_dict())
    head.ahrl.set_counts(make_counts([1] * 40))
    head.classification_losses(torch.randn(2, 4), torch.tensor([0, 1]), torch.ones(2), torch.arange(2))
    return head


def _run_rank(rank, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    states = {"clusters": _ahrl_head(seed=rank).ahrl.clusters}  # other weights, so only a broadcast makes them agree
    for name in STATEFUL:
        loss = make(name)
        for seed in range(3):
            loss(*(part[rank::2] for part in batch_for(loss, seed)))
        states[name] = dict(loss.state_dict())
    torch.save(states, folder / f"{rank}.pt")
    dist.destroy_process_group()


def test_two_ranks_keep_the_statistics_and_clusters_of_one(tmp_path):
    torch.multiprocessing.set_forkserver_preload(["mra_mm.detection", "lvis", "pytest"])
    torch.multiprocessing.start_processes(_run_rank, (tmp_path,), 2, start_method="forkserver")
    expected = {"clusters": _ahrl_head(seed=0).ahrl.clusters}
    for name in STATEFUL:
        loss = make(name)
        for seed in range(3):
            loss(*batch_for(loss, seed))
        expected[name] = dict(loss.state_dict())
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, expected)


@pytest.mark.parametrize(("version", "images", "tail"), [("v1", 99_388, 815), ("v0.5", 56_740, 912)])
def test_eqls_tail_on_lvis(real_data, version, images, tail):
    rows = json.loads((real_data / f"lvis/lvis_{version}_train_categories.json").read_text())
    columns = (tuple(row[key] for row in rows) for key in ("name", "id", "image_count", "instance_count"))
    loss = EQLLoss()
    loss.set_counts(ClassCounts(*columns, images))
    assert loss.tail.sum() == tail


def test_eql_in_a_stock_faster_rcnn_starts_from_its_prior():
    import mmdet

    cfg = Config.fromfile(Path(mmdet.__file__).parent / ".mim/configs/_base_/models/faster-rcnn_r50_fpn.py")
    for key, value in NARROW.items():
        if "mask" not in key:
            cfg.merge_from_dict({key: value})
    cfg.merge_from_dict({"model.roi_head.bbox_head": dict(num_classes=1203, loss_cls=dict(type="EQLLoss"))})
    cfg.model.test_cfg.rcnn.score_thr = 1e-4
    cfg.model.backbone.zero_init_residual = True  # or an untrained ResNet's features are huge
    model = build(cfg.model, make_counts(range(1, 1204)))
    assert type(model).__name__ == "FasterRCNN" and model.roi_head.bbox_head.fc_cls.out_features == 1203
    assert 1 < losses_and_gradients(model, make_batch())[0]["loss_cls"] < 5  # 834 from a zero bias
    scores = predictions(model, make_batch((1,)))[0].scores
    assert len(scores) and 0.001 < scores.min() <= scores.max() < 0.01


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("EQLLoss", dict(threshold=100), "fraction"),
        ("SigmoidLoss", dict(prior=0), "probability"),
        ("FederatedLoss", dict(num_sampled=-1), "num_sampled"),
        ("LongTailSeesawLoss", dict(eps=0), "eps"),
        ("BAGSLoss", dict(thresholds=(100, 10)), "ascending"),
    ],
)
def test_bad_options(name, options, message):
    with pytest.raises(UserError, match=message):
        getattr(losses, name)(**options)


@pytest.mark.parametrize("name", losses.__all__)
def test_missing_or_wrong_counts_are_refused(name):
    with pytest.raises(UserError, match="class counts"):
        getattr(losses, name)()(torch.zeros(1, 9), torch.tensor([0]))
    options = dict(model__roi_head__bbox_head=dict(type="Shared2FCBBoxHead", loss_cls=dict(_delete_=True, type=name)))
    with pytest.raises(UserError, match="30 classes and the data 7"):
        build(model_config(**options).roi_head.bbox_head, make_counts(SIZES))
