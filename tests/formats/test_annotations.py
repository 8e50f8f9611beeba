import contextlib
import json
import os
import pickle
import shutil
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mra_mm import limits
from mra_mm.errors import UserError
from mra_mm.evaluation.results_file import score_results
from mra_mm.formats import annotations as annotations_module
from mra_mm.formats import column_cache
from mra_mm.formats.annotations import Annotations
from tests.scoring_cases import random_file, tiny_file, write_json


@pytest.fixture
def path(tmp_path):
    return Path(write_json(tmp_path / "truth.json", tiny_file()))


def load(path, file):
    return Annotations.load(write_json(path, file))


def test_labels_are_ranks_of_ids(path):
    annotations = Annotations.load(path)
    assert annotations.names == ("ant", "bee", "cat")
    assert annotations.category_ids.tolist() == [0, 3, 7]
    assert [annotations.labels[annotations.rows(image)].tolist() for image in (0, 1)] == [[0], [2, 1]]


def test_every_value_survives(path):
    file = random_file(0)
    annotations = load(path, file)
    for image, record in enumerate(file["images"]):
        expected = [each for each in file["annotations"] if each["image_id"] == record["id"]]
        rows = annotations.rows(image)
        assert annotations.boxes[rows].tolist() == [each["bbox"] for each in expected]
        assert [annotations.segmentation(row) for row in rows] == [each["segmentation"] for each in expected]
        assert annotations.category_ids[annotations.negative_labels(image)].tolist() == record["neg_category_ids"]


def test_missing_areas_come_from_the_mask_or_else_the_box(path):
    file = tiny_file()
    file["annotations"] = [
        {"image_id": 9, "category_id": 0, "bbox": [0, 0, 20, 30], "segmentation": [[0, 0, 10, 0, 10, 5, 0, 5]]},
        {"image_id": 9, "category_id": 0, "bbox": [0, 0, 20, 30]},
    ]
    assert load(path, file).areas.tolist() == [50, 600]


def test_a_negative_class_that_the_file_lacks_is_dropped(path):
    file = tiny_file()
    file["images"][0]["neg_category_ids"], file["images"][1]["neg_category_ids"] = [99, 7], [0]
    assert [load(path, file).negative_labels(image).tolist() for image in (0, 1)] == [[2], [0]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_other_tools_write_them(path, encoding):
    file = tiny_file() | {"info": {"mean": float("nan")}}
    file["categories"][0]["name"] = "pâté NaN"
    file["images"][0] |= {"id": "9", "width": 60.0, "file_name": "sub\\a.png"}
    file["annotations"][0] |= {"iscrowd": True, "ignore": 0.0, "category_id": 7.0}
    path.write_bytes(json.dumps(file, indent=2, ensure_ascii=False).replace("\n", "\r\n").encode(encoding))
    annotations = Annotations.load(path)
    assert annotations.names[2] == "pâté NaN"
    assert (annotations.image_ids[0], annotations.size(0), annotations.file_names[0]) == (9, (40, 60), b"sub/a.png")
    assert annotations.crowd.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("section", "change", "message"),
    [
        ("images", {"id": 9}, r"images\[0\] and images\[1\] both have id 9"),
        ("categories", {"id": 7}, r"categories\[0\] and categories\[1\] both have id 7"),
        ("annotations", {"image_id": 5}, r"annotations\[1\] has image_id 5, which is not in 'images'"),
        ("annotations", {"category_id": 8}, r"annotations\[1\] has category_id 8, which is not in 'categories'"),
        ("annotations", {"bbox": [0, "NaN", 1, 1]}, r"annotations\[1\].bbox\[1\]"),
        ("annotations", {"bbox": [0, 1, 1]}, r"annotations\[1\].bbox.*length 4"),
        ("annotations", {"area": "NaN"}, r"annotations\[1\].area"),
        ("annotations", {"segmentation": [[0, 0, 1e9, 0, 5, 5]]}, r"annotations\[1\].segmentation\[0\]\[2\]"),
        ("annotations", {"segmentation": [0, [0], 9]}, r"annotations\[1\].segmentation\[0\].*must be polygons"),
        ("annotations", {"segmentation": {"size": [4, 6], "counts": [24]}}, r"annotations\[1\].*size \[4, 6\]"),
        ("images", {"width": 0}, r"images\[1\].width"),
        ("images", {"height": 10**6}, r"images\[1\].height.*32768"),
    ],
)
def test_a_bad_record_is_named(path, section, change, message):
    file = tiny_file()
    file[section][1] |= change
    with pytest.raises(UserError, match="truth.json: " + message):
        load(path, file)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ('{"images": [', "not valid JSON.*truncated"),
        ('{"images": [],\n}', "not valid JSON.*line [12]"),
        ("[]", "COCO or LVIS annotation format"),
        ('{"images": [], "categories": []}', "'images' is empty"),
    ],
)
def test_a_bad_file_is_named(path, text, message):
    path.write_text(text)
    with pytest.raises(UserError, match="truth.json.*" + message):
        Annotations.load(path)


def test_a_missing_or_huge_file_is_refused(path, monkeypatch):
    with pytest.raises(UserError, match=r"Cannot read .*other\.json"):
        Annotations.load(path.with_name("other.json"))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    with pytest.raises(UserError, match="the limit is"):
        Annotations.load(path)


def places(value, place=()):
    yield place
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield from places(child, (*place, key))


@settings(max_examples=300)
@given(
    place=st.sampled_from(list(places(tiny_file()))[1:]),
    value=st.sampled_from(["remove", None, -1, 0, 2**70, 1.5, float("inf"), "", "x", [], [[]], {}, True]),
)
def test_a_mutated_file_is_scored_or_refused_with_a_message(place, value):
    file = parent = tiny_file()
    for key in place[:-1]:
        parent = parent[key]
    if value == "remove":
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(UserError):
        annotations = load(Path(folder, "truth.json"), file)
        assert np.isfinite(annotations.boxes).all()
        assert score_results(annotations, write_json(Path(folder, "none.json"), []), "segm").overall["AP"] == 0


class TestCache:
    @pytest.fixture(autouse=True)
    def parses(self, tmp_path, monkeypatch):
        monkeypatch.setattr(column_cache, "MIN_CACHED_BYTES", 0)
        monkeypatch.setenv("MRA_MM_CACHE", str(tmp_path / "cache"))
        calls, parse = [], annotations_module.parse_annotations
        monkeypatch.setattr(annotations_module, "parse_annotations", lambda *args: calls.append(1) or parse(*args))
        return calls

    def test_concurrent_readers_parse_once_and_map_the_result(self, path, parses):
        with ThreadPoolExecutor(4) as pool:
            loaded = list(pool.map(Annotations.load, [path] * 8))
        assert len(parses) == 1
        assert all(isinstance(each.boxes.base, np.memmap) and each.labels.tolist() == [0, 2, 1] for each in loaded)
        assert {each.name for each in path.parent.iterdir()} == {"truth.json", "cache"}

    def test_a_spawned_worker_maps_the_same_copy(self, path):
        copy = pickle.loads(pickle.dumps(Annotations.load(path)))
        assert isinstance(copy.boxes.base, np.memmap)
        assert copy.segmentation(2) == tiny_file()["annotations"][2]["segmentation"]

    def test_an_edit_that_keeps_size_and_time_is_seen(self, path, tmp_path):
        before, stat = Annotations.load(path), path.stat()
        path.write_text(path.read_text().replace('"cat"', '"dog"'))
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        assert Annotations.load(path).names[2] == "dog"
        assert before.labels.tolist() == [0, 2, 1]

    def test_an_entry_that_another_node_may_have_mapped_stays_for_a_month(self, path, tmp_path, monkeypatch):
        def edit(old, new):
            path.write_text(path.read_text().replace(f'"{old}"', f'"{new}"'))
            Annotations.load(path)
            return len(list(tmp_path.glob("cache/*/v*")))

        assert [edit("cat", "dog"), edit("dog", "emu")] == [1, 2]
        monkeypatch.setattr(column_cache, "KEPT_SECONDS", -1)
        assert edit("emu", "fox") == 1

    def test_a_worker_survives_an_emptied_cache(self, path, tmp_path):
        sent = pickle.dumps(Annotations.load(path))
        shutil.rmtree(tmp_path / "cache")
        assert pickle.loads(sent).labels.tolist() == [0, 2, 1]

    def test_ranks_that_waited_in_vain_parse_at_once(self, path, monkeypatch):
        parse, all_parsing, calls = annotations_module.parse_annotations, threading.Barrier(3, timeout=20), []

        def slow_parse(*args):
            calls.append(1)
            time.sleep(1) if len(calls) == 1 else all_parsing.wait()  # it breaks if they take turns
            return parse(*args)

        def full_disk(*args, **kwargs):
            raise OSError(28, "No space left on device")

        monkeypatch.setattr(annotations_module, "parse_annotations", slow_parse)
        monkeypatch.setattr(np, "save", full_disk)
        with ThreadPoolExecutor(4) as pool:
            assert [len(each.labels) for each in pool.map(Annotations.load, [path] * 4)] == [3] * 4

    @pytest.mark.parametrize("name", ["boxes.npy", "columns.txt"])
    def test_a_damaged_entry_is_rebuilt(self, path, tmp_path, parses, name):
        Annotations.load(path)
        next(tmp_path.glob(f"cache/*/v*/{name}")).write_bytes(b"")
        assert Annotations.load(path).boxes.shape == (3, 4)
        assert len(parses) == 2

    def test_works_without_a_writable_cache(self, path, monkeypatch, caplog):
        monkeypatch.setenv("MRA_MM_CACHE", str(path / "below a file"))
        assert Annotations.load(path).labels.tolist() == [0, 2, 1]
        assert "MRA_MM_CACHE" in caplog.text

    def test_a_full_disk_leaves_no_entry(self, path, tmp_path, monkeypatch):
        def fail(*args, **kwargs):
            raise OSError(28, "No space left on device")

        monkeypatch.setattr(np, "save", fail)
        assert Annotations.load(path).labels.tolist() == [0, 2, 1]
        assert not list(tmp_path.glob("cache/*/*/"))

    def test_a_file_without_annotations_is_cached(self, path, parses):
        write_json(path, tiny_file() | {"annotations": []})
        assert [len(Annotations.load(path).labels) for _ in range(2)] == [0, 0]
        assert len(parses) == 1
