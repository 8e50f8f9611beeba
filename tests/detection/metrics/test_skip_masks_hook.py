"""Skipping what LVIS does not score, on generated scenes through the real validation loop."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mra_mm.detection import LongTailMaskHead
from mra_mm.detection.datasets.scene_drawing import write_scenes
from mra_mm.engine import test as score
from mra_mm.engine import train
from tests.scoring_cases import KEYS, close, reference, rle_of
from tests.training_cases import detector_config, write_config


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory, scenes):
    folder = tmp_path_factory.mktemp("learnt")
    train(detector_config(folder, scenes, steps=60, **{"default_hooks.checkpoint.interval": 60}))
    return str(folder / "iter_60.pth")


def test_fewer_masks_give_lvis_apis_scores(tmp_path, scenes, checkpoint, monkeypatch):
    computed, own_logits = [], LongTailMaskHead.own_logits
    monkeypatch.setattr(
        LongTailMaskHead, "own_logits", lambda *args: computed.append(len(args[1])) or own_logits(*args)
    )

    def run(**options):
        computed.clear()
        options |= {"load_from": checkpoint, "model.test_cfg.rcnn.max_per_img": 50}
        return score(detector_config(tmp_path, scenes, **options)), sum(computed)

    (quick, few), (exported, every) = run(), run(**{"test_evaluator.outfile_prefix": str(tmp_path / "out")})
    assert few < every / 2 and every == 50 * 21
    assert quick.metrics == exported.metrics
    truth = json.loads(Path(quick.test_dataloader.dataset.ann_file).read_text())
    expected, _ = reference(truth, json.loads((tmp_path / "out.segm.json").read_text()), "segm")
    assert expected["AP"] > 0.005
    assert {key: quick.metrics.get(f"lvis/segm_{key}") for key in KEYS} == close(expected)


def test_the_test_command_draws_and_dumps_every_detection(tmp_path, scenes, checkpoint, command):
    config = write_config(detector_config(tmp_path, scenes, **{"test_dataloader.dataset.indices": 2}), Path("a"))
    assert "APr" in command("test", config, checkpoint, "--show-dir", "shown", "--out", "found.pkl")
    assert len(list(tmp_path.glob("*/shown/*.png"))) == 2
    assert [len(each["pred_instances"]["masks"]) for each in np.load("found.pkl", allow_pickle=True)] == [10, 10]


def test_scenes_have_all_groups_federated_lists_and_masks_on_their_objects(tmp_path):
    from pycocotools import mask as coco_mask

    write_scenes(tmp_path, 600, 5, 150, seed=0)
    file = json.loads((tmp_path / "annotations/train.json").read_text())
    assert min(Counter(each["frequency"] for each in file["categories"])[group] for group in "rcf") >= 3
    assert min(each["image_count"] for each in file["categories"]) >= 1
    assert any(image["not_exhaustive_category_ids"] for image in file["images"])
    for annotation in file["annotations"][:20]:
        image = file["images"][annotation["image_id"] - 1]
        assert annotation["category_id"] not in image["neg_category_ids"]
        inside = coco_mask.decode(rle_of(annotation["segmentation"], 96, 96)).astype(bool)
        brightness = np.asarray(Image.open(tmp_path / image["coco_url"])).max(2)
        assert (brightness[inside] > 150).mean() > 0.9
