import contextlib
import io
import json

import hotcoco
import numpy as np
import pytest

import mra_mm
from mra_mm.evaluation.box_samples import BoxSamples
from mra_mm.evaluation.keeper import Keeper, box_samples
from mra_mm.evaluation.results_file import score_results
from mra_mm.formats.annotations import Annotations
from tests.scoring_cases import close, random_detections, random_file, reference, tiny_file, write_json

TIDE = dict(wrong_class="Cls", badly_placed="Loc", wrong_and_badly_placed="Both", duplicate="Dupe")
TIDE |= dict(background="Bkg", missed="Miss")


def samples_of(file, detections, kind="bbox", groups=None, **caps):
    keeper = Keeper(annotations := Annotations.from_object(file))
    scores = score_results(annotations, detections, kind, keeper=keeper, **caps)
    groups = annotations.frequencies if groups is None else np.array(groups)
    return box_samples({kind: keeper}, {}, groups, np.arange(len(groups)), {}), scores.summary(groups)


@pytest.mark.parametrize("kind", ["bbox", "segm"])
@pytest.mark.parametrize("federated", [True, False])
def test_the_kept_samples_give_the_references_scores(federated, kind, tmp_path):
    for seed, caps in enumerate([{}, {}, dict(max_detections=3), dict(max_per_class=9)]):
        detections = random_detections(file := random_file(seed, federated), seed, 40)
        samples, expected = samples_of(file, detections, kind, **caps)
        samples.save(tmp_path / "a.npz")
        found = {key[5:]: each.mean for key, each in BoxSamples.load(tmp_path / "a.npz").measures(False).items()}
        expected |= {} if caps else reference(file, detections, kind)[0]
        assert found == close({key: value for key, value in expected.items() if value is not None})


def test_weighing_an_image_twice_is_scoring_it_twice(monkeypatch):
    file = random_file(3, False)
    detections = [each | dict(score=index / 1e3) for index, each in enumerate(random_detections(file, 3, 30))]
    first = min(each["image_id"] for each in file["annotations"])
    weights = 1.0 + (np.sort([each["id"] for each in file["images"]]) == first)
    monkeypatch.setattr("mra_mm.evaluation.box_samples.image_weights", lambda *_: [weights])
    found = samples_of(file, detections)[0].measures()
    file["images"] += [each | dict(id=99) for each in file["images"] if each["id"] == first]
    for records in (file["annotations"], detections):
        records += [
            each | dict(image_id=99, id=900 + place) for place, each in enumerate(records) if each["image_id"] == first
        ]
    assert found["bbox_AP"].mean == close(reference(file, detections, "bbox")[0]["AP"])


@pytest.mark.parametrize("seed", range(4))
def test_the_counts_are_hotcocos_tide(seed):
    file = random_file(seed, False, num_images=30)
    file["annotations"] = [each | dict(iscrowd=0) for each in file["annotations"]]
    random = np.random.default_rng(seed)
    detections = [
        dict(image_id=each["image_id"], category_id=each["category_id"], bbox=each["bbox"], score=random.random())
        for each in random_detections(file, seed, 25)
    ]
    truth = hotcoco.COCO(file)
    with contextlib.redirect_stdout(io.StringIO()):
        (evaluation := hotcoco.COCOeval(truth, truth.load_res(detections), "bbox")).evaluate()
    expected, found = evaluation.tide_errors(), mra_mm.evaluate(file, detections, "bbox", errors=True)
    assert found["errors"]["all"] == {kind: expected["counts"][name] for kind, name in TIDE.items()}
    for kind in ("badly_placed", "duplicate", "background"):
        assert found["error_costs"]["all"][kind] == pytest.approx(expected["delta_ap"][TIDE[kind]], abs=1e-6)


def plant(file):
    """Give each image's first object one kind of mistake in turn, and find the others. Return what was planted."""
    detections, planted, ids = [], dict.fromkeys(TIDE, 0), [each["id"] for each in file["categories"]]
    for place, image in enumerate(file["images"]):
        own = [each for each in file["annotations"] if each["image_id"] == image["id"] and not each.get("ignore")]
        detections += [
            dict(image_id=image["id"], category_id=each["category_id"], bbox=each["bbox"], score=0.9) for each in own
        ]
        boxes = np.array([each["bbox"] for each in own], float).reshape(-1, 4)
        alone = [
            index
            for index, each in enumerate(own)
            if each["category_id"] not in image["not_exhaustive_category_ids"]
            and (hotcoco.mask.iou(boxes[[index]], boxes, [0] * len(own)) > 0.05).sum() == 1
        ]
        unscored = sorted(set(ids) - {each["category_id"] for each in own} - set(image["neg_category_ids"]))
        if not (alone and unscored):
            continue
        first, (x, y, width, height) = detections.pop(alone[0] - len(own)), boxes[alone[0]].tolist()
        kind, replacement = [
            ("wrong_class", [first | dict(category_id=unscored[0])]),
            ("badly_placed", [first | dict(bbox=[x, y, 0.4 * width, height])]),
            ("duplicate", [first, first | dict(score=0.5)]),
            ("background", [first, first | dict(bbox=[-90, -90, 50, 50])]),
            ("missed", []),
        ][place % 5]
        detections += replacement
        planted[kind] += 1
    return detections, planted


def test_mistakes_that_are_planted_in_an_lvis_file_are_counted_under_their_kinds():
    file = random_file(0, num_images=60, num_classes=12)
    file["annotations"] = [each | dict(ignore=0) for each in file["annotations"]]
    detections, planted = plant(file)
    assert mra_mm.evaluate(file, detections, "bbox", errors=True)["errors"]["all"] == planted
    assert sum(map(bool, planted.values())) == 5


def test_so_are_those_in_a_real_one(real_data):
    file = json.loads((real_data / "lvis/lvis_v0.5_val_100.json").read_text())
    detections, planted = plant(file)
    assert mra_mm.evaluate(file, detections, "bbox", errors=True)["errors"]["all"] == planted


def test_the_command_names_the_wrong_class_and_gives_the_rates_at_a_threshold(command, tmp_path):
    found = [(4, 7, 0.9), (4, 7, 0.6), (4, 7, 0.2), (9, 3, 0.8)]
    results = [dict(image_id=image, category_id=id_, bbox=[10, 10, 20, 20], score=score) for image, id_, score in found]
    files = write_json(tmp_path / "a.json", tiny_file()), write_json(tmp_path / "b.json", results)
    arguments = "evaluate", *files, "--iou-type", "bbox", "--intervals", "--threshold", 0.5
    result = json.loads(command(*arguments, "--json"))
    ant, bee, cat = result["class_errors"]
    assert (ant["taken_for"], bee["taken_for"], ant["costs"]["wrong_class"]) == (dict(bee=1), dict(cat=2), 1)
    assert (cat["precision"], cat["recall"], ant["precision"]) == (0.5, 1, None)
    assert result["operating_point"]["all"]["f1"] == pytest.approx(2 / 9)
    assert result["support"]["AP"] == dict(classes=3, samples=3)
    assert result["intervals"]["AP"][0] < 0.05 and result["intervals"]["AP"][1] > 0.9
    assert all(each in command(*arguments) for each in ("AP 3 / 3", "95% interval", "taken for", "F1"))


def test_a_class_with_few_objects_takes_its_groups_threshold_and_one_with_many_its_own():
    """True detections score `level`, and false ones half of it. The third class has one object, and the fourth none."""
    file, detections = dict(images=[], annotations=[], categories=[dict(id=id_, name=str(id_)) for id_ in range(6)]), []
    for label, objects, level in [(0, 60, 0.8), (1, 60, 0.8), (2, 1, 0.05), (4, 60, 0.8), (5, 60, 0.1)]:
        for image in range(len(file["images"]), len(file["images"]) + objects):
            file["images"].append(dict(id=image, file_name=f"{image}.png", width=99, height=99))
            file["annotations"].append(dict(id=image, image_id=image, category_id=label, bbox=[0, 0, 9, 9]))
            for x, score in ((0, level), *[(50, level / 2)] * 3):
                detections.append(dict(image_id=image, category_id=label, bbox=[x, 0, 9, 9], score=score))
    thresholds = samples_of(file, detections, groups=[*"rrrrrr"])[0].choose_point()["thresholds"]
    assert all(0.4 < each < 0.8 for each in thresholds[:5]) and 0.05 < thresholds[5] < 0.1
