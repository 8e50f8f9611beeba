import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
from mmengine.dataset import DefaultSampler
from pycocotools import mask as coco_mask

from mra_mm.detection.metrics import LVISGroupMetric, group_table
from mra_mm.errors import UserError
from mra_mm.longtail.counts import ClassCounts
from tests.scoring_cases import close, random_detections, random_file, reference, tiny_file, write_json

IOU_TYPES = ("bbox", "segm")


def sorted_ids(file):
    return sorted(category["id"] for category in file["categories"])


def samples_of(file, detections, ids=None, bitmaps=False):
    """Return what a model whose labels stand for `ids` hands to a metric."""
    label_of_id = {id_: label for label, id_ in enumerate(ids or sorted_ids(file))}
    samples = []
    for image in file["images"]:
        found = [each for each in detections if each["image_id"] == image["id"]]
        boxes = torch.tensor([each["bbox"] for each in found]).reshape(-1, 4)
        masks = [each["segmentation"] for each in found]
        if bitmaps:
            masks = torch.tensor(np.array([coco_mask.decode(mask) for mask in masks], bool))
        instances = {
            "bboxes": torch.cat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], dim=1),
            "scores": torch.tensor([each["score"] for each in found]),
            "labels": torch.tensor([label_of_id[each["category_id"]] for each in found], dtype=torch.long),
            "masks": masks,
        }
        samples.append({"img_id": image["id"], "pred_instances": instances})
    return samples


def metric_for(tmp_path, file, **options):
    """Return a metric as the loop sets it up for a LongTailDetDataset."""
    metric = LVISGroupMetric(**options)
    categories = sorted(file["categories"], key=lambda category: category["id"])
    meta = {"classes": [category["name"] for category in categories], "category_ids": sorted_ids(file)}
    metric.dataset_meta = meta | {"ann_file": write_json(tmp_path / "val.json", file)}
    return metric


def evaluate(metric, samples):
    metric.process(None, samples)
    return metric.evaluate(len(samples))


def expected_metrics(file, detections):
    summaries = {iou_type: reference(file, detections, iou_type)[0] for iou_type in IOU_TYPES}
    return {f"lvis/{t}_{key}": ap for t in IOU_TYPES for key, ap in summaries[t].items() if ap is not None}


def counts_of(categories, images):
    categories = sorted(categories, key=lambda category: category["id"])
    names, ids = (tuple(category[key] for category in categories) for key in ("name", "id"))
    return ClassCounts(names, ids, tuple(images), tuple(images), sum(images))


@pytest.fixture(scope="module")
def case():
    file = random_file(5, num_images=7, num_classes=9)
    detections = random_detections(file, 0, per_image=340)
    return file, detections, expected_metrics(file, detections)


@pytest.mark.parametrize("bitmaps", [False, True])
def test_equals_lvis_api_every_time(tmp_path, case, bitmaps):
    file, detections, expected = case
    assert len(expected) == 18
    metric = metric_for(tmp_path, file)
    assert evaluate(metric, samples_of(file, []))["lvis/segm_AP"] == 0
    assert evaluate(metric, samples_of(file, detections, bitmaps=bitmaps)) == close(expected)


def _run_rank(rank, world_size, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store{world_size}", rank=rank, world_size=world_size)
    file, samples = pickle.loads(Path(folder, "case").read_bytes())
    scratch = Path(folder, f"{world_size}-{rank}")
    scratch.mkdir()
    metric = metric_for(scratch, file, outfile_prefix=f"{scratch}/found")
    for index in DefaultSampler(samples, shuffle=False, seed=0):
        metric.process(None, [samples[index]])
    write_json(scratch / "metrics.json", metric.evaluate(len(samples)))
    dist.destroy_process_group()


def assert_equal_on_1_2_and_3_ranks(folder, file, detections, expected):
    assert len(file["images"]) % 2 and len(file["images"]) % 3
    (folder / "case").write_bytes(pickle.dumps((file, samples_of(file, detections))))
    written = []
    for world_size in (1, 2, 3):
        torch.multiprocessing.start_processes(_run_rank, (world_size, folder), world_size, start_method="forkserver")
        for rank in range(world_size):
            assert json.loads((folder / f"{world_size}-{rank}/metrics.json").read_text()) == close(expected)
        records = json.loads((folder / f"{world_size}-0/found.segm.json").read_text())
        written.append(sorted(records, key=lambda record: record["image_id"]))
    assert written[0] == written[1] == written[2]


@pytest.fixture(scope="module")
def preloaded_ranks():
    # Ranks fork from one clean process: imports are paid once, and none of this process's threads is inherited.
    torch.multiprocessing.set_forkserver_preload(["mra_mm.detection", "lvis", "pytest"])


def test_equal_on_1_2_and_3_ranks(tmp_path, case, preloaded_ranks):
    assert_equal_on_1_2_and_3_ranks(tmp_path, *case)


@pytest.mark.parametrize("reshuffle", [False, True])
def test_equals_lvis_api_on_real_annotations(tmp_path, real_data, preloaded_ranks, reshuffle):
    file = json.loads((real_data / "lvis/lvis_v0.5_val_100.json").read_text())
    if reshuffle:
        frequencies = np.random.default_rng(0).permutation([each["frequency"] for each in file["categories"]])
        for category, frequency in zip(file["categories"], frequencies.tolist(), strict=True):
            category["frequency"] = frequency
        file["images"] = file["images"][:97]  # so that neither 2 nor 3 ranks divide them
        kept = {image["id"] for image in file["images"]}
        file["annotations"] = [each for each in file["annotations"] if each["image_id"] in kept]
    detections = random_detections(file, 0, per_image=330)
    expected = expected_metrics(file, detections)
    assert len(expected) == 18 and expected["lvis/segm_APc"] > 0.05
    if reshuffle:
        assert_equal_on_1_2_and_3_ranks(tmp_path, file, detections, expected)
    else:
        assert evaluate(metric_for(tmp_path, file), samples_of(file, detections)) == close(expected)


def test_dropping_unscored_labels_after_the_cap_changes_nothing(tmp_path, case):
    file, detections, expected = case
    metric, ids, kept = metric_for(tmp_path, file), sorted_ids(file), []
    for image in file["images"]:
        found = sorted((each for each in detections if each["image_id"] == image["id"]), key=lambda d: -d["score"])
        scored = {ids[label] for label in metric.scored_labels(image["id"])}
        kept += [each for each in found[: metric.max_per_image] if each["category_id"] in scored]
    assert len(kept) < 0.8 * len(detections)
    assert evaluate(metric, samples_of(file, kept)) == close(expected)


def test_results_files_score_the_same_in_lvis_api(tmp_path, case):
    file, detections, expected = case
    metric = metric_for(tmp_path, file | {"annotations": []}, outfile_prefix=f"{tmp_path}/out/r", format_only=True)
    assert metric.scored_labels(file["images"][0]["id"]) is None
    assert evaluate(metric, samples_of(file, detections, bitmaps=True)) == {}
    for iou_type in IOU_TYPES:
        records = json.loads((tmp_path / f"out/r.{iou_type}.json").read_text())
        assert np.bincount([record["image_id"] for record in records]).max() == 300
        assert reference(file, records, iou_type)[0]["AP"] == close(expected[f"lvis/{iou_type}_AP"])
        assert set(records[0]) == {"image_id", "category_id", "score", "bbox" if iou_type == "bbox" else "segmentation"}


def test_per_class_ap(tmp_path, case):
    file, detections, _ = case
    metric = metric_for(tmp_path, file, metric="segm", classwise=True, per_class_file=tmp_path / "classes.json")
    metrics, expected = evaluate(metric, samples_of(file, detections)), reference(file, detections, "segm")[1]
    assert {i: metrics[f"lvis/segm_AP/class {i}"] for i in expected} == close(expected)
    records = json.loads((tmp_path / "classes.json").read_text())
    assert {each["id"]: each["segm_AP"] for each in records if each["segm_AP"] is not None} == close(expected)


def found_only(file, category_id):
    """Perfect boxes for one class, from a detector without masks."""
    return [each | {"score": 1.0} for each in file["annotations"] if each["category_id"] == category_id]


def without_masks(samples):
    for sample in samples:
        del sample["pred_instances"]["masks"]
    return samples


@pytest.mark.parametrize(
    ("thresholds", "groups"),
    [(None, {"APr": 0, "APc": 1, "APf": 0}), ((100, 100), {"APr": 0.5, "APf": 0}), ((1, 2), {"APf": 1 / 3})],
)
def test_coco_groups_come_from_the_training_set(tmp_path, thresholds, groups):
    file = tiny_file()
    metric = metric_for(tmp_path, file, group_thresholds=thresholds)
    assert metric.needs_counts_at_test and metric.scored_labels(9) is None
    metric.set_counts(counts_of(file["categories"], images=(10, 100, 101)))
    metrics = evaluate(metric, without_masks(samples_of(file, found_only(file, 3))))
    assert {key[-3:]: ap for key, ap in metrics.items() if key[-3:] in ("APr", "APc", "APf")} == close(groups)


def test_coco_groups_need_counts_or_a_training_file(tmp_path):
    file = tiny_file()
    samples = without_masks(samples_of(file, found_only(file, 3)))
    with pytest.raises(UserError, match="class counts"):
        evaluate(metric_for(tmp_path, file), samples)
    metric = metric_for(tmp_path, file, train_ann_file=write_json(tmp_path / "train.json", file))
    assert evaluate(metric, samples)["lvis/bbox_APr"] == close(1 / 3)


@pytest.mark.parametrize("renumber", [False, True])
def test_labels_map_through_the_training_sets_classes(tmp_path, renumber):
    val = tiny_file()
    val["categories"], val["annotations"] = val["categories"][::2], val["annotations"][::2]  # no ants
    samples = without_masks(samples_of(val, [*found_only(val, 7), *found_only(tiny_file(), 0)], ids=[0, 3, 7]))
    if renumber:
        for record, key in [(c, "id") for c in val["categories"]] + [(a, "category_id") for a in val["annotations"]]:
            record[key] = {7: 0, 3: 1}[record[key]]
    metric = metric_for(tmp_path, val)
    metric.set_counts(counts_of(tiny_file()["categories"], images=(500, 50, 5)))
    metrics = evaluate(metric, samples)
    assert (metrics["lvis/bbox_APr"], metrics["lvis/bbox_APc"]) == close((1, 0))
    assert "lvis/bbox_APf" not in metrics


def test_classes_that_match_neither_way_are_refused(tmp_path):
    metric = metric_for(tmp_path, tiny_file())
    with pytest.raises(UserError, match=r"trained on other classes.*'emu'"):
        metric.set_counts(counts_of([{"id": 0, "name": "emu"}, {"id": 3, "name": "dog"}], images=(1, 1)))


@pytest.mark.parametrize(("classes", "ids"), [(("ant", "bee", "cat"), [7, 0, 3]), (("bee", "cat"), [7, 3])])
def test_a_stock_data_sets_labels_follow_the_file(tmp_path, classes, ids):
    file = tiny_file()
    metric = LVISGroupMetric(write_json(tmp_path / "val.json", file))
    metric.dataset_meta = {"classes": classes}
    metric.set_counts(ClassCounts(classes, tuple(range(len(ids))), (50,) * len(ids), (50,) * len(ids), 99))
    evaluate(metric, without_masks(samples_of(file, found_only(file, 7), ids)))
    assert {each["name"]: each["bbox_AP"] for each in metric.per_class} == close({"ant": 0, "bee": 0, "cat": 1})


def test_an_image_that_never_arrives_is_an_error(tmp_path, case):
    metric, samples = metric_for(tmp_path, case[0]), samples_of(case[0], [])
    metric.process(None, samples[1:] + samples[1:2])
    with pytest.raises(UserError, match="6 of the data set's 7 images"):
        metric.evaluate(7)


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("scores", lambda scores: scores * np.nan, "NaN or infinite scores"),
        ("bboxes", lambda boxes: boxes * np.inf, "NaN or infinite bboxes"),
        ("labels", lambda labels: labels + 9, "the data have 9 classes"),
        ("masks", lambda masks: torch.ones(len(masks), 5, 6, dtype=torch.bool), r"height and width \(5, 6\)"),
    ],
)
def test_bad_predictions_are_named(tmp_path, case, key, change, message):
    samples = samples_of(*case[:2])
    for sample in samples:
        sample["pred_instances"][key] = change(sample["pred_instances"][key])
    with pytest.raises(UserError, match=r"image id \d+ .*" + message):
        evaluate(metric_for(tmp_path, case[0]), samples)


def test_group_table():
    table = group_table({"lvis/segm_AP": 0.2574, "lvis/segm_APc": 0.0, "lvis/segm_AP/x": 1.0, "time": 3.0})
    header, _, row = ([cell.strip() for cell in line.split("|")[1:6]] for line in table.splitlines())
    assert (header, row) == (["", "AP", "APr", "APc", "APf"], ["lvis/segm", "25.7", "-", "0.0", "-"])


@pytest.mark.gpu
def test_predictions_on_the_gpu(tmp_path, case):
    file, detections, expected = case
    samples = samples_of(file, detections, bitmaps=True)
    for sample in samples:
        sample["pred_instances"] = {key: value.cuda() for key, value in sample["pred_instances"].items()}
    assert evaluate(metric_for(tmp_path, file), samples) == close(expected)
