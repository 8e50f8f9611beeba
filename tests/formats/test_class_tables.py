"""Tables of classes as competitions, tools and spreadsheets write them."""

import json
from collections import Counter

import pytest

import mra_mm
from mra_mm.formats.data_set import read_data
from tests.format_cases import write
from tests.own_data_cases import write_image

CLASSES = ["kite", "wren", "wren", "owl", "wren", "kite"]


@pytest.fixture
def table(tmp_path):
    for index in range(len(CLASSES)):
        write_image(tmp_path / f"train/p{index}.jpg", index)

    def read(header, row, names=CLASSES, **options):
        hot = lambda name: {own: int(own == name) for own in CLASSES}  # noqa: E731
        rows = (
            row.format(i=i, name=name, part=["train", "Valid", "TEST"][max(0, i - 3)], **hot(name))
            for i, name in enumerate(names)
        )
        write(tmp_path / "labels.csv", header + "".join(rows))
        return read_data(tmp_path, **options)

    return read


def classes_of(split):
    return [split.names[label] for label in split.labels]


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("image_id,label\n", "p{i},{name}\n", {}),
        ("Exported by;me\r\n;\r\nID;Breed\r\n", "P{i};{name}\r\n;\r\n", {}),
        (",image,kind\n", "{i},p{i}.jpg,{name}\n", {}),
        ("filename, kite, wren, owl, Unlabeled\n", "p{i}.jpg, {kite}, {wren}, {owl}, 0\n", {}),
        ("image\tkite\twren\towl\n", "p{i}\t{kite}.0\t{wren}.0\t{owl}.0\n", {}),
        ("patient,image_id,Dx,age\n", "a,p{i},{name},4{i}\n", dict(label_column="dx")),
        ("image,patient,dx\n", "p{i},a{i},{name}\n", dict(group_by="patient")),
        ("image_id,url,label,note\n", 'p{i},http://host.example/{i}.jpg,{name},"two\nlines"\n', {}),
        ("path,mask,label\n", "C:\\old\\train\\p{i}.jpg,m{i}.png,{name}\n", {}),
    ],
)
def test_a_table_gives_each_image_its_class(table, tmp_path, header, row, options):
    found = table(header, row, **options)
    assert (classes_of(found.train), found.val) == (CLASSES, None)
    assert found.train.paths == [str(tmp_path / f"train/p{index}.jpg") for index in range(6)]


@pytest.mark.parametrize("header", ["", "code,sort\n"])
def test_the_disk_tells_a_column_of_ids_that_no_heading_does(table, tmp_path, header):
    write(tmp_path / "a.txt", header + "".join(f"p{index},{name}\n" for index, name in enumerate(CLASSES)))
    assert classes_of(read_data(tmp_path / "a.txt").train) == CLASSES


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("path,label,anything\n", "p{i}.jpg,{name},{part}\n"),
        ("Use;file;sort\n", "{part};p{i}.jpg;{name}\n"),
        ("", "p{i}.jpg {name} {part}\n"),
    ],
)
def test_a_split_column_under_any_heading(table, header, row):
    assert list(map(classes_of, table(header, row).splits)) == [CLASSES[:4], CLASSES[4:5], CLASSES[5:]]


def test_a_column_of_flags_splits_too(table):
    assert list(map(classes_of, table("path,label,is_valid\n", "p{i}.jpg,{name},{owl}\n").splits))[1] == ["owl"]


def test_names_are_kept_as_written_and_rows_without_one_are_counted(table):
    split = table("path,label\n", "p{i}.jpg,{name}\n", ["0042", "NA", "", "#N/A", "nan", "1.10"]).train
    assert classes_of(split) == ["0042", "NA", "1.10"]
    assert split.notes[0].endswith("without a class, which are left out (3): 4, 5, 6")


def test_rows_of_an_unknown_suffix_are_not_taken_for_a_title(table):
    assert (
        Counter(classes_of(table("path,label\nscan1.dcm,fox\nscan2.dcm,fox\n", "p{i}.jpg,{name}\n").train))["fox"] == 2
    )


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["01", "2", "1"], "line 2 has the class '01', and line 4 has '1'"),
        (["rust", "mould", "rust mould", "mould rust"], "line 4: 'rust mould' lists several.*one class"),
        (["rust", "mould", "rust|mould"], "line 4: .*one class"),
        (["cat", "cat", "dog,fox"], "line 4: .*one class"),
        (["cat", "\"['a', 'b']\""], "line 3: .*one class"),
        (["cat", '"dog', "cat", 'fox"'], "line 3: a quotation mark"),
        (["", "nan"], "gives no image a class"),
    ],
)
def test_what_would_merge_or_lose_a_class_is_refused(table, names, message):
    with pytest.raises(mra_mm.UserError, match=message):
        table("path,label\n", "p{i}.jpg,{name}\n", names)


def test_two_ones_in_a_row_and_an_unknown_column_are_refused(table):
    with pytest.raises(mra_mm.UserError, match="line 2: both 'kite' and 'wren' are set"):
        table("file,kite,wren\n", "p{i}.jpg,1,1\n")
    with pytest.raises(mra_mm.UserError, match=r"--group-by names 'who'.*'file', 'label'"):
        table("file,label\n", "p{i}.jpg,{name}\n", group_by="who")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("labels.xlsx", b"PK\x03\x04...", 'is a workbook.*"CSV UTF-8"'),
        ("labels.csv", "file,label\na.jpg,cat\nb.jpg,crème\n".encode("cp1252"), 'line 3: not UTF-8.*"CSV UTF-8"'),
        ("labels.csv", "file\tlabel\na.jpg\tcat\nb.jpg\tdog\n".encode("utf-16"), "line 1: not UTF-8"),
    ],
)
def test_a_workbook_and_other_encodings_get_the_cause_and_the_cure(tmp_path, name, content, message):
    write_image(tmp_path / "images/a.jpg")
    for data in (write(tmp_path / name, content), tmp_path):
        with pytest.raises(mra_mm.UserError, match=message):
            read_data(data)


def test_inaturalists_json(table, tmp_path):
    from mra_mm.classification import LabelledImages

    content = dict(
        images=[dict(id=9 - index, file_name=f"train/p{index}.jpg", width=24, height=16) for index in range(6)],
        categories=[dict(id=0, name="Ficus"), dict(id=1, name="Morus"), dict(id=2, name="Morus")],
        annotations=[dict(id=index, image_id=9 - index, category_id=index % 3) for index in range(5)],
    )
    split = read_data(write(tmp_path / "train2018.json", json.dumps(content)).parent).train
    assert classes_of(split) == ["Ficus", "Morus (1)", "Morus (2)", "Ficus", "Morus (1)"]
    assert "'Morus'" in split.notes[0] and "'train/p5.jpg'" in split.notes[1]
    assert LabelledImages(str(tmp_path / "train2018.json")).get_gt_labels().tolist() == [0, 1, 2, 0, 1]
