"""`init`'s recipes on timm backbones, from the config to the export."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import mra_mm
from mra_mm.engine import load_config, train
from mra_mm.own_data.machine import Machine
from mra_mm.own_data.methods import METHODS
from mra_mm.own_data.timing import time_classifier
from tests.classification_cases import small_config
from tests.own_data_cases import COLOURS
from tests.timm_cases import TINY_CONVNEXT, write_backbone
from tests.training_cases import assert_same_checkpoints, run_tool


def write_colours(root, **sizes):
    random = np.random.default_rng(0)
    for part in ("train", "val"):
        for name, size in sizes.items():
            Path(root, part, name).mkdir(parents=True)
            for index in range(size if part == "train" else 2 * bool(size)):
                pixels = random.integers(50, size=(12, 12, 3)) + COLOURS[name]
                Image.fromarray(pixels.astype(np.uint8)).save(f"{root}/{part}/{name}/{index}.png")
    return Path(root)


@pytest.fixture
def start(command, monkeypatch):
    def run(data, name, epochs=1, memory=10**10, options=(), resume=False, **arguments):
        monkeypatch.setattr(Machine, "here", lambda: Machine(1, memory))
        config = f"{name}.py" if resume else mra_mm.init(data, f"{name}.py", **arguments)
        return mra_mm.train(config, options={"train_cfg.max_epochs": epochs, **dict(options)}, resume=resume)

    return run


def scores(model, images):
    return [
        [each["score"] for each in sorted(own["classes"], key=lambda each: each["label"])]
        for own in model.predict(images)
    ]


def test_every_method_learns_and_exports_with_its_first_weights_gone(command, start, vit_folder):
    data, backbone = write_colours("d", blue=14, green=5, red=1), shutil.copytree(vit_folder, "vit")
    convnext = write_backbone(Path("convnext"), "convnext_atto", TINY_CONVNEXT, 64)
    runs = {method: start(data, method, method=method, backbone=backbone) for method in METHODS}
    runs["cnn"] = start(data, "cnn", method="mra", backbone=str(convnext), memory=1)
    for folder in (backbone, convnext):
        shutil.rmtree(folder)
    image, expected = "d/val/green/0.png", {}
    for name, run in runs.items():
        assert mra_mm.test(run)["shots/mean_class"] == 100, name
        said = command("export", run, "--out", f"out/{name}")
        assert ("needs mra_mm for Adapt" if name == "lift" else "needs none") in said
        expected[name] = scores(mra_mm.load(run), image)[0]
        assert scores(mra_mm.load(f"out/{name}"), image)[0] == pytest.approx(expected[name], rel=1e-3)
    script = """
import json, sys
sys.modules["mra_mm"] = None
from mmpretrain import ImageClassificationInferencer as Inferencer
found = [Inferencer(f"out/{name}/config.py", f"out/{name}/model.pth")(sys.argv[1])[0] for name in sys.argv[2:]]
json.dump([each["pred_scores"].tolist() for each in found], open("stock.json", "w"))
"""
    stock = ["balanced-softmax", "mra", "cnn"]
    done = subprocess.run([sys.executable, "-c", script, image, *stock], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(
        json.loads(Path("stock.json").read_text()), [expected[each] for each in stock], rtol=1e-3
    )
    start(data, "mra", epochs=2, resume=True)


@pytest.mark.parametrize(
    "arguments", [["--method", "mra"], ["--method", "frozen"], ["--backbone", "resnet18"]], ids=str
)
def test_real_steps_are_timed_without_a_download_or_a_draw(command, monkeypatch, arguments):
    def spied(*given):
        found.append(time_classifier(*given))
        return found[-1]

    monkeypatch.setattr("mra_mm.own_data.timing.time_classifier", spied)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    found, before = [], torch.get_rng_state()
    assert "and then validation" in command("init", write_colours("d", blue=3, red=3), *arguments)
    assert found and all(value > 0 for each in found for value in vars(each).values())
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("memory", [10**10, 1], ids=["in_memory", "streamed"])
def test_the_head_starts_from_the_whitened_means_and_the_peer_elsewhere(start, vit_folder, memory):
    import timm

    data, still = write_colours("d", blue=5, green=3, red=2), {"optim_wrapper.paramwise_cfg.head_lr": 1e-12}
    run = start(data, "a", memory=memory, method="rml", options=still)
    stock = timm.create_model(f"local-dir:{vit_folder}", pretrained=True)

    def features_of(folder):
        images = np.stack([Image.open(file).resize((56, 56), Image.Resampling.BICUBIC) for file in folder.iterdir()])
        return stock(torch.tensor((images / 255 - [0.5, 0.4, 0.3]) / 0.2).float().permute(0, 3, 1, 2)).detach()

    classes, state = list(map(features_of, sorted(data.glob("train/*")))), torch.load(run / "epoch_1.pth")["state_dict"]
    means, spread = torch.stack([each.mean(0) for each in classes]), torch.cat([e - e.mean(0) for e in classes]).T.cov()
    root = state["head.whitening"].inverse()
    torch.testing.assert_close(state["head.centre"], means.mean(0), atol=1e-4, rtol=0)
    torch.testing.assert_close(root @ root, (16 * spread / spread.trace() + torch.eye(16)) / 2, atol=1e-3, rtol=0)
    expected = F.normalize((means - means.mean(0)) @ state["head.whitening"])
    torch.testing.assert_close(state["head.fc.weight"], expected, atol=1e-4, rtol=0)
    assert 1e-4 < (state["peer.head.fc.weight"] - state["head.fc.weight"]).abs().max() < 0.5


@pytest.mark.parametrize("method", ["balanced-softmax", "mra"])
def test_frozen_features_train_the_head_as_the_images_would(init, method):
    cfg = init(write_colours("d", blue=9, green=4), "--method", "frozen", **{"train_cfg.max_epochs": 3})
    cfg.model.update(dict(type="RMLClassifier") if method == "mra" else {}, data_preprocessor=dict(transforms=[]))
    cfg.model.backbone.init_cfg, cfg.work_dir = load_config("my.py").model.backbone.init_cfg, "cached"
    cached = train(cfg)
    assert cached.train_dataloader.dataset.images.shape == (13, 16)
    cfg.update(custom_hooks=cfg.custom_hooks[1:], work_dir="plain")
    torch.testing.assert_close(cached.model.state_dict(), train(cfg).model.state_dict(), atol=1e-4, rtol=0)
    cfg.update(custom_hooks=[dict(type="FrozenFeaturesHook")], work_dir="mixed")
    cfg.model.mix = dict(type="MRMixup")
    assert train(cfg).message_hub.get_scalar("train/loss_mix").current() > 0
    cfg.model.freeze_backbone = False
    with pytest.raises(mra_mm.UserError, match="freeze_backbone=True"):
        train(cfg)


@pytest.mark.parametrize(("first", "method"), [(None, None), (None, "mra"), ("lift", None), ("resnet18", None)])
def test_an_earlier_runs_classes_are_kept_by_name_and_a_new_one_is_found(start, first, method):
    if first == "resnet18":
        before = start(
            write_colours("d", blue=8, yellow=8), "a", backbone=first, options={"model.backbone.init_cfg": None}
        )
    else:
        before = start(write_colours("d", blue=8, yellow=8), "a", method=first)
    still = {"optim_wrapper.optimizer.lr": 1e-12, "optim_wrapper.paramwise_cfg.head_lr": 1e-12}
    still = still if first is None else {"optim_wrapper.optimizer.lr": 1e-12}
    after = start(write_colours("e", blue=8, red=2, yellow=8), "b", weights=before, method=method, options=still)
    old, new = (torch.load(run / "epoch_1.pth")["state_dict"] for run in (before, after))
    torch.testing.assert_close(new.pop("head.fc.weight")[[0, 2]], old.pop("head.fc.weight"))
    for key in (key for key in old if "running" not in key and "num_batches" not in key and key != "head.fc.bias"):
        for own in {key, f"peer.{key}" if method and key.startswith("backbone") else key}:
            torch.testing.assert_close(new[own], old[key])
    if first != "resnet18":  # which is random, and has moving statistics
        assert mra_mm.test(after)["shots/mean_class"] == 100


@pytest.mark.parametrize("method", ["erm", "tau_norm", "ldam_drw"])
def test_a_class_without_an_image_is_never_predicted(command, folders, method):
    (data := write_colours("d", blue=6, green=0, red=6)).joinpath("val").rename(data / "test")
    run = mra_mm.train(small_config(method, data, "run"))
    assert ("LongTailClassifier" in command("export", run)) == (method == "ldam_drw")  # a cosine has no bias for it
    for model in (run, "exported"):
        found = np.array(scores(mra_mm.load(model), folders / "test"))
        assert not found[:, 1].any() and found.sum(1) == pytest.approx(1, abs=1e-5)


def test_two_ranks_get_one_ranks_means_and_a_resumed_run_is_an_unbroken_one(start):
    each_epoch = {"default_hooks.checkpoint.interval": 1, "model.backbone.patch_drop": 0.5}
    whole = start(write_colours("d", blue=9, green=5, red=1), "a", epochs=2, method="mra", options=each_epoch)
    late = mra_mm.train(whole / "a.py", work_dir="late", resume=whole / "epoch_1.pth")
    assert_same_checkpoints(whole / "epoch_2.pth", late / "epoch_2.pth")
    done = run_tool("dist_train.sh", whole / "a.py", 2, "--work-dir", "two")
    assert done.returncode == 0, done.stderr
    one, two = (torch.load(f"{run}/epoch_1.pth")["state_dict"] for run in (whole, "two"))
    for key in ("head.centre", "head.whitening"):
        torch.testing.assert_close(one[key], two[key], atol=1e-4, rtol=0)


def test_bf16_on_a_cpu_holds_for_the_backbone_in_training_alone(init, monkeypatch):
    from mra_mm.classification import TASK

    monkeypatch.setattr("mra_mm.compat.precision.has_bf16", lambda device: True)
    model, kinds = TASK.build(init(write_colours("d", blue=3, red=3), **{"model.cpu_precision": "bf16"}).model), []
    model.backbone.timm_model.blocks[0].mlp.register_forward_hook(lambda _, __, out: kinds.append(out.dtype))
    found = [model.train(mode).extract_feat(torch.randn(1, 3, 56, 56))[0].dtype for mode in (True, False)]
    assert (kinds, found) == ([torch.bfloat16, torch.float32], [torch.float32] * 2)


def test_choices_that_cannot_work_are_refused(command, start):
    data = write_colours("d", blue=3, red=3)
    exported = mra_mm.export(start(data, "a"))
    for message, arguments in {
        "needs a plain ViT": ["--method", "lift", "--backbone", "resnet18"],
        "resnet50.a1_in1k": ["--method", "frozen", "--backbone", "resnet50"],
        "not an export": ["--weights", exported],
        "its own backbone": ["--weights", "work_dirs/a", "--backbone", "resnet18"],
        "no checkpoint at": ["--weights", "nowhere"],
    }.items():
        assert message in command("init", data, *arguments, fails=True)
    assert not Path("d.py").exists()


def test_a_short_run_warms_its_adapters_up_for_20_steps(init):
    cfg = init(write_colours("d", blue=8, red=8), "--method", "lift")
    assert 40 <= cfg.train_cfg.max_epochs * cfg.sampler.images // 16 < 200 and cfg.param_scheduler[0].end == 20
