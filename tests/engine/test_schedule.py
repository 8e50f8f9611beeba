import pytest

from mra_mm.engine import load_config, train
from mra_mm.engine.schedule import stretch_loop, stretch_schedulers
from mra_mm.errors import UserError
from tests.training_cases import detector_config


def test_one_gpu_sees_as_many_images_as_eight():
    cfg = load_config("mra_mm::lvis/mask_rcnn_r50_mra.py")
    stretch_loop(cfg.train_cfg, 8)
    stretch_schedulers(cfg.param_scheduler, 8)
    warm_up, steps = cfg.param_scheduler
    assert (cfg.train_cfg.max_iters, cfg.train_cfg.val_interval) == (720_000, 240_000)
    assert (warm_up.end, steps.milestones) == (4000, [480_000, 640_000])


@pytest.mark.parametrize(("enable", "steps", "rate"), [(True, 8, 2e-3 / 4 * 0.1), (False, 2, 2e-3 * 0.1)])
def test_a_run_scales_its_rate_steps_and_milestones(tmp_path, scenes, enable, steps, rate):
    options = {
        "auto_scale_lr.enable": enable,
        "param_scheduler": [dict(type="MultiStepLR", by_epoch=False, milestones=[1, 3], gamma=0.1)],
        **dict.fromkeys(("val_cfg", "val_dataloader", "val_evaluator")),
    }
    runner = train(detector_config(tmp_path, scenes, steps=2, **options))
    assert (runner.iter, runner.optim_wrapper.get_lr()["lr"]) == (steps, [pytest.approx(rate)])
    assert [path.name for path in tmp_path.glob("*.pth")] == [f"iter_{steps}.pth"]


def test_a_shorthand_sets_all_its_keys_but_leaves_a_missing_head_out():
    heads = load_config("mra_mm::lvis/faster_rcnn_r50_mra.py", dict(num_classes=7)).model.roi_head
    assert (heads.bbox_head.num_classes, heads.mask_head) == (7, None)


@pytest.mark.parametrize(("name", "text"), [("a.py", "model = dict("), ("a.py", "_base_ = 'none.py'"), ("a.pth", "")])
def test_a_bad_config_is_named(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=name):
        load_config(tmp_path / name)
