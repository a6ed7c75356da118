"""Each mistake with sp.Kernel gets an error that names its cause, and launches nothing."""

import os
import re

import dpctl
import dpnp
import numpy as np
import pytest
from dpnp.exceptions import ExecutionPlacementError
from support.systems import IS_WINDOWS, needs_linux

import syclprims as sp
from syclprims._custom.sources import MAX_FILE_BYTES
from syclprims._runtime.compiler.includes import MAX_HEADER_BYTES

SOURCE = """
typedef uint count;
kernel void fill(global const float *x, global float *y, float a, count n) { y[0] = 1; }
kernel void tiles(global float *y, local float4 *tile) { local int own[64]; own[0] = y[0] = 1; }
__attribute__((reqd_work_group_size(4, 2, 1))) kernel void fixed(global float *y) { y[0] = 1; }
"""
fill, tiles, fixed = (sp.Kernel(SOURCE, entry) for entry in ("fill", "tiles", "fixed"))


@pytest.fixture
def y():
    array = dpnp.zeros(8, dtype="f4")
    yield array
    assert not dpnp.asnumpy(array).any()


def read_only(array):
    view = array[:]
    view.flags.writable = False
    return view


def elsewhere(array):
    return dpnp.asarray(array, sycl_queue=dpctl.SyclQueue(array.sycl_device))


BAD_CALLS = [
    (lambda y: fill(y, y, 1.0, gws=1), TypeError, "uint n) is missing an argument for n"),
    (lambda y: fill(y, y, 1, 1, 1, gws=1), TypeError, "takes 4 arguments, not 5"),
    (lambda y: fill(y, y, 1, m=1, gws=1), TypeError, "has no parameter 'm'"),
    (lambda y: fill(y, y, 1, 1, a=1, gws=1), TypeError, "two values for 'a'"),
    (lambda y: fill(y, y, 1, 1), TypeError, "gws"),
    (lambda y: fill(np.zeros(8, "f4"), y, 1, 1, gws=1), TypeError, "dpnp.asarray(x)"),
    (lambda y: fill(1.0, y, 1, 1, gws=1), TypeError, "x must be a dpnp.ndarray"),
    (lambda y: fill(sp.Local(4), y, 1, 1, gws=1), TypeError, "not Local"),
    (lambda y: fill(y.astype("i4"), y, 1, 1, gws=1), TypeError, "of float32, not of int32"),
    (lambda y: fill(y.astype("c8"), y, 1, 1, gws=1), TypeError, "or point to float2"),
    (lambda y: fill(y, y, y[0], 1, gws=1), TypeError, "a real number, not a device array"),
    (lambda y: fill(y, y, "1", 1, gws=1), TypeError, "a real number, not '1'"),
    (lambda y: fill(y, y, np.complex64(1), 1, gws=1), TypeError, "a real number"),
    (lambda y: fill(y, y, 1, 2.0, gws=1), TypeError, "takes an integer, not 2.0"),
    (lambda y: fill(y, y, 1, -1, gws=1), ValueError, "range of uint: 0 to 4294967295"),
    (lambda y: fill(y, y, 1e39, 1, gws=1), ValueError, "outside the range of float"),
    (lambda y: fill(y, y, 10**5000, 1, gws=1), ValueError, "outside the range of float"),
    (lambda y: fill(y, read_only(y), 1, 1, gws=1), ValueError, "not const, is read-only"),
    (lambda y: fill(y, dpnp.broadcast_to(y, (2, 8)), 1, 1, gws=1), ValueError, "overlaps itself"),
    (lambda y: fill(elsewhere(y), y, 1, 1, gws=1), ExecutionPlacementError, "different queues"),
    (lambda y: fill(y, y, 1, 1, gws=-1), ValueError, "gws takes integers from 0"),
    (lambda y: fill(y, y, 1, 1, gws=8.0), TypeError, "gws takes integers, not 8.0"),
    (lambda y: fill(y, y, 1, 1, gws=()), ValueError, "give one, two or three"),
    (lambda y: fill(y, y, 1, 1, gws=(1,) * 4), ValueError, "has 4 sizes"),
    (lambda y: fill(y, y, 1, 1, gws=2**31), ValueError, "more than the 2147483647"),
    (lambda y: fill(y, y, 1, 1, gws=(2**16, 2**16)), ValueError, "more than the 2147483647"),
    (lambda y: fill(y, y, 1, 1, gws=10, lws=4), ValueError, "round gws up to (12,)"),
    (lambda y: fill(y, y, 1, 1, gws=8, lws=0), ValueError, "must be positive"),
    (lambda y: fill(y, y, 1, 1, gws=(8, 1), lws=4), ValueError, "as many sizes"),
    (lambda y: fill(y, y, 1, 1, gws=2**20, lws=2**20), ValueError, "a group of 1048576"),
    (lambda y: fixed(y, gws=(8, 2), lws=(8, 1)), ValueError, "reqd_work_group_size(4, 2, 1)"),
    (lambda y: fixed(y, gws=8), ValueError, "too few sizes"),
    (lambda y: fixed(y, gws=(6, 2)), ValueError, "round gws up to (8, 2)"),
    (lambda y: tiles(y, y, gws=1), TypeError, "`local float4 *tile` takes sp.Local"),
    (lambda y: tiles(y, sp.Local(4), gws=1), ValueError, "less than one item"),
    (
        lambda y: tiles(y, sp.Local(y.sycl_device.local_mem_size), gws=1),
        ValueError,
        "bytes of local memory, 256 of them for its own variables",
    ),
    (lambda y: sp.Kernel(SOURCE)(y, gws=1), ValueError, "its kernels are: fill, tiles, fixed"),
    (lambda y: sp.Kernel(SOURCE, "fil")(y, gws=1), ValueError, "'fil' is not in the source; its"),
    (lambda y: sp.Kernel("")(y, gws=1), ValueError, "defines no kernel"),
    (lambda y: sp.Kernel(SOURCE, options="-O9 -w")(y, gws=1), sp.BuildError, "option: -O9;"),
    (lambda y: sp.Kernel("kernels/f.cl"), ValueError, "pathlib.Path('kernels/f.cl')"),
    (lambda y: sp.Kernel(b"kernel"), TypeError, "a str or a pathlib.Path"),
    (lambda y: sp.Kernel([]), ValueError, "is empty"),
    (lambda y: sp.Kernel("a\0b"), ValueError, r"holds the character '\x00'"),
    (lambda y: sp.Kernel("a\ud800"), ValueError, "holds the character"),
    (lambda y: sp.Kernel(" " * (MAX_FILE_BYTES + 1)), ValueError, "the limit is"),
    (lambda y: sp.Kernel(SOURCE, options=["-w"]), TypeError, "options must be a str"),
    (lambda y: sp.Kernel(SOURCE, defines={"A B": 1}), ValueError, "the key 'A B'"),
    (lambda y: sp.Kernel(SOURCE, defines={"A": {}}), TypeError, "defines['A'] must be"),
]


@pytest.mark.parametrize(("call", "error", "message"), BAD_CALLS, ids=[c[2] for c in BAD_CALLS])
def test_bad_call(y, call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        call(y)


BAD_SOURCES = {
    "undeclared identifier 'z'": "kernel void f(global float *y) { y[0] = z; }",
    "'nowhere.h' file not found": '#include "nowhere.h"',
    "<source>:2:41: error: 'g' is declared, but not defined": (
        "float g(void);\nkernel void f(global float *y) { y[0] = g(); }"
    ),
    "<source>:1:31: error: the call to 'g' is recursive": (
        "int g(int n) { return n > 1 ? g(n - 1) * g(n - 2) + n : 1; }\n"
        "kernel void f(global float *y) { y[0] = g(y[1]); }"
    ),
    "declares 4194304 bytes of local memory": (
        "kernel void f(global float *y) { local float big[1024][1024]; y[0] = big[0][0]; }"
    ),
    "requires sub-groups of 7": (
        "__attribute__((intel_reqd_sub_group_size(7))) kernel void f(global float *y) {}"
    ),
}


@pytest.mark.parametrize(("message", "source"), BAD_SOURCES.items(), ids=list(BAD_SOURCES))
def test_bad_source(y, message, source):
    shown = re.sub(r":\d+: error", ": error", message) if IS_WINDOWS else message
    with pytest.raises(sp.BuildError, match=re.escape(shown)):
        sp.Kernel(source)(y, gws=1)


@pytest.mark.parametrize(
    "source",
    [
        "kernel void f(global float *y) { __builtin_prefetch(y); }",
        'kernel void f(global float *y) { __asm__("nop"); }',
        "int __attribute__((overloadable)) __spirv_GroupIAdd(int);\n"
        "kernel void f(global float *y) { y[0] = __spirv_GroupIAdd(1); }",
    ],
    ids=["the front end exits", "the front end faults", "the driver faults"],
)
def test_source_that_crashes_the_compiler(y, source):
    with pytest.raises(sp.BuildError, match=r"crashed on this source|could not build"):
        sp.Kernel(source)(y, gws=1)


def test_the_log_has_the_users_file_and_line(y, tmp_path):
    path = tmp_path / "my ü kernels.cl"
    path.write_bytes(b"\xef\xbb\xbf// caf\xe9\r\n\r\nkernel void f(global float *y) { oops; }\r\n")
    kernel = sp.Kernel(["// one\nint a = b;", path], defines={"A": 1, "B": "two\nlines"})
    with pytest.raises(sp.BuildError) as caught:
        kernel(y, gws=1)
    assert "<source 0>:2:" in caught.value.log
    assert f"{path.as_posix()}:3:34: error: use of undeclared identifier 'oops'" in caught.value.log


def test_files_that_are_not_source(tmp_path):
    path = tmp_path / "f.cl"
    with pytest.raises(FileNotFoundError, match=r"f\.cl"):
        sp.Kernel(path)
    with pytest.raises(ValueError, match="not a regular file"):
        sp.Kernel(tmp_path)
    path.write_text(SOURCE, "utf-16")
    with pytest.raises(ValueError, match="save it as UTF-8"):
        sp.Kernel(path)
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match=f"the limit is {MAX_FILE_BYTES}"):
        sp.Kernel(path)
    os.truncate(path, MAX_HEADER_BYTES + 1)
    with pytest.raises(sp.BuildError, match="headers must be regular files"):
        sp.Kernel(f'#include "{path}"')(gws=1)


@needs_linux("FIFO")
def test_a_pipe_is_no_header(tmp_path):
    os.mkfifo(tmp_path / "pipe.h")
    with pytest.raises(sp.BuildError, match="headers must be regular files"):
        sp.Kernel(f'#include "{tmp_path}/pipe.h"')(gws=1)


def test_an_image_parameter_is_refused(y):
    with pytest.raises(TypeError, match="parameter picture of f is an image"):
        sp.Kernel("kernel void f(global float *y, read_only image2d_t picture) {}")(y, y, gws=1)


def test_double_needs_fp64():
    third = sp.Kernel("kernel void third(global float *y, double x) { y[0] = (x - 1) * 1e10; }")
    out = dpnp.zeros(1, dtype="f4")
    if out.sycl_device.has_aspect_fp64:
        third(out, 1 + 1e-10, gws=1)
        assert float(out[0]) == pytest.approx(1, rel=1e-5)
    else:
        with pytest.raises(sp.BuildError, match="uses double, and the device has no fp64"):
            third(out, 1.0, gws=1)


def test_a_double_literal_does_not_need_fp64():
    out = dpnp.ones(1, dtype="f4")
    sp.Kernel("kernel void f(global float *y) { y[0] *= 0.1; }")(out, gws=1)
    assert float(out[0]) == pytest.approx(0.1)
