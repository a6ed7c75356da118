"""sp.Kernel on real jobs, and on every kind of array and value."""

import ctypes
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import dpctl
import dpnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import syclprims as sp
from syclprims._runtime.sycl.backend import DpctlQueue, open_queue
from syclprims._tools.bench.kernel_latency import measure

rng = np.random.default_rng(0)
host = dpnp.asnumpy

SAXPY = """
kernel void saxpy(global const float *x, global float *y, float a) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}"""
saxpy = sp.Kernel(SAXPY)


def floats(*shape):
    return rng.standard_normal(shape).astype("f4")


def test_tiled_matrix_product():
    matmul = sp.Kernel(
        """
        __attribute__((reqd_work_group_size(TILE, TILE, 1)))
        kernel void matmul(global const T *a, global const T *b, global T *c, int n, int depth,
                           local T *b_tile) {
            local T a_tile[TILE][TILE];
            int x = get_local_id(0), y = get_local_id(1);
            int column = get_global_id(0), row = get_global_id(1);
            T sum = 0;
            for (int start = 0; start < depth; start += TILE) {
                a_tile[y][x] = a[row * depth + start + x];
                b_tile[y * TILE + x] = b[(start + y) * n + column];
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k * TILE + x];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            c[row * n + column] = sum;
        }""",
        defines={"TILE": 8, "T": np.float32},
    )
    a, b = floats(24, 32), floats(16, 32)
    c = dpnp.empty((24, 16), dtype="f4")
    matmul(dpnp.asarray(a), dpnp.asarray(b).T, c, 16, 32, sp.Local(8 * 8 * 4), gws=(16, 24))
    assert_allclose(host(c), a.astype("f8") @ b.T, atol=1e-4)


def test_stencil_writes_into_the_interior_of_a_grid():
    laplace = sp.Kernel("""
        kernel void laplace(global const float *u, global float *out) {
            int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0) + 2;
            u += (y + 1) * width + x + 1;
            out[y * (width - 2) + x] = u[-1] + u[1] + u[-width] + u[width] - 4 * u[0];
        }""")
    u = floats(9, 14)
    out = dpnp.zeros(u.shape, dtype="f4")
    laplace(dpnp.asarray(u), out[1:-1, 1:-1], gws=[12, 7])
    inner = u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1] - 4 * u[1:-1, 1:-1]
    assert_allclose(host(out), np.pad(inner, 1), atol=1e-5)


def test_histogram_with_local_and_global_atomics():
    histogram = sp.Kernel("""
        kernel void histogram(global const uchar *data, uint n, volatile global uint *bins) {
            local uint counts[256];
            counts[get_local_id(0)] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            for (uint i = get_global_id(0); i < n; i += get_global_size(0))
                atomic_inc(counts + data[i]);
            barrier(CLK_LOCAL_MEM_FENCE);
            atomic_add(bins + get_local_id(0), counts[get_local_id(0)]);
        }""")
    data = rng.integers(0, 256, 10_001, dtype="u1")
    bins = dpnp.zeros(256, dtype="u4")
    histogram(dpnp.asarray(data), data.size, bins, gws=1024, lws=256)
    assert_array_equal(host(bins), np.bincount(data, minlength=256))


def test_a_reduction_whose_first_parameter_is_a_scalar():
    total = sp.Kernel(
        """kernel void total(int n, global const int *x, global int *sum) {
            int part = work_group_reduce_add(get_global_id(0) < n ? x[get_global_id(0)] : 0);
            if (get_local_id(0) == 0) atomic_add(sum, part);
        }""",
        options="-cl-std=CL2.0",
    )
    result = dpnp.zeros((), dtype="i4")
    total(100, dpnp.arange(100, dtype="i4"), result, gws=128, lws=32)
    assert int(result) == 4950


def test_opencl_2_atomics():
    count = dpnp.zeros(1, dtype="i4")
    # The Level Zero double's runtime links these only for OpenCL C 3.0.
    version = "2.0" if count.sycl_device.backend == dpctl.backend_type.opencl else "3.0"
    source = "kernel void add(global atomic_int *count) { atomic_fetch_add(count, 2); }"
    sp.Kernel(source, options=f"-cl-std=CL{version}")(count, gws=100)
    assert int(count[0]) == 200


def test_sizes_are_in_opencl_order():
    sizes = sp.Kernel("""kernel void sizes(global int *out) {
        for (int i = 0; i < 3; i++) out[i] = get_global_size(i), out[3 + i] = get_local_size(i);
    }""")
    out = dpnp.zeros(6, dtype="i4")
    sizes(out, gws=(8, np.int64(6), 5), lws=(4, 3, 1))
    assert host(out).tolist() == [8, 6, 5, 4, 3, 1]


VIEWS = {
    "whole": lambda a: a,
    "offset": lambda a: a[1:],
    "transposed": lambda a: a.T,
    "stepped": lambda a: a[::2, 1::3],
    "reversed": lambda a: a[::-1, ::-1],
    "0-d": lambda a: a[2, 3, ...],
    "empty": lambda a: a[2:2],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_pointer_sees_any_view_in_c_order(view):
    x, y = floats(4, 6), floats(4, 6)
    source, target = dpnp.asarray(x), dpnp.asarray(y)
    size = view(x).size
    flat = dpnp.zeros(size, dtype="f4")
    saxpy(view(source), flat, 2.0, gws=size)
    assert_array_equal(host(flat), 2 * view(x).ravel())
    saxpy(flat, view(target), 0.5, gws=size)
    view(y)[...] += view(x)
    assert_array_equal(host(target), y)


def test_a_contiguous_view_is_passed_in_place():
    before = sp.Kernel("kernel void before(global int *x) { x[0] = x[-1]; }")
    x = dpnp.arange(5, dtype="i4")
    before(x[3:], gws=1)
    assert host(x).tolist() == [0, 1, 2, 2, 4]


def test_a_const_pointer_takes_broadcast_and_read_only_arrays():
    x = dpnp.arange(3, dtype="f4")
    x.flags.writable = False
    y = dpnp.zeros(6, dtype="f4")
    saxpy(dpnp.broadcast_to(x, (2, 3)), y, 1, gws=6)
    saxpy(x, y, 1, gws=3)
    assert host(y).tolist() == [0, 2, 4, 0, 1, 2]


def test_one_view_passed_twice_is_one_piece_of_memory():
    both = sp.Kernel("kernel void both(global int *a, global int *b) { a[0] = 7; b[1] = 8; }")
    x = dpnp.zeros(4, dtype="i4")
    both(x[::2], x[::2], gws=1)
    assert host(x).tolist() == [7, 0, 8, 0]


def test_a_view_that_only_one_of_two_pointers_is_aligned_for():
    source = "kernel void both(global float *a, global float4 *b) { a[0] = 0.5f; b[0].y = 1.5f; }"
    both, expected = sp.Kernel(source), floats(5)
    x, other = dpnp.asarray(expected), dpnp.asarray(expected)
    both(other, x[1:], gws=1)
    both(x[1:], x[1:], gws=1)
    expected[1:3] = 0.5, 1.5
    assert_array_equal(host(x), expected)


def test_a_copy_back_never_undoes_a_write():
    source = """kernel void scale(global float *a, global QUALIFIER float *by) {
        a[get_global_id(0)] *= by[get_global_id(0) / 3];
    }"""
    plain, const = (sp.Kernel(source, defines={"QUALIFIER": word}) for word in ("", "const"))
    values = floats(4, 3)
    a = dpnp.asarray(values)
    plain(dpnp.asarray(values), a[:, 0], gws=12)  # the same plan, with nothing shared
    for views in [(a, a[:, 0]), (a[::-1], a[:2]), (a[::-1], a[:, 0])]:
        with pytest.raises(ValueError, match=r"share memory.* declare const"):
            plain(*views, gws=12)
    const(a, a[:, 0], gws=12)
    values *= values[:, :1]
    plain(a[:, 1], a[:, 2], gws=4)
    values[:, 1] *= values[[0, 0, 0, 1], 2]
    assert_array_equal(host(a), values)


@pytest.mark.parametrize("usm_type", ["device", "shared", "host"])
def test_usm_ndarrays_of_each_type_by_name(usm_type):
    x, y = (dpnp.ones(4, dtype="f4", usm_type=usm_type) for _ in range(2))
    saxpy(a=np.float16(3), y=y.get_array(), x=x.get_array(), gws=4)
    saxpy(x, y, a=np.array(2), gws=4)
    assert host(y).tolist() == [6] * 4


def test_each_scalar_type_at_its_limits():
    codes = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
    echo = sp.Kernel("""
        typedef ulong big; typedef enum { DOWN = -1, UP = 1 } way;
        kernel void echo(global long *out, char a, uchar b, short c, ushort d, int e, uint f,
                         long g, big h, way w, half x) {
            long all[] = {a, b, c, d, e, f, g, h, w, (long)(x * 4)};
            for (int i = 0; i < 10; i++) out[i] = all[i];
        }""")
    out = dpnp.zeros(10, dtype="i8")
    for end, past in (("min", -1), ("max", 1)):
        values = [getattr(np.iinfo(code), end) for code in codes]
        echo(out, *values, past, 1.25, gws=1)
        assert host(out).tolist() == [*values[:7], -(end == "max"), past, 5]
        for at, name in enumerate("abcdefgh"):
            beyond = [*values[:at], values[at] + past, *values[at + 1 :]]
            with pytest.raises(ValueError, match=f"{name} is {beyond[at]} .*outside the range"):
                echo(out, *beyond, 1, 0, gws=1)
    with pytest.raises(ValueError, match=r"x is 70000.* half"):
        echo(out, *values, 1, 70000, gws=1)


def test_vector_pointers_at_any_offset_and_vector_values():
    source = """
        typedef float4 quad;
        kernel void scale(global quad *x, quad by) { x[get_global_id(0)] *= by; }
        kernel void shift(global float2 *z, float2 by, int3 k) { z[get_global_id(0)] += by * k.z; }
        kernel void pad(global float3 *p) {}"""
    x = dpnp.ones(10, dtype="f4")
    scale = sp.Kernel(source, "scale")
    scale(x[1:9], (1, 2, 3, 4), gws=2)  # not aligned for float4
    scale(x[:4], 10, gws=1)
    assert host(x).tolist() == [10, 10, 20, 30, 4, 1, 2, 3, 4, 1]
    z = dpnp.zeros(2, dtype="c8")
    sp.Kernel(source, "shift")(z, 1 + 2j, np.array([0, 0, 3]), gws=2)
    assert host(z).tolist() == [3 + 6j] * 2
    with pytest.raises(ValueError, match="by has 3 values, and float4 takes 4"):
        scale(x, (1, 2, 3), gws=1)
    with pytest.raises(ValueError, match="room of four"):
        sp.Kernel(source, "pad")(dpnp.ones((4, 3), dtype="f4"), gws=4)


STRUCTS = """
typedef struct { char tag; float3 scale; ushort steps[2][2]; struct { long id; } inner; } Settings;
typedef struct { int key; float value; } Pair;
typedef union { uint bits; float number; } Word;
kernel void unpack(Settings s, Word w, global float *out) {
    out[0] = s.tag, out[1] = s.scale.z, out[2] = s.steps[1][0], out[3] = s.inner.id;
    out[4] = w.number;
}
kernel void weigh(global const Pair *pairs, Pair extra, global float *out) {
    size_t i = get_global_id(0);
    out[i] = (pairs[i].key + extra.key) * (pairs[i].value + extra.value);
}"""


def test_structs_by_value():
    unpack = sp.Kernel(STRUCTS, "unpack")
    fields = {"tag": -3, "scale": (1, 2, 2.5), "steps": [[1, 2], [3, 4]], "inner": (9,)}
    layout = [("inner", [("id", "i4")]), ("tag", "i8"), ("scale", "f8", 3), ("steps", "u1", (2, 2))]
    record = np.array(tuple(fields[name] for name, *_ in layout), layout)
    for settings in (fields, tuple(fields.values()), record):
        out = dpnp.zeros(5, dtype="f4")
        unpack(settings, {"bits": 0x3F800000}, out, gws=1)
        assert host(out).tolist() == [-3, 2.5, 3, 9, 1]
    with pytest.raises(ValueError, match=r"s\.steps\[0\]\[1\] is -2 .* ushort"):
        unpack(fields | {"steps": [[1, -2], [3, 4]]}, (0,), out, gws=1)
    with pytest.raises(ValueError, match=r"Settings takes all of \['tag', 'scale'"):
        unpack({"tag": 1}, (0,), out, gws=1)
    with pytest.raises(ValueError, match="s has 3 bytes, and Settings has 48"):
        unpack(b"abc", (0,), out, gws=1)


def test_structs_behind_a_pointer():
    class Pair(ctypes.Structure):
        _fields_ = (("key", ctypes.c_int), ("value", ctypes.c_float))

    weigh = sp.Kernel(STRUCTS, "weigh")
    pairs = dpnp.asarray(np.array([(1, 0.5), (2, 1.5)], "i4,f4").view("u1"))
    out = dpnp.zeros(2, dtype="f4")
    weigh(pairs, Pair(1, 0.5), out, gws=2)
    assert host(out).tolist() == [2, 6]
    with pytest.raises(ValueError, match="12 bytes, which is not a multiple of the 8"):
        weigh(pairs[:12], Pair(), out, gws=1)


def test_void_bool_constant_and_row_pointers():
    pick = sp.Kernel("""
        typedef global const float (*rows)[2];
        kernel void pick(constant uchar *second, rows pairs, global void *out) {
            size_t i = get_global_id(0);
            ((global short *)out)[i] = pairs[i][second[i]];
        }""")
    pairs = dpnp.arange(4, dtype="f4")
    pairs.flags.writable = False
    out = dpnp.zeros(2, dtype="i2")
    pick(dpnp.asarray([True, False]), pairs, out, gws=2)
    assert host(out).tolist() == [1, 2]


def test_defines_and_options():
    values = {"A": -2, "B": 0.5, "C": np.float32(1e10), "D": True, "E": [1.5, 2], "F": [3, 4]}
    defines = values | {"G": float("-inf"), "FLAG": None, "TWICE(v)": "((v)\n * 2)"}
    fill = sp.Kernel(
        """kernel void fill(global float *x) {
        #if defined(FLAG) && defined(__FAST_RELAXED_MATH__) == 0
            float all[] = {1-A, B, C, D, E[0], F[1], G, TWICE(H)};
            for (int i = 0; i < 8; i++) x[i] = all[i];
        #endif
        }""",
        defines=defines,
        options='-D "H=1 + 2" -cl-mad-enable -cl-denorms-are-zero -cl-intel-256-GRF-per-thread',
    )
    x = dpnp.zeros(8, dtype="f4")
    fill(x, gws=1)
    assert host(x).tolist() == [3, 0.5, 1e10, 1, 1.5, 4, -np.inf, 6]


def test_each_source_finds_its_own_headers(tmp_path, monkeypatch):
    for name, value in (("first one", 1), ("zwei ü", 20)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "common.h").write_text(f"#undef VALUE\n#define VALUE {value}\n")
        code = f'#include "common.h"\nint get{value}(void) {{ return VALUE; }} // no newline'
        (tmp_path / name / "part.cl").write_text(code)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/far.h").write_text("#define FAR 300")
    (tmp_path / "near.h").write_text("#define NEAR 4000")
    monkeypatch.chdir(tmp_path)
    main = """#include <far.h>
        #include "near.h"
        kernel void f(global int *x) { x[0] = get1() + get20() + FAR + NEAR; }"""
    kernel = sp.Kernel([*tmp_path.glob("*/part.cl"), main], options="-I lib")
    monkeypatch.chdir("/")
    x = dpnp.zeros(1, dtype="i4")
    kernel(x, gws=1)
    assert int(x[0]) == 4321


def test_order_and_lifetime_behind_a_slow_kernel():
    slow = sp.Kernel("""kernel void slow(global uint *x, uint rounds) {
        uint state = x[0];
        for (uint i = 0; i < rounds; i++) state = state * state + 1;
        x[0] = state;
    }""")
    state, y = dpnp.ones(1, dtype="u4"), dpnp.zeros(4096, dtype="f4")
    for step in range(4):
        slow(state, 10_000_000, gws=1)
        saxpy(dpnp.full(4100, step, dtype="f4")[4:], y, 1.0, gws=y.size)
        gc.collect(0)
        dpnp.full(4100, -1, dtype="f4")  # would take over the input's memory, had it been freed
        y *= 2
    assert_array_equal(host(y), 22)


def test_threads_share_a_kernel_that_is_not_yet_built():
    kernel = sp.Kernel(SAXPY + "// for threads")
    x, *outs = (dpnp.ones(8, dtype="f4") for _ in range(5))

    def work(index):
        for _ in range(50):
            kernel(x, outs[index], index, gws=8)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert [float(out[7]) for out in outs] == [1, 51, 101, 151]


def test_another_context_gets_its_own_build():
    device = dpctl.select_default_device()
    queue = dpctl.SyclQueue(dpctl.SyclContext(device), device)
    y = dpnp.asarray(np.ones(2, "f4"), sycl_queue=queue)
    saxpy(y, y, 2.0, gws=2)
    assert host(y).tolist() == [3, 3]


def test_a_large_allocation_gets_the_build_for_large_buffers(monkeypatch):
    builds, build = [], DpctlQueue.build
    for module in ("_custom.kernel", "_dispatch.executable"):
        monkeypatch.setattr(f"syclprims.{module}.LARGE_BUFFER_BYTES", 1024)
    monkeypatch.setattr(DpctlQueue, "build", lambda *a: builds.append(a[2:]) or build(*a))
    kernel, small = sp.Kernel(SAXPY), dpnp.ones(4, dtype="f4")
    kernel(small, small, 1, gws=4)
    assert builds == [()]
    kernel(dpnp.ones(256, dtype="f4")[-4:], small, 1, gws=4)
    assert builds == [(), (True,)]
    assert host(small).tolist() == [3] * 4


def test_explain_launches_nothing():
    y = dpnp.ones(8, dtype="f4")
    why = sp.explain(saxpy, y, y, a=1.0, gws=(4, 2), lws=(2, 1))
    assert (why.kernel, why.gws, why.lws) == ("saxpy", (4, 2), (2, 1))
    assert SAXPY in why.source
    assert_array_equal(host(y), 1)
    assert repr(saxpy) == "<Kernel saxpy(global const float *x, global float *y, float a)>"


def test_a_built_kernel_pickles():
    y = dpnp.ones(1, dtype="f4")
    saxpy(y, y, 1, gws=1)
    pickle.loads(pickle.dumps(saxpy))(y, y, 1, gws=1)
    assert float(y[0]) == 4


def test_the_latency_benchmark_runs():
    times = measure(open_queue())
    assert list(times) == ["sp.Kernel", "dpctl"]
    assert np.isfinite(list(times.values())).all()


def test_an_array_that_passed_once_is_neither_kept_nor_trusted_to_stay_writable():
    y = dpnp.ones(4, dtype="f4")
    saxpy(y, y, 1, gws=0)
    y.flags.writable = False
    with pytest.raises(ValueError, match="read-only"):
        saxpy(y, y, 1, gws=4)
    reference = weakref.ref(y.get_array())
    del y
    gc.collect()
    assert reference() is None
