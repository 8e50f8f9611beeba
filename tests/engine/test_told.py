"""What a run is told is applied or refused, never passed over."""

import json
import math
import pkgutil
from pathlib import Path

import pytest
import torch

import mra_mm
from mra_mm.compat.find_loader import restore_find_loader
from mra_mm.engine import load_config, train
from mra_mm.errors import UserError
from mra_mm.own_data.machine import Machine
from tests.classification_cases import small_config, small_model
from tests.faults import with_fault
from tests.format_cases import write
from tests.own_data_cases import write_classes, write_coco
from tests.training_cases import detector_config, run_tool

WARM_UP = dict(type="LinearLR", start_factor=0.5, by_epoch=False, end=3)


@pytest.fixture
def run(tmp_path, folders):
    def start(epochs, name="run", schedule=(), **options):
        cfg = small_config("erm", folders, tmp_path / name, epochs, param_scheduler=list(schedule), **options)
        cfg.custom_hooks = [dict(type="RateLogHook")]
        return train(cfg)

    return start


def log_of(runner):
    return Path(runner.logger.log_file).read_text()


@pytest.mark.parametrize("decay", [dict(by_epoch=False, begin=3), {}, dict(convert_to_iter_based=True)])
def test_a_longer_run_goes_on_as_one_that_was_always_that_long(run, decay):
    schedule = [WARM_UP, dict(type="CosineAnnealingLR", **decay)]
    run(2, schedule=schedule)
    longer, whole = run(5, schedule=schedule, resume=True), run(5, "whole", schedule)
    assert longer.rates == {step: whole.rates[step] for step in range(8, 20)}
    assert longer.rates[8] > 0.03


def test_a_decay_that_ended_with_the_run_ends_with_the_longer_one(run, tmp_path):
    schedule = [dict(type="CosineAnnealingLR", T_max=2)]
    run(2, schedule=schedule)
    for epochs in (4, 8):
        rates = run(epochs, schedule=schedule, resume=True).rates
        assert list(rates.values()) == pytest.approx(
            [0.05 * (1 + math.cos(math.pi * (step // 4) / epochs)) for step in rates]
        )
    assert "T_max" not in load_config(tmp_path / "run/resnet32_erm.py").param_scheduler[0]


def test_a_new_rate_milestone_decay_and_seed_are_applied_and_dumped(run, tmp_path):
    run(2, schedule=[dict(type="MultiStepLR", milestones=[1])])
    changes = {"optim_wrapper.optimizer": dict(lr=0.5, weight_decay=0.01), "randomness.seed": 7}
    resumed = run(4, schedule=[dict(type="MultiStepLR", milestones=[3])], resume=True, **changes)
    assert list(resumed.rates.values()) == pytest.approx([0.5] * 4 + [0.05] * 4)
    assert (resumed.optim_wrapper.optimizer.param_groups[0]["weight_decay"], resumed.seed) == (0.01, 7)
    run(3, resume=True, **{"optim_wrapper.optimizer.lr": 9.0})  # it is past its end, so nothing runs
    dumped = load_config(tmp_path / "run/resnet32_erm.py")
    assert (dumped.optim_wrapper.optimizer.lr, dumped.train_cfg.max_epochs, dumped.randomness.seed) == (0.5, 4, 7)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"optim_wrapper.optimizer": dict(_delete_=True, type="AdamW", lr=0.1)}, "another optimiser"),
        ({"optim_wrapper.paramwise_cfg": dict(norm_decay_mult=0)}, "other groups of parameters"),
    ],
)
def test_a_change_that_cannot_be_applied_is_refused(run, change, message):
    run(1)
    with pytest.raises(UserError, match=f"{message}.*load_from"):
        run(2, resume=True, **change)


def test_weights_that_match_nothing_are_refused_and_a_partial_match_is_named(run, tmp_path):
    state = run(1).model.state_dict()
    backbone = {key.removeprefix("backbone."): value for key, value in state.items() if key.startswith("backbone.")}
    torch.save(backbone, bare := str(tmp_path / "backbone.pth"))
    torch.save({f"backbone.{key}": value for key, value in backbone.items()}, part := str(tmp_path / "part.pth"))
    for wrong in (dict(load_from=bare), {"model.backbone.init_cfg": dict(type="Pretrained", checkpoint=part)}):
        with pytest.raises(UserError, match="matches no layer"):
            run(1, "b", **wrong)
    run(1, "b", **{"model.backbone.init_cfg": dict(type="Pretrained", checkpoint=bare)})
    said = log_of(run(1, "c", load_from=part, log_level="INFO"))
    assert f"from {part}, in backbone. Not taken, and so new (2): 'head.fc.weight', 'head.fc.bias'" in said


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("learning_rate=0.5", "Nothing reads learning_rate. Did you mean optim_wrapper.optimizer.lr?"),
        ("batch_size=2", "Did you mean train_dataloader.batch_size?"),
        ("num_class=2", "Did you mean num_classes?"),
        ("steps=10", "steps is only a variable of the config.* Did you mean train_cfg.max_iters?"),
        ("model.test_cfg.rcnn.max_per_image=5", "Did you mean model.test_cfg.rcnn.max_per_img?"),
        ("auto_scale_lr.enabeld=False", "Did you mean auto_scale_lr.enable?"),
        ("train_cfg.max_iter=1", "takes no max_iter.* Did you mean train_cfg.max_iters?"),
        ("model.roi_head.bbox_head.loss_cls.type=SigmoidLoss", "takes no threshold.*loss_cls.threshold.*_delete_=True"),
        ("model.neck.type=FNP", "is called FNP"),
        ("param_scheduler.7.end=1", "does not fit the config"),
        ("val_dataloader.dataset.indices=0", "has no image"),
    ],
)
def test_an_option_that_nothing_reads_is_refused_with_the_nearest(command, scenes, option, message):
    small = [
        f"{part}_dataloader.dataset.{size}"
        for part in ("train", "val")
        for size in ("train_images=40", "val_images=21")
    ]
    with pytest.raises(UserError, match=message.replace("?", r"\?")):
        options = mra_mm.engine.config.parse_options([f"data_root={scenes}", *small, option])
        mra_mm.train("mra_mm::demo/mask_rcnn_mra.py", options=options)


def test_a_new_entry_that_the_stack_reads_passes():
    options = {
        "model.test_cfg.rcnn.min_bbox_size": 2,
        "model.train_cfg.rcnn.debug": False,
        "env_cfg.resource_limit": 99,
    }
    assert load_config("mra_mm::demo/mask_rcnn_mra.py", options).model.test_cfg.rcnn.min_bbox_size == 2


@pytest.mark.parametrize("task", ["classification", "detection"])
def test_a_few_steps_of_a_config_from_init(command, monkeypatch, task):
    monkeypatch.setattr(Machine, "here", lambda: Machine(1, 10**10))
    if task == "detection":
        write_coco(Path("d/a.json"), Path("d"), [[1]] * 5, {1: "a"})
        small = ["train_dataloader.dataset.pipeline.2.short_sides=[64]", "model.test_cfg.rpn.max_per_img=10"]
    else:
        write_classes(Path("d"), dict(a=13, b=13))
        small = []
    command("init", "d")
    table = command("train", "d.py", "--cfg-options", "train_cfg.max_iters=3", "model.backbone.init_cfg=None", *small)
    assert "top-1" in table or "APr" in table
    assert torch.load(max(Path("work_dirs/d").glob("*.pth")))["meta"]["iter"] == 3


def test_a_childs_own_imports_do_not_drop_ours(tmp_path):
    child = (
        '_base_ = "mra_mm::demo/digits_erm.py"\ncustom_imports = dict(imports=["json"])\ntrain_cfg = dict(max_epochs=1)'
    )
    done = run_tool("train.py", write(tmp_path / "a.py", child), "--work-dir", tmp_path / "run")
    assert "top-1" in done.stdout, done.stderr


def test_freezing_the_backbone_leaves_the_neck_to_learn():
    model = small_model(neck=dict(type="GeneralizedMeanPooling", p_trainable=True), freeze_backbone=True)
    assert {name.partition(".")[0] for name, value in model.named_parameters() if value.requires_grad} == {
        "neck",
        "head",
    }


@pytest.mark.parametrize("deferred", [True, False])
def test_with_a_scaler_one_bad_step_is_skipped_and_a_bad_run_stops(tmp_path, folders, deferred):
    def config(name, fault, epochs):
        cfg = small_config("erm", folders, tmp_path / name, epochs, **{"optim_wrapper.type": "ScaledOnCpu"})
        cfg.optim_wrapper.optimizer.fused = False
        cfg.default_hooks.runtime_info.type = "DeferredLogHook" if deferred else "RuntimeInfoHook"
        return with_fault(cfg, fault, 2)

    runner = train(config("once", "spoil_batch", 2))
    assert runner.iter == 8 and all(value.isfinite().all() for value in runner.model.state_dict().values())
    assert runner.optim_wrapper.loss_scaler.get_scale() == 2**15
    with pytest.raises(UserError, match="not finite by step 23"):
        train(config("always", "spoil_weights", 9))


@pytest.mark.parametrize(("visible", "stops"), [(None, True), ("0,1", True), ("", False)])
def test_a_gpu_that_torch_cannot_use_stops_the_run(tmp_path, monkeypatch, folders, visible, stops):
    write(tmp_path / "bin/nvidia-smi", "#!/bin/sh\necho 'GPU 0: Tesla V100 (UUID: GPU-1)'").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False) if visible is None else monkeypatch.setenv(
        "CUDA_VISIBLE_DEVICES", visible
    )
    if not stops:
        assert train(small_config("erm", folders, tmp_path)).iter == 4
        return
    for start in (lambda: train(small_config("erm", folders, tmp_path)), Machine.here):
        with pytest.raises(UserError, match=r"has a GPU.*pip install.*CUDA_VISIBLE_DEVICES="):
            start()


def test_find_loader_is_there_on_python_3_14(monkeypatch):
    monkeypatch.delattr(pkgutil, "find_loader", raising=False)
    restore_find_loader()
    assert pkgutil.find_loader("json") is json.__loader__ and pkgutil.find_loader("json.none") is None


def test_a_detectors_schedule_grows_too(tmp_path, scenes):
    def start(steps, **options):
        cfg = detector_config(tmp_path, scenes, steps, val_cfg=None, val_dataloader=None, val_evaluator=None, **options)
        cfg.update(
            param_scheduler=[dict(type="CosineAnnealingLR", by_epoch=False)], custom_hooks=[dict(type="RateLogHook")]
        )
        return train(cfg)

    start(2)
    assert start(4, resume=True).rates == pytest.approx(
        {step: 1e-3 * (1 + math.cos(math.pi * step / 4)) for step in (2, 3)}
    )
