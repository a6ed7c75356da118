import shutil
from importlib import resources

import numpy as np
import pytest
from support.planning import bag_job, contract_job, gather_job, tile_job

from syclprims._dispatch import problem_classes as classes
from syclprims._ir.specs import DeviceCaps, c_strides
from syclprims._ir.views import View

GPU = DeviceCaps(is_gpu=True, max_group_size=512, local_bytes=65536, compute_units=96)


def spec(*shape, dtype="f4", strides=None, alignment=32):
    return View(0, np.dtype(dtype), shape, strides or c_strides(shape), 0, alignment)


def contract(x, mode="sum", axis=1):
    return contract_job(GPU, x, None, mode, (axis,))


def gather(x, count, mode="raise", dtype="i8"):
    return gather_job(GPU, x, spec(count, dtype=dtype), None, mode=mode)


def tile(x, *reps):
    return tile_job(GPU, x, None, reps)


def bag(bags, size):
    return bag_job(GPU, spec(5000, 64), spec(bags, size, dtype="i8"), *[None] * 4)


def class_of(job):
    return classes.problem_class(job.work, GPU)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (contract(spec(4096, 500)), contract(spec(4001, 520))),
        (contract(spec(4096, 500)), contract(spec(64, 64, 500), axis=2)),
        (gather(spec(100_000, 128), 250_000), gather(spec(110_001, 128), 270_001)),
        (gather(spec(4_000_000), 8_000_000), gather(spec(4_000_001), 8_000_003)),
    ],
)
def test_neighbours_share_a_class(first, second):
    assert class_of(first) == class_of(second)


UNLIKE = {
    "size": (contract(spec(4096, 500)), contract(spec(16384, 500))),
    "kept for reduced": (contract(spec(4096, 500)), contract(spec(500, 4100))),
    "short rows": (contract(spec(100_000, 5)), contract(spec(100_000, 7))),
    "odd rows": (contract(spec(4096, 500)), contract(spec(4096, 501))),
    "aliasing rows": (contract(spec(4096, 1024), axis=0), contract(spec(4096, 1020), axis=0)),
    "offset": (contract(spec(4096, 500)), contract(spec(4096, 500, alignment=4))),
    "axis": (contract(spec(500, 500)), contract(spec(500, 500), axis=0)),
    "mode": (contract(spec(500, 500)), contract(spec(500, 500), "max")),
    "finish": (contract(spec(500, 500)), contract(spec(500, 500), "log_sum")),
    "dtype": (contract(spec(500, 500)), contract(spec(500, 500, dtype="i4"))),
    "view": (tile(spec(500, 500), 1, 2), tile(spec(500, 500, strides=(-500, 1)), 1, 2)),
    "repeated axis": (tile(spec(500, 500), 4, 1), tile(spec(500, 500), 1, 4)),
    "row length": (gather(spec(5000, 128), 4096), gather(spec(5000, 32), 16384)),
    "table size": (gather(spec(500, 128), 4096), gather(spec(500_000, 128), 4096)),
    "index mode": (gather(spec(500, 128), 4096), gather(spec(500, 128), 4096, "wrap")),
    "index dtype": (gather(spec(500), 4096), gather(spec(500), 4096, dtype="i2")),
    "bag size": (bag(4096, 32), bag(512, 256)),
}


@pytest.mark.parametrize("difference", UNLIKE)
def test_unlike_problems_do_not(difference):
    first, second = UNLIKE[difference]
    assert class_of(first) != class_of(second)


def test_sizes_are_spelled_as_in_files_of_format_1():
    sizes = class_of(contract(spec(4096, 2047), axis=0))["sizes"]
    assert sizes == "kept 2^11:11; reduced 2^12:s0; total 2^23; aligned 4,16"


def test_the_source_digest_follows_an_included_file(tmp_path, monkeypatch):
    shutil.copytree(resources.files("syclprims") / "kernels_cl", tmp_path / "kernels_cl")
    monkeypatch.setattr(resources, "files", lambda package: tmp_path)
    before = classes.source_digest.__wrapped__()
    with min((tmp_path / "kernels_cl/include").iterdir()).open("a") as header:
        header.write("#define MORE\n")
    assert classes.source_digest.__wrapped__() != before
