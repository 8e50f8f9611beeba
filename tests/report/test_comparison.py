import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import ttest_rel

import mra_mm
from mra_mm.evaluation.class_samples import ClassSamples


def write_run(folder, right, data="a", place=""):
    """A classifier of one class, which is right on the first so many of 400 images."""
    (start := Path(folder, place, "20300101_000000")).mkdir(parents=True)
    Path(folder, "20300101_000000").mkdir(exist_ok=True)
    labels, guesses = np.zeros(400, int), 1 * (np.arange(400) >= right)
    ClassSamples(
        ["x", "y"], ["few", "few"], labels, guesses, 0.0 * labels, 1.0 + labels, np.zeros((400, 25)), data=data
    ).save(start / "samples.npz")
    (start / "shot_groups.json").write_text(json.dumps(dict(scored=dict(weights="run@1", data=f"set {data}"))))
    torch.save(dict(state_dict=dict(a=torch.ones(1)), meta=dict(experiment_name="run", iter=1)), f"{folder}/iter_1.pth")


def test_a_difference_has_the_paired_t_tests_interval_and_seeds_widen_it(command, capsys):
    for folder, right in {"a": 200, "b": 240, "seeds/0": 200, "seeds/1": 240, "seeds/2": 280}.items():
        write_run(folder, right)
    _, one, three = mra_mm.compare(["a", "b", "seeds"])["runs"]
    expected = ttest_rel(*(100.0 * (np.arange(400) < right) for right in (240, 200))).confidence_interval()
    assert one["intervals"]["few"] == pytest.approx(list(expected), abs=0.4)
    assert (three["seeds"], three["differences"]["few"]) == (3, pytest.approx(10)) and three["intervals"]["few"][0] < 0
    assert "one seed of a, b," in capsys.readouterr().err


def test_names_stay_text_in_each_style(command):
    write_run("=a|b", 200)
    write_run("5%_c", 240)
    text, table, latex = (command("compare", "=a|b", "5%_c", "--style", each) for each in ("markdown", "csv", "latex"))
    assert r"=a\|b" in text and r"mean\_class & 1 & 400 & 5\%\_c & 1 & 60.0 & +10.0" in latex
    assert [row["run"] for row in csv.DictReader(table.splitlines())][:2] == ["'=a|b", "5%_c"]


def test_runs_are_compared_only_on_data_that_all_were_scored_on(command):
    write_run("a", 200)
    write_run("b", 240, data="b")
    assert "a on set a; b on set b" in command("compare", "a", "b", fails=True)
    write_run("b", 100, place="tests")
    assert json.loads(command("compare", "a", "b", "--json"))["runs"][1]["scores"]["top1"] == 25
    Path("a/20300101_000000/samples.npz").write_text("half")
    assert "damaged" in command("compare", "a", "b", fails=True)
    Path("a/20300101_000000/samples.npz").unlink()
    assert "mra-mm test a" in command("compare", "a", "b", fails=True)
