"""Input past a limit is refused at once, in a process that may take only 512 MB more."""

import json
import struct
import subprocess
import sys
import zlib

import pytest

from tests.training_cases import ROOT

CAPPED = """
import resource, sys
from pathlib import Path
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.images import read_image
from mra_mm.formats.sources import open_source
from mra_mm.formats.split import read_split
from mra_mm.errors import UserError

def read_list(file):
    read_split(open_source(Path(file)))

held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2**29,) * 2)
for file in sys.argv[1:]:
    try:
        dict(png=read_image, txt=read_list, json=Annotations.load)[file.rpartition(".")[2]](file)
    except UserError as error:
        print(error)
"""


def png_header(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(1000))) + chunk(b"IEND", b"")


def annotations(classes=1, side=8, corner=4):
    polygon = [0, 0, corner, 0, corner, corner]
    return json.dumps(
        dict(
            images=[dict(id=1, width=side, height=side, file_name="a.jpg")],
            categories=[dict(id=id_, name=str(id_)) for id_ in range(classes)],
            annotations=[dict(id=1, image_id=1, category_id=0, bbox=[0, 0, 4, 4], segmentation=[polygon])],
        )
    ).encode()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_refusals(tmp_path):
    cases = {
        "huge.png": (png_header(30_000), "178 megapixels"),
        "classes.json": (annotations(classes=100_001), "100000"),
        "side.json": (annotations(side=10**6), "32768"),
        "polygon.json": (annotations(corner=1e12), "1000000"),
        "classes.txt": ("".join(f"{i}.jpg n{i}\n" for i in range(100_001)).encode(), "100,000"),
        "sparse.json": (b"", "32 GiB"),
        "sparse.txt": (b"", "32 GiB"),
        "sparse.png": (b"", "32 GiB"),
    }
    for name, (content, _) in cases.items():
        with (tmp_path / name).open("wb") as file:
            file.write(content)
            file.truncate(len(content) or 33 * 2**30)
    command = [sys.executable, "-c", CAPPED, *(tmp_path / name for name in cases)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    for line, (name, (_, limit)) in zip(done.stdout.splitlines(), cases.items(), strict=True):
        assert name in line and limit in line
