"""sp.CustomPrimitive, declared in Python."""

import pickle
import re
import subprocess
import sys

import dpnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import syclprims as sp
from syclprims._runtime.compiler import cache

host = dpnp.asnumpy
FORMATS = ["bfyx", "byxf", "yxfb", "fyxb"]
UNARY = [sp.Input(0), sp.Output(0)]
SUBTRACT = """
kernel void subtract(global OUTPUT0_TYPE *c, global const INPUT1_TYPE *b, global INPUT0_TYPE *a) {
    size_t i = get_global_id(0);
    c[i] = a[i] - b[i];
}"""
BACKWARDS = [sp.Output(0), sp.Input(1), sp.Input(0)]
subtract = sp.CustomPrimitive(SUBTRACT, "subtract", BACKWARDS)
COPY = "kernel void copy(global const int *x, global int *y) { y[ID] = x[ID]; }"


def copier(arguments=UNARY, **options):
    return sp.CustomPrimitive(["#define ID get_global_id(0)", COPY], "copy", arguments, **options)


def counting(*shape, dtype="i4"):
    return np.arange(np.prod(shape, dtype=int), dtype=dtype).reshape(shape)


def in_memory(array, format):
    return array.transpose(["bfyx".index(axis) for axis in format])


@pytest.mark.parametrize("dtype", ["i1", "u8", "f2", "f4", "c8"])
def test_types_follow_the_inputs(dtype):
    a, b = 3 * counting(2, 3).astype(dtype), counting(3, 2).astype(dtype)
    c = subtract(dpnp.asarray(a, usm_type="shared"), dpnp.asarray(b, usm_type="host").T)
    assert (type(c), c.usm_type, c.flags.c_contiguous) == (dpnp.ndarray, "shared", True)
    assert_array_equal(host(c), a - b.T, strict=True)


def test_new_shapes_compile_nothing(monkeypatch):
    subtract(*[dpnp.ones(1, dtype="f4")] * 2)
    monkeypatch.setattr(cache, "remembered", None)
    for shape in [(), (7,), (0, 3), (2, 3, 4, 5), (2, 1, 2, 1, 2, 3)]:
        a = dpnp.asarray(counting(*shape, dtype="f4"))
        assert_array_equal(host(subtract(a, a)), np.zeros(shape, "f4"), strict=True)


def test_an_input_is_not_written_back_although_its_pointer_is_not_const():
    row = dpnp.arange(3, dtype="f4")
    row.flags.writable = False
    ones = dpnp.ones((2, 3), dtype="f4")
    assert host(subtract(row, ones[0])).tolist() == [-1, 0, 1]
    assert host(subtract(dpnp.broadcast_to(row, (2, 3)), ones)).tolist() == [[-1, 0, 1]] * 2


@pytest.mark.parametrize("format", FORMATS)
def test_formats_are_the_order_in_memory(format):
    x = counting(2, 3, 4, 5)
    flat = copier([sp.Input(0, format), sp.Output(0)], output_layout=sp.Layout(120, "i4"))
    assert_array_equal(host(flat(dpnp.asarray(x))), in_memory(x, format).ravel())

    y = copier(output_layout=sp.Layout(x.shape, "i4", format.upper()))(dpnp.asarray(x))
    assert y.shape == x.shape
    assert in_memory(y, format).flags.c_contiguous
    assert_array_equal(in_memory(host(y), format).ravel(), x.ravel())

    kept = copier([sp.Input(0, "any"), sp.Output(0)])(y)
    assert kept.strides == y.strides
    assert_array_equal(host(kept), host(y))


def test_builtin_defines():
    dump = sp.CustomPrimitive(
        """#define PUT(name) for (int i = 0; i < name##_SIZE; i++) *out++ = name[i];
        kernel void dump(global const INPUT0_TYPE *x, global OUTPUT0_TYPE *out) {
        #if defined(INPUT0_FORMAT_YXFB) && defined(OUTPUT0_FORMAT_BFYX)
            if (get_global_id(0) + get_global_id(1)) return;
            *out++ = NUM_INPUTS, *out++ = sizeof(INPUT0_TYPE), *out++ = INPUT0_OFFSET;
            PUT(GLOBAL_WORKSIZE) PUT(LOCAL_WORKSIZE) PUT(INPUT0_DIMS) PUT(INPUT0_PITCHES)
            PUT(INPUT0_LOWER_PADDING) PUT(OUTPUT0_UPPER_PADDING) PUT(OUTPUT0_DIMS)
        #endif
        }""",
        None,
        [sp.Input(0, "yxfb"), sp.Output(0)],
        output_layout=sp.Layout(27, "i4"),
        gws=("B + 1", 6),
        lws="4, INPUT0_DIMS[1]",
    )
    expected = [1, 2, 0, 28, 6, 4, 3, 2, 3, 5, 1, 1, 2, 6, 6, *[0] * 8, 27, 1, 1, 1]
    assert host(dump(dpnp.ones((2, 3, 5), dtype="i2"))).tolist() == expected


def test_two_outputs_with_scalars_local_memory_scratch_and_a_table():
    source = """
        kernel void rows(global const int *x, global int *sums, global uchar *big, int width,
                         long limit, local int *tile, global int *calls, constant short *weights) {
            size_t row = get_group_id(0), i = get_local_id(0);
            tile[i] = x[row * width + i] * weights[i];
            big[row * width + i] = tile[i] > limit;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i == 0) for (int k = 0; k < width; k++) sums[row] += tile[k] + calls[row];
            if (i == 0) calls[row] = 1000;
        }"""
    rows = sp.CustomPrimitive(
        source,
        "rows",
        [
            sp.Input(0),
            sp.Output(0, zeroed=True),
            sp.Output(1),
            "INPUT0_DIMS[1]",
            4,
            sp.Local(lambda x, sums, big: 4 * x.shape[1]),
            sp.Scratch("B", zeroed=True),
            np.arange(1, 9),
        ],
        output_layout=lambda x: [sp.Layout(x.shape[0], x.dtype), sp.Layout(x.shape, bool)],
        gws=lambda x, sums, big: x.size,
        lws="INPUT0_DIMS[1]",
    )
    for shape, scalars in [((3, 4), {}), ((3, 4), {"limit": 20}), ((5, 7), {})]:
        weighted = counting(*shape) * np.arange(1, shape[1] + 1)
        sums, big = rows(dpnp.asarray(counting(*shape)), **scalars)
        assert_array_equal(host(sums), weighted.sum(1))
        assert_array_equal(host(big), weighted > scalars.get("limit", 4), strict=True)


def test_no_inputs():
    source = "kernel void iota(global int *y, int step) { y[ID] = ID * step; }"
    iota = sp.CustomPrimitive(
        source,
        "iota",
        [sp.Output(0), 3],
        output_layout=sp.Layout(4, "i4"),
        build_options="-DID=get_global_id(0)",
    )
    assert host(iota()).tolist() == [0, 3, 6, 9]


def test_an_input_may_lend_only_its_layout():
    x, like = dpnp.arange(9, dtype="i4"), dpnp.empty((2, 2), dtype="f4")
    head = copier(output_layout=lambda x, like: sp.Layout(like.shape, x.dtype))
    assert host(head(x, like)).tolist() == [[0, 1], [2, 3]]
    assert sp.explain(copier(gws="INPUT1_DIMS[0]"), x, like).gws == (2,)


def test_out_with_any_strides_and_overlap():
    x = dpnp.asarray(counting(4, 3))
    grid = dpnp.zeros((4, 6), dtype="i4")
    view = grid[:, ::-2]
    assert copier()(x, out=view) is view
    assert_array_equal(host(grid)[:, ::-2], host(x))
    assert not host(grid)[:, ::2].any()

    copier(output_layout=sp.Layout((4, 3), "i4", "yxfb"))(x, out=view)
    assert_array_equal(host(view), counting(3, 4).T)

    line = dpnp.arange(1000, dtype="i4")
    copier()(line[:-1], out=line[1:])
    assert_array_equal(host(line)[1:], np.arange(999))


def test_outs_may_interleave_but_not_overlap():
    source = "kernel void two(global float *y, global float *z) { y[0] = 0.5f; z[1] = 1.5f; }"
    outputs = [sp.Output(0), sp.Output(1)]
    two = sp.CustomPrimitive(source, None, outputs, output_layout=sp.Layout(3, "f4"), gws=1)
    expected = np.random.default_rng().random(6, "f4")
    y = dpnp.asarray(expected)
    for outs in [(y[:3], y[:3]), (y[:3], y[::2])]:
        with pytest.raises(ValueError, match="two outputs share memory"):
            two(out=outs)
    two(out=(y[::2], y[1::2]))
    expected[[0, 3]] = 0.5, 1.5
    assert_array_equal(host(y), expected)


def test_an_out_that_is_bound_twice_is_one_piece_of_memory():
    source = "kernel void two(global float *y, global float4 *v) { y[0] = 0.5f; v[0].y = 1.5f; }"
    two = sp.CustomPrimitive(source, None, [sp.Output(0)] * 2, output_layout=sp.Layout(4, "f4"))
    expected = np.random.default_rng().random(5, "f4")
    two(out=(y := dpnp.asarray(expected))[1:])  # aligned for only the first pointer
    expected[1:3] = 0.5, 1.5
    assert_array_equal(host(y), expected)


def test_out_is_untouched_after_an_error():
    out = dpnp.ones(3, dtype="i4")
    with pytest.raises(TypeError, match="of int32, not of float32"):
        copier([sp.Input(0), sp.Output(0, zeroed=True)], output_layout=sp.Layout(3, "i4"))(
            dpnp.ones(3, dtype="f4"), out=out
        )
    assert_array_equal(host(out), 1)


def test_explain_and_pickle():
    x = dpnp.asarray(counting(2, 6))
    copy = copier(gws="B * F", lws=3)
    why = sp.explain(copy, x)
    assert (why.kernel, why.gws, why.lws) == ("copy", (12,), (3,))
    assert "#define INPUT0_TYPE int" in why.source
    assert_array_equal(host(pickle.loads(pickle.dumps(copy))(x)), host(x))


def test_float64_output_needs_fp64():
    x = dpnp.ones(2, dtype="f4")
    widen = sp.CustomPrimitive(SUBTRACT, None, BACKWARDS, output_layout=sp.Layout(2, "f8"))
    if x.sycl_device.has_aspect_fp64:
        assert_array_equal(host(widen(x, x)), np.zeros(2), strict=True)
    else:
        with pytest.raises(sp.DeviceError, match=r"output 0 is float64.* has no fp64"):
            widen(x, x)


MISTAKES = [
    (lambda x: copier()(x, x), TypeError, "copy takes 1 inputs, not 2"),
    (lambda x: copier()(host(x)), TypeError, "dpnp.asarray"),
    (lambda x: copier()(x, n=1), TypeError, "takes no value named 'n'"),
    (lambda x: copier()(x, out=x[0]), ValueError, "out has shape (3,), and the output has (2, 3)"),
    (lambda x: copier()(x, out=x.astype("f4")), TypeError, "out has dtype float32"),
    (lambda x: copier()(x, out=(x, x)), ValueError, "out has 2 arrays"),
    (lambda x: copier([*UNARY, 1])(x), TypeError, "3 arguments are declared, and copy("),
    (lambda x: copier(UNARY[::-1])(x), TypeError, "which the kernel can't write"),
    (lambda x: copier([[0.5], sp.Output(0)])(x), TypeError, "can't hold the values of"),
    (lambda x: copier([sp.Input(0), sp.Output(1)]), ValueError, "must bind Output(0)"),
    (lambda x: copier([sp.Input, sp.Output(0)]), TypeError, "arguments[0] is a class"),
    (lambda x: copier([*UNARY, sp.Input(0, "yxfb")]), ValueError, "only one format"),
    (lambda x: copier(output_layout=(2, 3)), TypeError, "must give an sp.Layout"),
    (lambda x: copier(output_layout=[]), ValueError, "0 layouts for 1 outputs"),
    (lambda x: copier(gws=lambda x: 1)(x), TypeError, "for each of INPUT0, OUTPUT0"),
    (lambda x: copier(gws="B *"), ValueError, "gws='B *' is no valid formula"),
    (lambda x: copier(gws="B - F")(x), ValueError, "gws='B - F' takes integers from 0"),
    (lambda x: copier(gws="B / (Y - 1)")(x), ValueError, "divides by zero"),
    (lambda x: copier(gws="INPUT1_DIMS[0]")(x), ValueError, "needs INPUT1"),
    (lambda x: copier(gws="B")(x.reshape(1, 1, 1, 2, 3)), ValueError, "only the four axes"),
    (lambda x: copier(lws=4)(x), ValueError, "does not divide gws=(6,)"),
    (
        lambda x: copier(output_layout=sp.Layout((2**40, 2**20), "i4"), gws=1)(x),
        MemoryError,
        "cannot allocate",
    ),
    (lambda x: sp.Layout((2, -1), "i4"), ValueError, "shape takes integers from 0"),
    (lambda x: sp.Layout(2, "U3"), TypeError, "dtype='U3'"),
    (lambda x: sp.Layout(2, "i4", "nchw"), ValueError, "one of bfyx, byxf, yxfb, fyxb"),
    (lambda x: sp.Layout((1,) * 5, "i4", "yxfb"), ValueError, "more than the 4 axes"),
]


@pytest.mark.parametrize(("call", "error", "message"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_mistake(call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        call(dpnp.asarray(counting(2, 3)))


@pytest.mark.parametrize(
    ("source", "options", "depends_on_shape"),
    [
        ("INPUT0_TYPE INPUT0_OFFSET // INPUT0_DIMS", {}, False),
        ('#include "plain.h"', {}, False),
        ('#include "shaped.h"', {}, True),
        ("#include HEADER", {}, True),
        ("CAT(INPUT0, _PITCHES)", {}, True),
        ("GLOBAL_WORKSIZE[0]", {}, True),
        ("LOCAL_WORKSIZE[0]", {}, False),
        ("N", {"defines": {"N": "INPUT0_DIMS[0]"}}, True),
        ("N", {"build_options": "-DN=INPUT0_DIMS[0]"}, True),
    ],
)
def test_the_program_depends_on_the_shape_only_if_it_must(
    source, options, depends_on_shape, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain.h").write_text("#define N 1")
    (tmp_path / "shaped.h").write_text("#define N OUTPUT0_DIMS[0]")
    primitive = sp.CustomPrimitive(source, "f", UNARY, **options)
    small, large = (primitive.plan(sp.Layout((n, n), "f4")).program for n in (2, 3))
    assert (small != large) == depends_on_shape


def test_pitches_past_32_bits_are_long():
    primitive = sp.CustomPrimitive("INPUT0_PITCHES", "f", UNARY, gws=1)
    source = primitive.plan(sp.Layout((2, 2**16, 2**16), "u1")).program.source
    assert "#define INPUT0_PITCHES (long []){ 4294967296, 65536, 1, 1 }" in source


def test_planning_needs_neither_dpctl_nor_dpnp():
    script = """
import sys
sys.modules.update(dpctl=None, dpnp=None)
import syclprims as sp
from syclprims._runtime.compiler.frontend import to_spirv
source = "kernel void f(global INPUT0_TYPE *x, global OUTPUT0_TYPE *y) { *y = INPUT0_DIMS[1]; }"
primitive = sp.CustomPrimitive(source, "f", [sp.Input(0), sp.Output(0)], gws="F, B")
plan = primitive.plan(sp.Layout((2, 3), "f2"))
print(plan.gws, to_spirv(plan.program.source, fp64=False, fp16=True)[:4].hex())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "(3, 2) 03022307\n"
