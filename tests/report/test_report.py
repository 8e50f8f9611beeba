import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import mra_mm
from mra_mm.engine import train
from mra_mm.longtail.counts import ClassCounts
from mra_mm.report import weight_map
from mra_mm.report.run_data import read_run
from mra_mm.runs.logs import history
from tests.classification_cases import small_config
from tests.own_data_cases import AWKWARD_NAMES
from tests.training_cases import detector_config

BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    api, path = pytest.importorskip("playwright.sync_api"), shutil.which("chromium")
    if path is None:
        pytest.skip("needs chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)


@pytest.fixture
def show(browser, command):
    """Write and open a report. The page may raise no error, load nothing, and hold no NaN."""
    page, faults = browser.new_page(viewport=dict(width=1400, height=900), has_touch=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: re.search(r"^data:|report\.html$", request.url) or faults.append(request.url))

    def open_report(*arguments):
        command("report", *arguments)
        page.goto(Path("report.html").absolute().as_uri())
        assert not re.search("NaN|undefined|Infinity", page.inner_html("main"))
        return page

    yield open_report
    page.close()
    assert not faults


def rows(page, selector):
    """Each cell's first line."""
    lines = page.locator(f"{selector} tbody tr").evaluate_all(
        "rows => rows.map(r => [...r.cells].map(c => c.innerText))"
    )
    return [[cell.split("\n")[0] for cell in cells] for cells in lines]


def write_log(folder, name, lines):
    (folder / name / "vis_data").mkdir(parents=True)
    (folder / name / "vis_data/scalars.json").write_text("".join(json.dumps(line) + "\n" for line in lines))


def write_run(folder, names, sizes, labels, guesses, weights=None):
    """A classifier's run, scored by the real metric."""
    from mra_mm.classification import ShotGroupMetric

    counts, metric = ClassCounts(names, range(len(names)), sizes, sizes, sum(sizes)), ShotGroupMetric()
    metric.set_counts(counts)
    metric._publish = lambda metrics: None
    confidence = np.linspace(0.3, 0.9, len(labels))
    metric.compute_metrics(np.column_stack([labels, guesses, 0 * confidence, confidence, np.zeros((len(labels), 25))]))
    write_log(folder, "20300101_000000", [dict(loss=1 / step, step=step) for step in range(1, 2000)])
    (folder / "20300101_000000/shot_groups.json").write_text(json.dumps(metric.details))
    state = {} if weights is None else {"head.fc.weight": weights}
    stored = counts.to_dict() | dict(ids=tuple(counts.ids))
    torch.save(dict(state_dict=state, meta=dict(mra_mm=dict(counts=stored))), folder / "a.pth")
    (folder / "last_checkpoint").write_text("a.pth")


def test_history_follows_a_resume_and_forgets_an_earlier_run(tmp_path):
    def steps(loss, *numbers):
        return [dict(loss=loss, step=step) for step in numbers]

    write_log(tmp_path, "20300101_000000", steps(9, 5, 10))
    (tmp_path / "before_20300101_000001").mkdir()
    write_log(tmp_path, "20300101_000001", [*steps(1, 10), dict(AP=1, step=10), *steps(1, 20, 30), dict(AP=9, step=30)])
    write_log(tmp_path, "20300101_000002", [*steps(2, 30), dict(AP=2, step=30)])
    with (tmp_path / "20300101_000002/vis_data/scalars.json").open("a") as file:
        file.write('{"loss": 0.')
    assert history(tmp_path) == (steps(1, 10, 20) + steps(2, 30), [dict(AP=1, step=10), dict(AP=2, step=30)])


def test_the_map_keeps_look_alike_classes_together(monkeypatch):
    monkeypatch.setattr(weight_map, "LANDMARKS", 40)
    torch.manual_seed(0)
    family = torch.arange(120) % 4
    weights = (torch.randn(4, 32)[family] + 0.2 * torch.randn(120, 32)) * torch.rand(120, 1).add(0.1)
    state = {"roi_head.bbox_head.fc_cls.weight": torch.cat([weights, torch.ones(1, 32)]), "a.clusters": family}
    ours = dict(class_weights="roi_head.bbox_head.fc_cls.weight", clusters="a.clusters")
    found = weight_map.weight_map(dict(state_dict=state, meta=dict(mra_mm=ours)), 120)
    places = torch.tensor([found["x"], found["y"]]).T
    centres = torch.stack([places[family == index].mean(0) for index in range(4)])
    assert torch.cdist(places, centres).argmin(1).tolist() == family.tolist() == found["cluster"]


def test_a_classifiers_page_shows_its_numbers_and_keeps_names_as_text(show):
    names, weights = tuple(AWKWARD_NAMES), torch.randn(5, 8, generator=torch.Generator().manual_seed(0))
    write_run(Path("<b>run"), names, (500, 50, 5, 2, 0), [0, 0, 1, 1, 2, 2, 2, 3], [0, 0, 1, 0, 1, 1, 2, 3], weights)
    page = show("<b>run", "--csv", "classes.csv")
    assert page.title() == "<b>run"
    assert page.locator("img, b").count() == 0
    assert rows(page, "#scores")[0][:6] == ["<b>run", "62.5", "70.8", "100.0", "50.0", "66.7"]
    assert rows(page, ".confused") == [[names[2], names[1], "2 of 3"], [names[1], names[0], "1 of 2"]]
    assert [row[0] for row in rows(page, "#classes")] == list(names)
    assert page.locator("svg").count() == 7
    page.get_by_role("button", name="accuracy").click()
    assert [row[3] for row in rows(page, "#classes")] == ["33.3", "50.0", "100.0", "100.0", "–"]

    matrix = page.get_by_label("Confusion matrix")
    box = matrix.bounding_box()
    matrix.hover(position=dict(x=0.37 * box["width"], y=0.45 * box["height"]))
    assert page.inner_text("#tip") == f"true: {names[2]}\npredicted: {names[1]}\n2 of 3 images"
    with open("classes.csv", encoding="utf-8-sig", newline="") as file:
        assert [row["class"] for row in csv.DictReader(file)] == [names[0], "'=1+1", *names[2:]]


def test_8142_classes_make_a_small_page(show, monkeypatch):
    monkeypatch.setattr(weight_map, "LANDMARKS", 50)
    random, labels = np.random.default_rng(0), np.repeat(np.arange(8142), 3)
    guesses = np.where(random.random(len(labels)) < 0.6, labels, random.integers(8142, size=len(labels)))
    sizes = tuple(np.geomspace(1000, 2, 8142).astype(int).tolist())
    write_run(Path("a"), tuple(f"species {i}" for i in range(8142)), sizes, labels, guesses, torch.randn(8142, 8))
    page = show("a")
    assert page.locator("main *").count() < 1500
    assert Path("report.html").stat().st_size < 1e6
    dots = page.get_by_label("Class weights").locator(".dots").all()
    assert sum(group.get_attribute("d").count("M") for group in dots) == 8142
    page.get_by_label("Find a class").fill("S 8141")
    assert rows(page, "#classes") == [["species 8141", "2", "few", f"{100 * np.mean(guesses[-3:] == 8141):.1f}"]]
    page.set_viewport_size(dict(width=380, height=700))
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_trained_classifiers_stand_side_by_side(show, folders):
    plain = train(small_config("erm", folders, "a/run", epochs=2))
    second = train(small_config("crt", folders, "b/run", **{"stage2.train_cfg.max_epochs": 2}))
    page = show("a/run", "b/run")
    scores = [f"{runner.metrics['shots/mean_class']:.1f}" for runner in (plain, second)]
    *own, change, behind = ((row[0], row[2], row[3]) for row in rows(page, "#scores"))
    assert own == [("a/run", scores[0], "–"), ("b/run", scores[1], "–")]
    assert float(change[1]) == pytest.approx(float(scores[1]) - float(scores[0]), abs=0.11)
    assert behind[1] == f"3, {len(plain.val_dataloader.dataset)}" and page.locator(".warning").count() == 0
    assert "a/run: epoch_2.pth, scored on" in page.inner_text("header")
    assert all(
        float(row[5]) == pytest.approx(float(row[4]) - float(row[3]), abs=0.11) for row in rows(page, "#classes")
    )
    assert page.get_by_label("Validation loss").count() == 1
    left, right = (page.get_by_label(f"Reliability: {name}/run").bounding_box() for name in "ab")
    assert left["y"] == right["y"]
    assert [len(stage["loss"]) for stage in read_run(Path("b/run"))["stages"]] == [1, 2]

    page.locator("#classes td button").first.click()
    assert (
        page.locator("#chosen section").count() == 2
        and page.locator("#chosen section").first.locator("img").count() >= 3
    )
    page.get_by_label("Group scores").tap(
        position=dict(x=0.8 * page.get_by_label("Group scores").bounding_box()["width"], y=99)
    )
    assert "2 classes" in page.inner_text("#tip") and page.locator("#tip").is_visible()
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 30)"
    page.set_viewport_size(dict(width=380, height=700))
    cells = page.locator("#scores td, #classes td:not(.minor)")
    assert cells.evaluate_all("cells => cells.every(cell => cell.getBoundingClientRect().right <= 380)")

    mra_mm.test("a/run", folders / "train", work_dir="a/run")
    page = show("a/run", "b/run", "--no-pictures")
    assert "different data" in page.inner_text(".warning") and page.locator(".best").count() == 0
    assert "data:image" not in Path("report.html").read_text()


def test_a_detectors_page_has_its_aps_and_ahrls_clusters(show, command, scenes):
    options = {"stage2.model.roi_head.bbox_head": dict(ahrl=dict(type="AHRL"), mixup=None, rml=None)}
    runner = train(detector_config("run", scenes, steps=2, **options, **{"default_hooks.logger.interval": 1}))
    run, metric = read_run(Path("run")), runner.val_evaluator.metrics[0]
    assert run["map"]["cluster"] == runner.model.roi_head.bbox_head.ahrl.clusters.tolist()
    assert [run["groups"][index] for index in run["classes"]["group"]] == [each["group"] for each in metric.per_class]
    assert run["stages"][1]["val"] == [[2, round(100 * runner.metrics["lvis/segm_AP"], 2)]]
    page = show("run")
    assert [row[0] for row in rows(page, ".mistakes")][-2:] == ["missed", "proposal recall, %"]
    assert page.get_by_role("button", name="box AP").count() == 1
    page.locator("#classes td button").first.click()
    assert page.locator("#chosen img").count() == 5 + 3 and "threshold" in page.inner_text("#chosen")
    first, scores = sorted(Path("run").rglob("lvis_groups.json"))
    first.unlink()
    renumbered = [dict(each, id=-each["id"], segm_AP=each["id"] / 100) for each in reversed(metric.per_class)]
    scores.write_text(json.dumps(dict(metrics=dict(bbox_AP=0.25, segm_AP=0.125), classes=renumbered)))
    assert read_run(Path("run"))["classes"]["score"] == [each["id"] for each in metric.per_class]
    page = show("run")
    assert rows(page, "#scores")[0][1::5] == ["25.0", "12.5"]
    assert page.get_by_label("AHRL's clusters").locator(".dots").count() == len(set(run["map"]["cluster"]))

    scores.unlink()
    assert "not been validated" in show("run").inner_text("main")
    write_run(Path("other"), ("a", "b"), (2, 1), [0], [0])
    assert "for each" in command("report", "run", "other", fails=True)
    assert "not the folder of a run" in command("report", "nowhere", fails=True)
