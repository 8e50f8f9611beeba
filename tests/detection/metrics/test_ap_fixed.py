"""AP-fixed against lvis-api, which gets each class's best detections and no cap on an image."""

import json
import pickle
from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch
from lvis import LVISResults

from mra_mm.cli import main
from mra_mm.detection.metrics import LVISGroupMetric
from mra_mm.errors import UserError
from mra_mm.evaluation.ap_fixed import FixedScorer
from mra_mm.formats.annotations import Annotations
from tests.detection.metrics.test_lvis_group_metric import evaluate, metric_for, samples_of
from tests.scoring_cases import close, random_detections, random_file, reference, tiny_file, write_json


def fixed_reference(file, detections, iou_type, per_class):
    ranked = sorted(detections, key=lambda each: -each["score"])
    ids = [category["id"] for category in file["categories"]]
    kept = [each for id_ in ids for each in [own for own in ranked if own["category_id"] == id_][:per_class]]
    with mock.patch.object(LVISResults.__init__, "__defaults__", (-1,)):
        return reference(file, kept, iou_type)[0]


@pytest.fixture(scope="module")
def case():
    file = random_file(5, num_images=5, num_classes=3)
    detections = random_detections(file, 0, per_image=700)
    for detection, rank in zip(detections, np.random.default_rng(0).permutation(len(detections)), strict=True):
        detection["score"] = float(np.float32(rank / 4096))  # distinct, and unrelated to being right
    return file, detections


@pytest.mark.parametrize(("iou_type", "per_class"), [("bbox", 150), ("segm", 400), ("bbox", 10_000), ("segm", 10_000)])
def test_the_command_equals_lvis_api(tmp_path, capsys, case, iou_type, per_class):
    paths = write_json(tmp_path / "truth.json", case[0]), write_json(tmp_path / "found.json", case[1])
    option = ["--fixed"] if per_class == 10_000 else ["--max-per-class", str(per_class)]
    assert main(["evaluate", *paths, "--iou-type", iou_type, "--json", *option]) == 0
    expected = fixed_reference(*case, iou_type, per_class)
    assert json.loads(capsys.readouterr().out) == close(expected)
    assert expected["AP"] != close(reference(*case, iou_type)[0]["AP"])


def test_the_metric_counts_detections_that_the_model_dropped_as_unscored(tmp_path, case):
    metric, samples = metric_for(tmp_path, case[0], max_per_class=400, metric="bbox"), samples_of(*case)
    expected = close(fixed_reference(*case, "bbox", 400)["AP"])
    assert evaluate(metric, samples)["lvis_fixed/bbox_AP"] == expected
    for sample in samples:
        full = sample["pred_instances"]
        keep = torch.isin(full["labels"], torch.tensor(metric.scored_labels(sample["img_id"])))
        sample["pred_instances"] = {key: full[key][keep] for key in ("bboxes", "scores", "labels")}
        sample["pred_instances"].update(all_labels=full["labels"], all_scores=full["scores"])
    assert sum(len(sample["pred_instances"]["labels"]) for sample in samples) < len(case[1])
    assert evaluate(metric, samples)["lvis_fixed/bbox_AP"] == expected


def test_no_detection_scores_0(tmp_path, case):
    scores = evaluate(metric_for(tmp_path, case[0], max_per_class=10), samples_of(case[0], []))
    assert scores["lvis_fixed/bbox_AP"] == scores["lvis_fixed/segm_AP"] == 0


def test_ranks_that_share_an_image_count_it_once(tmp_path, case):
    annotations = Annotations.load(write_json(tmp_path / "truth.json", case[0]))
    scorers, samples = [FixedScorer(annotations, "bbox", 150) for _ in range(3)], samples_of(*case)
    for scorer, share in zip(scorers, ((0, 3), (1, 4), (2, 0, 1)), strict=True):
        for sample in (samples[index] for index in share):
            found = {key: sample["pred_instances"][key].numpy() for key in ("labels", "scores", "bboxes")}
            boxes = np.hstack([found["bboxes"][:, :2], found["bboxes"][:, 2:] - found["bboxes"][:, :2]])
            image = annotations.image_of_id[sample["img_id"]]
            scorer.add(image, found["labels"], found["scores"], partial(np.take, boxes, axis=0))
    scores = scorers[0].finish(pickle.loads(pickle.dumps([scorer.state() for scorer in scorers[1:]])))
    assert scores.overall["AP"] == close(fixed_reference(*case, "bbox", 150)["AP"])


def test_a_coco_file_loses_its_cap_of_100(tmp_path, capsys):
    cat = tiny_file()["annotations"][0]
    found = [cat | {"score": 0.9, "bbox": [0, 0, 2, 2]}] * 199 + [cat | {"score": 0.1}]
    paths = write_json(tmp_path / "truth.json", tiny_file()), write_json(tmp_path / "found.json", found)
    for option, expected in (([], 0), (["--fixed"], 1 / 200 / 3)):
        main(["evaluate", *paths, "--iou-type", "bbox", "--json", *option])
        printed = json.loads(capsys.readouterr().out)
        assert [printed[key] for key in ("AP", "AP50", "APs")] == close([expected] * 3)


@pytest.mark.parametrize("cap", [0, -1, True, "10000"])
def test_a_bad_cap_is_refused(cap):
    with pytest.raises(UserError, match="positive number"):
        LVISGroupMetric(max_per_class=cap)
