import os
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mra_mm.errors import UserError
from mra_mm.formats.class_folders import class_folders
from mra_mm.formats.class_tables import read_image_list
from mra_mm.formats.image_files import locate_images
from mra_mm.formats.sources import open_source


def read_labelled(path):
    return open_source(path).labelled()


CLEAN = [("a/red café 1.jpg", 0), ("b/2.JPG", 11)]


@pytest.mark.parametrize(
    "text",
    [
        "a/red café 1.jpg 0\nb/2.JPG 11\n",
        "\ufeffa/red café 1.jpg 0\r\n\r\nb/2.JPG 11",
        "My list 2\n\npath\tlabel\na/red café 1.jpg\t0\nb/2.JPG\t11\n",
        "path;label\na\\red café 1.jpg;0;\n;;\nb\\2.JPG;11.0;\n",
        '"path","label"\n"a/red café 1.jpg","0"\n"",""\n"b/2.JPG", 11\n',
        "  a/red café 1.jpg    0  \nb/2.JPG 011\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "list.txt").write_bytes(text.encode())
    assert read_image_list(tmp_path / "list.txt", 12) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg 0\nb.jpg\n", "line 2"),
        ("a.jpg cat\nb.jpg 1\n", "line 1"),
        ("a.jpg 0\nb.jpg -1\n", "line 2"),
        ("a.jpg 0 1\n", "line 1"),
        ("a.jpg 0,5\n", "line 1"),
        ("a.jpg 0\nb.jpg 3\n", "line 2: the label is 3, but 3 classes take 0 to 2"),
        ("path label\n", "lists no image"),
    ],
)
def test_bad_lists_name_the_line(tmp_path, text, message):
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        read_image_list(tmp_path / "list.txt", 3)


@given(
    st.lists(
        st.tuples(st.from_regex(r"[a-z1é][a-z0-9 ,;./]{0,9}\.png", fullmatch=True), st.integers(0, 99)), min_size=1
    )
)
def test_any_written_list_reads_back(tmp_path, records):
    (tmp_path / "list.txt").write_text("".join(f"{path} {label}\n" for path, label in records), encoding="utf-8")
    assert read_image_list(tmp_path / "list.txt", 100) == records


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_folders_are_in_natural_order_without_strays(tmp_path):
    accented = unicodedata.normalize("NFD", "é")
    touch(
        tmp_path, "10/a.JPG", "2/deep/b.png", "2/._b.png", "2/notes.txt", ".DS_Store", ".git/c.png", f"{accented}/d.jpg"
    )
    assert list(class_folders(tmp_path)) == ["2", "10", "é"]
    found = read_labelled(tmp_path)
    assert [path.rsplit("/")[-1] for path in found.files] == ["b.png", "a.JPG", "d.jpg"]
    assert found.labels(["1", "2", "10", "é"]) == [1, 2, 3]


def test_an_unknown_class_and_missing_files_are_named(tmp_path):
    touch(tmp_path, "cat/a.png", "dgo/b.png")
    with pytest.raises(UserError, match="dgo is not one of the 2 training classes"):
        read_labelled(tmp_path).labels(["cat", "dog"])
    with pytest.raises(UserError, match=r"list\.txt: 1 of 2 images are missing.*'b\.png' in the folder .*dog"):
        locate_images(["cat/a.png", "dog/b.png"], tmp_path, "list.txt")


@settings(max_examples=300)
@given(st.sampled_from([" ", ",", "\t", ";"]), st.integers(0, 60), st.integers(0, 5), st.binary(max_size=4))
def test_a_mutated_list_is_read_or_refused_with_its_name(tmp_path, separator, place, cut, noise):
    clean = f"path{separator}label\na/1.jpg{separator}0\na/2.jpg{separator}1\nb/3.png{separator}2\n".encode()
    (file := tmp_path / "list.txt").write_bytes(clean[:place] + noise + clean[place + cut :])
    try:
        records = read_image_list(file, 3)
    except UserError as error:
        assert "list.txt" in str(error)
    else:
        assert all(path.endswith((".jpg", ".png")) and 0 <= label < 3 for path, label in records)
        assert len({("a/1.jpg", 0), ("a/2.jpg", 1), ("b/3.png", 2)} & set(records)) >= 1


@pytest.mark.parametrize("stray", ["Sea Lion", "sea_lion", "sea lion.", "ｓｅａ lion"])
def test_a_second_spelling_does_not_become_a_rare_class(tmp_path, stray):
    (file := tmp_path / "a.csv").write_text(f"1.jpg,a\n2.jpg,A\n3.jpg,sea lion\n4.jpg,{stray}", encoding="utf-8")
    with pytest.raises(UserError, match=r"line 3 has the class 'sea lion', and line 4 has"):
        read_labelled(file)


def test_accents_are_found_in_either_encoding(tmp_path):
    composed, apart = str(tmp_path / "cr\u00e8me.jpg"), str(tmp_path / "cre\u0300me.jpg")
    open(composed, "w").close()
    assert all(map(os.path.isfile, locate_images([composed, apart], "", "list")))
