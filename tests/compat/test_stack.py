import subprocess
import sys
from importlib import import_module

import pytest
import torch
import torchvision

from mra_mm import compat
from mra_mm.compat import multimodal, ops
from mra_mm.compat.gloo import start_gloo
from mra_mm.engine import load_config
from mra_mm.errors import UserError
from tests.training_cases import ROOT


def test_mmcvs_roi_align_and_nms_work():
    compat.prepare_detection()
    mmcv_ops = import_module("mmcv.ops")
    torch.manual_seed(0)
    features, rois = torch.randn(2, 3, 9, 9, requires_grad=True), torch.tensor([[1, 1.5, 2, 14, 11], [0, 0, 0, 5, 20]])
    pooled = mmcv_ops.RoIAlign(3, 0.5)(features, rois), torchvision.ops.roi_align(features, rois, 3, 0.5, 0, True)
    torch.testing.assert_close(*pooled)
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), features) for each in pooled))
    # The boxes overlap by 1/3, or by 1/2 if their edges count as pixels.
    boxes, scores = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2]]), torch.tensor([0.1, 0.9])
    assert [mmcv_ops.nms(boxes, scores, 0.4, offset)[1].tolist() for offset in (0, 1)] == [[1, 0], [1]]


def test_another_op_and_a_missing_toolbox_say_what_to_install():
    with pytest.raises(UserError, match="deform_conv_forward needs a compiled mmcv"):
        ops.missing_op("deform_conv_forward")()
    with pytest.raises(UserError, match=r"Not installed: no_such_toolbox.*\[openmmlab\]"):
        compat.require("torch", "no_such_toolbox")


@pytest.mark.parametrize(("version", "kept"), [(4, True), (5, False)])
def test_transformers_5_switches_the_multimodal_models_off(monkeypatch, version, kept):
    dependency = import_module("mmpretrain.utils.dependency")
    monkeypatch.setattr(dependency, "WITH_MULTIMODAL", True)
    monkeypatch.setattr(multimodal, "find_spec", lambda name: True)
    monkeypatch.setattr(multimodal, "_major_version", lambda name: version)
    multimodal.skip_broken_multimodal_models()
    assert dependency.WITH_MULTIMODAL is kept


def test_a_launcher_without_its_variables_is_named(monkeypatch):
    monkeypatch.setenv("MASTER_PORT", "1")
    monkeypatch.delenv("SLURM_PROCID", raising=False)
    with pytest.raises(UserError, match="SLURM_PROCID"):
        start_gloo("slurm")


def test_a_child_config_inherits_by_package_name(tmp_path):
    (tmp_path / "a.py").write_text(
        '_base_ = "mra_mm::lvis/mask_rcnn_r50_mra.py"\nmodel = dict(backbone=dict(depth=101))'
    )
    model = load_config(tmp_path / "a.py").model
    assert (model.backbone.depth, model.roi_head.bbox_head.loss_cls.type) == (101, "EQLLoss")


@pytest.mark.parametrize(("task", "absent"), [("detection", "mmpretrain"), ("classification", "mmdet")])
def test_a_task_needs_only_its_own_toolbox(task, absent):
    code = f"import sys; sys.modules[{absent!r}] = None; import mra_mm.{task}"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("spelling", ["temperature", "tempearture"])
def test_a_cosine_layer_takes_either_stacks_spelling(spelling):
    compat.prepare_detection()
    layer = import_module("mmdet.models.layers").NormedLinear(2, 1, bias=False, **{spelling: 7})
    assert layer(layer.weight).item() == pytest.approx(7, abs=0.01)
    assert layer.temperature == layer.tempearture == 7


@pytest.mark.parametrize(("width", "expected"), [(4, False), (8, True)])
def test_a_very_narrow_network_keeps_the_layout_that_it_survives(width, expected):
    from mra_mm.classification import LongTailClassifier

    backbone = dict(type="mmpretrain.ResNet", depth=18, base_channels=width, stem_channels=width)
    weight = LongTailClassifier(backbone, data_preprocessor=torch.nn.Identity()).backbone.layer2[0].conv1.weight
    assert weight.is_contiguous(memory_format=torch.channels_last) == expected
