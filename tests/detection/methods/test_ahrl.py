"""AHRL's losses and clusters, and both kinds of second stage through the runner."""

import json
from math import exp, log

import pytest
import torch

from mra_mm import engine
from mra_mm.errors import UserError
from mra_mm.runs.folder import last_checkpoint
from tests.detectors import build, make_counts

CLUSTERS = "roi_head.bbox_head.ahrl.clusters"


def make_head(weights, predictor="NormedLinear", **options):
    sizes = dict(in_channels=1, roi_feat_size=1, fc_out_channels=weights.size(1), num_classes=len(weights))
    parts = dict(cls_predictor_cfg=dict(type=predictor), loss_cls=dict(type="EQLLoss"), ahrl=dict(options, type="AHRL"))
    head = build(dict(type="LongTailBBoxHead", **sizes, **parts), make_counts([10] * len(weights)))
    head.fc_cls.weight.data = weights
    return head


def after_first_stage(head):
    head.load_state_dict({key: value for key, value in head.state_dict().items() if key != "ahrl.clusters"})
    return head


def losses_of(head, hidden, labels):
    return head.ahrl(head.fc_cls.weight, hidden, torch.tensor(labels), 4)


def test_losses_by_hand():
    # Classes 0 and 1 have the cosine 0.28 and the centre (1, 0). Class 2 is alone.
    weights = torch.tensor([[0.8, 0.6], [0.8, -0.6], [-1, 0]]) * torch.tensor([[2.0], [3], [4]])
    options = dict(num_clusters=2, margin=0.5, coarse_scale=2, fine_scale=5, coarse_weight=1, fine_weight=3)
    losses = losses_of(after_first_stage(make_head(weights, **options)), torch.tensor([[6.0, 8], [6, 8]]), [0, 2])
    coarse = log(1 + exp(2 * -1.2)) + log(1 + exp(2 * 1.2))
    fine = log(1 + exp(5 * (0 + 0.5 * 0.28 - 0.96)))
    assert losses["loss_coarse"].item() == pytest.approx(coarse / 4)
    assert losses["loss_fine"].item() == pytest.approx(3 * fine / 4, rel=1e-4)


def test_clusters_are_the_families_whatever_the_weights_lengths():
    torch.manual_seed(0)
    families = torch.randperm(30) % 5
    weights = (torch.randn(5, 16)[families] + 0.2 * torch.randn(30, 16)) * torch.randn(30, 1).mul(2).exp()
    head = after_first_stage(make_head(weights))
    losses_of(head, torch.randn(1, 16), [0])
    assert torch.equal(head.ahrl.clusters[:, None] == head.ahrl.clusters, families[:, None] == families)

    resumed = make_head(weights)
    resumed.load_state_dict({**head.state_dict(), "fc_cls.weight": torch.randn(30, 16)})
    losses_of(resumed, torch.randn(1, 16), [0])
    assert torch.equal(resumed.ahrl.clusters, head.ahrl.clusters)

    fewer = make_head(weights, num_clusters=3)
    fewer.load_state_dict(head.state_dict())
    with pytest.raises(UserError, match="num_clusters=5"):
        losses_of(fewer, torch.randn(1, 16), [0])


def test_what_cannot_work_is_refused():
    with pytest.raises(UserError, match="trained classifier"):
        losses_of(make_head(torch.eye(3)), torch.ones(1, 3), [0])
    with pytest.raises(UserError, match="cosine classifier"):
        make_head(torch.eye(3), "Linear")
    with pytest.raises(UserError, match="1 to 3 clusters"):
        make_head(torch.eye(3), num_clusters=4)


def tiny_run(tmp_path, method, **head):
    """The demo for two steps, then two steps of an LVIS config's second stage."""
    options = {"data_root": str(tmp_path), "work_dir": str(tmp_path / "run"), "log_level": "ERROR"}
    options |= {"train_cfg.max_iters": 2, "default_hooks.checkpoint.interval": 1, "train_dataloader.batch_size": 2}
    options |= {"auto_scale_lr.enable": False, "model.roi_head.bbox_head": dict(head, mixup=None, rml=None)}
    cfg = engine.load_config("mra_mm::demo/mask_rcnn_mra.py", options)
    cfg.param_scheduler = None
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        loader.dataset.update(train_images=20, val_images=4)
    cfg.stage2 = dict(model=engine.load_config(f"mra_mm::lvis/mask_rcnn_r50_{method}.py").stage2.model)
    cfg.stage2.experiment_name = f"second_{method}"  # mmengine shares a logger among runs of one name and second
    return cfg


def saved(folder):
    return torch.load(last_checkpoint(folder))["state_dict"]


def test_one_command_runs_both_stages_and_resumes_in_the_second(tmp_path):
    cfg = tiny_run(tmp_path, "ahrl", loss_cls=dict(_delete_=True, type="EQLv2Loss"))
    cfg.val_evaluator = [dict(type="LVISGroupMetric"), dict(type="LVISGroupMetric", max_per_class=5)]
    runner = engine.train(cfg.copy())
    first, second = saved(tmp_path / "run"), saved(tmp_path / "run/stage2")
    assert CLUSTERS not in first and second[CLUSTERS].unique().tolist() == list(range(8))
    assert {"lvis/segm_AP", "lvis_fixed/segm_AP"} <= set(runner.metrics)
    details = json.loads(next((tmp_path / "run/stage2").glob("*/lvis_groups.json")).read_text())
    assert details["metrics"]["segm_AP"] == runner.metrics["lvis/segm_AP"] and len(details["classes"]) == 48

    (tmp_path / "run/stage2/iter_2.pth").unlink()
    (tmp_path / "run/stage2/last_checkpoint").write_text(str(tmp_path / "run/stage2/iter_1.pth"))
    cfg.resume = True
    engine.train(cfg)
    torch.testing.assert_close(saved(tmp_path / "run/stage2"), second)


def test_bags_replaces_only_the_classifier(tmp_path):
    cfg = tiny_run(tmp_path, "bags", loss_cls=dict(_delete_=True, type="CrossEntropyLoss"))
    trained = engine.train(cfg.copy()).metrics
    first, second = saved(tmp_path / "run"), saved(tmp_path / "run/stage2")
    changed = {key for key, value in first.items() if not torch.equal(value, second[key])}
    assert changed == {"roi_head.bbox_head.fc_cls.weight", "roi_head.bbox_head.fc_cls.bias"}
    cfg.load_from = last_checkpoint(tmp_path / "run/stage2")
    assert engine.test(cfg).metrics["lvis/bbox_AP"] == trained["lvis/bbox_AP"]
