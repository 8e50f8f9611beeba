"""The detector on a GPU: equal to stock there and to itself on the CPU, and finite in mixed precision."""

import copy

import pytest
import torch
from pycocotools import mask as coco_mask

from mra_mm.engine import train
from tests.detectors import (
    assert_same_detections,
    assert_same_gradients,
    build,
    losses_and_gradients,
    make_batch,
    model_config,
    predictions,
    stock_and_ours,
)
from tests.training_cases import detector_config, run_tool, write_config

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("name", ["mask_rcnn_r50", "mask_rcnn_r50_baselinepp"])
def test_the_gpu_gives_stocks_and_the_cpus_results(exact_gpu, name):
    cfg = model_config(name)
    for stage in (cfg.train_cfg.rpn, cfg.train_cfg.rcnn):
        stage.sampler.type = "RandomSampler"  # it draws on the host, and so the same on both devices
    stock, on_cpu = stock_and_ours(cfg)
    ours = copy.deepcopy(on_cpu).cuda()
    losses, gradients = losses_and_gradients(ours, make_batch())
    for reference in (stock.cuda(), on_cpu):
        expected, expected_gradients = losses_and_gradients(reference, make_batch())
        torch.testing.assert_close(losses, expected, rtol=1e-4, atol=1e-6, check_device=False)
        assert_same_gradients(gradients, expected_gradients, 1e-3)
        assert_same_detections(predictions(ours, make_batch()), predictions(reference, make_batch()))


def test_run_length_codes_equal_the_bitmaps(exact_gpu):
    ours, batch = stock_and_ours(model_config())[1].cuda(), make_batch((1,))
    bitmaps = predictions(ours, batch)[0].masks
    batch["data_samples"][0].set_metainfo({"encode_masks": True})
    assert bitmaps.any()
    assert (coco_mask.decode(predictions(ours, batch)[0].masks).transpose(2, 0, 1) == bitmaps.cpu().numpy()).all()


@pytest.mark.parametrize("objects", [(5, 3), (0, 0)])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_mixed_precision_stays_near_single(dtype, objects):
    model = build(model_config("mask_rcnn_r50_mra")).cuda()
    expected, _ = losses_and_gradients(model, make_batch(objects))
    with torch.autocast("cuda", dtype):
        losses, gradients = losses_and_gradients(model, make_batch(objects))
    assert all(gradient.isfinite().all() for gradient in gradients.values())
    assert losses["loss"].item() == pytest.approx(expected["loss"].item(), rel=0.15)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_the_demo_detector_learns_in_mixed_precision(tmp_path, scenes, dtype):
    options = {"optim_wrapper": dict(type="AmpOptimWrapper", dtype=dtype), "default_hooks.checkpoint.interval": 1000}
    cfg = detector_config(tmp_path, scenes, 250, **options, **{"train_dataloader.batch_size": 4})
    assert train(cfg).metrics["lvis/segm_AP50"] > 0.1


def test_nccl_trains_and_validates(tmp_path, scenes):
    config = write_config(detector_config(tmp_path, scenes), tmp_path / "config")
    done = run_tool("dist_train.sh", config, torch.cuda.device_count(), "--amp")
    assert done.returncode == 0, done.stderr
    assert "APr" in done.stdout
