"""A config, a checkpoint and data that do not belong together stop the run before its first step."""

import shutil

import pytest
import torch

from mra_mm.engine import test as score
from mra_mm.engine import train
from mra_mm.errors import UserError
from tests.classification_cases import small_config, write_folders
from tests.faults import Crash, with_fault
from tests.own_data_cases import write_coco
from tests.training_cases import detector_config


@pytest.fixture(scope="module")
def trained(tmp_path_factory, folders):
    folder = tmp_path_factory.mktemp("trained")
    train(small_config("erm", folders, folder))
    return str(folder / "epoch_1.pth")


@pytest.fixture
def renamed(tmp_path):
    root = write_folders(tmp_path / "renamed", [3, 9, 4])
    for split in ("train", "test"):
        shutil.move(root / split / "2", root / split / "owl")
    return root


def never_steps(cfg):
    return with_fault(cfg, "crash", 0)


@pytest.mark.parametrize("size", [2, 4])
def test_a_classifier_with_another_class_count(tmp_path, folders, size):
    with pytest.raises(UserError, match=rf"resnet32_erm.py: model.head has num_classes={size}.* Set num_classes=3"):
        train(never_steps(small_config("erm", folders, tmp_path, **{"model.head.num_classes": size})))


@pytest.mark.parametrize(("head", "stock"), [("bbox_head", "Shared2FCBBoxHead"), ("mask_head", "FCNMaskHead")])
def test_a_detector_with_another_class_count(tmp_path, scenes, head, stock):
    cfg = detector_config(tmp_path, scenes, **{f"model.roi_head.{head}": dict(type=stock, num_classes=50)})
    if head == "bbox_head":
        del cfg.model.roi_head.bbox_head.mixup, cfg.model.roi_head.bbox_head.rml
    with pytest.raises(UserError, match=rf"model.roi_head.{head} has num_classes=50.* Set num_classes=48"):
        train(never_steps(cfg))


def test_a_proposal_network_has_one_class_on_any_data(tmp_path, scenes):
    cfg = detector_config(tmp_path, scenes)
    cfg.model.type = "RPN"
    del cfg.model.roi_head
    with pytest.raises(Crash):  # it got as far as its second step
        train(with_fault(cfg, "crash", 1))


@pytest.mark.parametrize("how", ["resume", "test", "stock_metric", "second_stage"])
def test_a_checkpoint_of_other_classes(tmp_path, trained, renamed, how):
    run, method, options = {
        "resume": (train, "erm", dict(resume=True, load_from=trained)),
        "test": (score, "erm", dict(load_from=trained)),
        "stock_metric": (score, "erm", dict(load_from=trained, test_evaluator=dict(type="Accuracy"))),
        "second_stage": (train, "lws", {"stage2.load_from": trained}),
    }[how]
    with pytest.raises(UserError, match=r"label 2 is '2' in .*epoch_1\.pth, but 'owl' in"):
        run(small_config(method, renamed, tmp_path, epochs=2, **options))


def test_fine_tuning_keeps_the_new_counts(tmp_path, trained, renamed):
    runner = train(small_config("balanced_softmax", renamed, tmp_path, load_from=trained))
    stored = torch.load(tmp_path / "epoch_1.pth")["meta"]["mra_mm"]
    assert (stored["format"], stored["counts"]["names"], stored["counts"]["images"]) == (
        1,
        ("0", "1", "owl"),
        (3, 9, 4),
    )
    assert runner.model.head.loss_module.counts.images == (3, 9, 4)


def test_a_checkpoint_that_does_not_fill_the_model_is_not_scored(tmp_path, folders, trained):
    with pytest.raises(UserError, match=r"does not fit the config.*backbone\.blocks"):
        score(small_config("erm", folders, tmp_path, load_from=trained, **{"model.backbone.depth": 14}))
    plain, without_peer = (
        score(small_config(name, folders, tmp_path, load_from=trained)) for name in ("erm", "mra_drs")
    )
    assert plain.metrics == without_peer.metrics


def test_a_newer_format_and_another_batch_are_refused(tmp_path, folders, trained):
    with pytest.raises(UserError, match="total batch of 8, and this run has 4"):
        train(
            small_config("erm", folders, tmp_path, resume=True, load_from=trained, **{"train_dataloader.batch_size": 4})
        )
    checkpoint = torch.load(trained)
    checkpoint["meta"]["mra_mm"]["format"] = 2
    torch.save(checkpoint, tmp_path / "new.pth")
    with pytest.raises(UserError, match=r"format 2.*Upgrade"):
        score(small_config("erm", folders, tmp_path, load_from=str(tmp_path / "new.pth")))


def coco_config(root, name, categories, contents=((1, 2), (1,), (1,)), **options):
    write_coco(root / f"{name}.json", root, contents, categories)
    cfg = detector_config(root / name, root, steps=2, num_classes=len(categories), **options)
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        kept = {key: loader.dataset[key] for key in ("pipeline", "test_mode") if key in loader.dataset}
        loader.dataset = dict(kept, type="LongTailDetDataset", data_root=str(root), ann_file=f"{name}.json")
    return cfg


def test_a_detector_of_other_classes_is_not_scored_but_fine_tunes_afresh(tmp_path):
    seesaw = {"model.roi_head.bbox_head.loss_cls": dict(_delete_=True, type="LongTailSeesawLoss")}
    train(coco_config(tmp_path, "pets", {1: "cat", 2: "dog"}, **seesaw))
    seesaw["load_from"] = str(tmp_path / "pets/iter_2.pth")
    with pytest.raises(UserError, match=r"other classes than those of .*cars\.json: 'cat'.*'car'"):
        score(coco_config(tmp_path, "cars", {1: "car", 2: "bus"}, **seesaw))
    assert "lvis/bbox_AP" in score(coco_config(tmp_path, "same", {1: "Cat", 2: "hound"}, **seesaw)).metrics
    tuned = train(coco_config(tmp_path, "cars", {1: "car", 2: "bus"}, contents=[(2,), (2,)], **seesaw))
    assert torch.load(seesaw["load_from"])["state_dict"]["roi_head.bbox_head.loss_cls.cum_samples"][0] > 0
    assert tuned.model.roi_head.bbox_head.loss_cls.cum_samples[0] == 0


@pytest.mark.parametrize("contents", [[(1,)], [(1,), (), (), ()]], ids=["one_sample", "mostly_background"])
@pytest.mark.parametrize("categories", [{1: "a"}, {1: "a", 2: "unseen"}], ids=["one_class", "an_empty_class"])
def test_a_detector_trains_on_the_least_data(tmp_path, categories, contents):
    runner = train(coco_config(tmp_path, "least", categories, contents))
    assert all(weights.isfinite().all() for weights in runner.model.parameters())
    assert 0 <= runner.metrics["lvis/segm_APr"] <= 1


@pytest.mark.parametrize("sizes", [[9], [8, 1, 0]], ids=["one_class", "one_sample_and_none"])
@pytest.mark.parametrize("method", ["mra_drs", "mra_plus", "ldam_drw", "cb_focal"])
def test_a_classifier_trains_on_the_least_data_with_a_last_batch_of_one(tmp_path, method, sizes):
    """The 4-pixel images end as one pixel."""
    runner = train(small_config(method, write_folders(tmp_path / "data", sizes, side=4), tmp_path, epochs=2))
    assert all(value.isfinite().all() for value in runner.model.state_dict().values())
    assert runner.iter == 4
    assert (
        runner.model.train().backbone.blocks[-1].norm2.num_batches_tracked
        < runner.model.backbone.bn1.num_batches_tracked
    )
