import pickle

import dpnp
import numpy as np
import pytest
from gpu_checks import calls
from hypothesis import given, settings
from hypothesis import strategies as st
from snippets.views import broadcast_shapes, candidates, on_device, views
from support.planning import AbsentDevice

import syclprims as sp
from syclprims._ir.reducers import MODES
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.views import View
from syclprims.selector import Selection, candidates_for

total = sp.ReductionKernel("T x", "T y", "x", "a + b", "y = a", "0", "total")
l1 = sp.ReductionKernel("T p, T q", "T d", "fabs(p - q)", "sum")
RANDOM = np.random.default_rng(0).random((3, 70_001), "f4")


@settings(max_examples=6, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_every_kernel_matches_numpy_on_broadcast_views(data):
    (p, dp), (q, dq) = (data.draw(views(shape)) for shape in data.draw(broadcast_shapes(2)))
    axis = tuple(k for k in range(p.ndim) if not data.draw(st.booleans()))
    options = {"axis": axis, "keepdims": data.draw(st.booleans())}
    expected = np.asarray(abs(p - q).sum(**options))
    for kernel in candidates(l1, dp, dq, **options):
        result = l1(dp, dq, **options, kernel=kernel)
        np.testing.assert_array_equal(result.asnumpy(), expected, strict=True)


NUMPY = {
    "l1": lambda v, axis: abs(v).sum(axis),
    "l2": lambda v, axis: np.sqrt((v * v).sum(axis)),
    "sum_square": lambda v, axis: (v * v).sum(axis),
    "log_sum": lambda v, axis: np.log(v.sum(axis)),
    "log_sum_exp": np.logaddexp.reduce,
}


@pytest.mark.parametrize("mode", MODES)
def test_each_mode_of_contract(mode):
    dtype = {"all": "bool", "any": "bool", "argmax": "int64", "argmin": "int64"}.get(mode, "T")
    x, w = RANDOM[:, :9].copy(), RANDOM[0, 9:18]
    x[0], x[1, 1] = 0, 0
    x[0, 0] = mode == "log_sum"
    result = sp.ReductionKernel("T x, T w", f"{dtype} y", "x * w", mode)(
        on_device(x), on_device(w), axis=1
    )
    expected = (NUMPY.get(mode) or getattr(np, mode))(x.astype("f8") * w, 1)
    np.testing.assert_allclose(result.asnumpy(), expected, rtol=1e-5)


def test_a_mode_with_a_post_map_and_values_far_from_zero():
    spread = sp.ReductionKernel("T x, T far", "T y", "x + far", "var", "y = a * _in_ind.size()")
    assert spread(dpnp.asarray([1, 3], dtype="f4"), 1e7).tolist() == 2


def test_a_reduction_whose_first_parameter_is_a_scalar():
    scaled = sp.ReductionKernel("T a, T x", "T y", "a * x", "a + b", "y = a", "0")
    assert scaled(2.0, dpnp.arange(6, dtype="f4").reshape(2, 3), axis=1).tolist() == [6, 24]


def test_scalars_sizes_and_raw_arrays_reach_the_second_pass():
    kernel = sp.ReductionKernel(
        *("T x, T power, raw T table", "T y, int64 n", "pow(x, power) * table[_i]", "a + b"),
        *("y = pow(a, 1 / power) + table[0]; n = _in_ind.size() / _out_ind.size()", 0),
    )
    arguments = (on_device(RANDOM), 3, dpnp.asarray([1, 2, 4], dtype="f4"))
    assert len(sp.explain(kernel, *arguments, axis=1).launches) == 2
    y, n = kernel(*arguments, axis=1)
    expected = ((RANDOM.astype("f8") ** 3).sum(1) * [1, 2, 4]) ** (1 / 3) + 1
    np.testing.assert_allclose(y.asnumpy(), expected, rtol=1e-5)
    assert n.tolist() == [70_001] * 3


def test_a_struct_accumulator_on_every_kernel():
    best = sp.ReductionKernel(
        *("T x", "T value, int32 place", "(best){x, _J, 1}", "better(a, b)"),
        *("value = a.value; place = a.place + a.count", "(best){-INFINITY, 0, 0}"),
        reduce_type="best",
        preamble="""
            struct best { T value; int place, count; };
            best better(best a, best b) {
                best c = a.value > b.value || (a.value == b.value && a.place < b.place) ? a : b;
                c.count = a.count + b.count;
                return c;
            }""",
    )
    x = RANDOM[:, :-1].reshape(4, -1)
    for kernel in candidates(best, on_device(x), axis=1):
        value, place = best(on_device(x), axis=1, kernel=kernel)
        assert value.tolist() == x.max(1).tolist()
        assert place.tolist() == (x.argmax(1) + x.shape[1]).tolist()


def test_vector_bool_and_wider_accumulators():
    x = on_device(np.array([100, 100, -3], "i1"))
    ends = sp.ReductionKernel(
        *("T x", "T low, T high", "(int2)(-x, x)", "max(a, b)", "low = -a.x; high = a.y"),
        identity="INT_MIN",
        reduce_type="int2",
    )
    assert [end.tolist() for end in ends(x)] == [-3, 100]
    mean = sp.ReductionKernel("T x", "T y", "x", "a + b", "y = a / 3", 0, reduce_type=np.int64)
    assert mean(x).tolist() == 65
    assert sp.ReductionKernel("T x", "bool y", "x * 256", "a & b", "y = a", True)(x).tolist()


def test_a_written_sum_is_as_accurate_as_the_built_in_one():
    tenths = dpnp.full((1 << 21, 2), 0.1, dtype="f4")
    exact = float(np.float32(0.1)) * (1 << 21)
    np.testing.assert_allclose(total(tenths, axis=0).asnumpy(), exact, rtol=3e-7)
    assert "#define COMPENSATED" in sp.explain(total, tenths).source
    assert total(on_device(np.ones((6000, 4), "f2")), axis=0).tolist() == [6000] * 4


def test_the_extreme_of_a_complement():
    """Intel's CPU compiler gets this pattern wrong with AVX-512, unless it is hidden."""
    x = np.random.default_rng(0).integers(0, 100, (4, 256), "u4")
    result = sp.ReductionKernel("T x", "T y", "~x", "max")(dpnp.asarray(x)[:, ::2], axis=0)
    assert result.asnumpy().tolist() == (~x[:, ::2]).max(0).tolist()


def test_complex_sums_and_norms():
    z = np.array([1 + 2j, 3 - 1j, -2j], "c8")
    assert total(on_device(z)).tolist() == z.sum()
    norm = sp.ReductionKernel("T z", "float32 y", "z", "sum_square")
    assert norm(on_device(z)).tolist() == 19


def test_empty_input_gives_the_identity():
    lowest = sp.ReductionKernel("T x", "T y", "x", "min(a, b)", "y = a", float("inf"))
    assert lowest(dpnp.empty((2, 0), dtype="f4"), axis=1).tolist() == [np.inf] * 2
    assert lowest(dpnp.empty((0, 2), dtype="f4"), axis=1).shape == (0,)
    with pytest.raises(ValueError, match="max of nothing"):
        sp.ReductionKernel("T x", "T y", "x", "max")(dpnp.empty(0, dtype="f4"))


def test_out_may_be_strided_and_overlap_an_input():
    x = dpnp.arange(6, dtype="f4").reshape(2, 3)
    out = x[::-1, 0]
    assert pickle.loads(pickle.dumps(total))(x, axis=-1, out=out) is out
    assert out.tolist() == [3, 12]
    assert total(x, out, axis=1).tolist() == [15, 12]


@pytest.mark.always
def test_an_out_that_is_left_alone_keeps_its_values():
    large = sp.ReductionKernel("T x", "T y", "x", "max", "if (a > 1) y = a")
    x, old = np.random.default_rng().random((4, 5), "f4"), RANDOM[0, :4]
    x[::2] += 1
    result = large(on_device(x), on_device(old), axis=1)
    np.testing.assert_array_equal(result.asnumpy(), np.where(x.max(1) > 1, x.max(1), old))


@pytest.mark.parametrize("is_gpu", [False, True])
@pytest.mark.parametrize("axis", [(2,), (0, 1), None])
def test_kernels_and_memory_do_not_grow_with_the_broadcast_shape(is_gpu, axis):
    caps, f4 = DeviceCaps(is_gpu, 1024, 65536, 64), np.dtype("f4")
    for n in (100, 100_000):
        p, q = View.contiguous(0, f4, (n, 1, 32)), View.contiguous(0, f4, (1, n, 32))
        jobs = {
            calls.distances(p, q, axis=axis).planner(AbsentDevice(caps)).job(): 2,
            calls.saxpy(p, q).planner(AbsentDevice(caps)).job(): 1,
        }
        for job, most_kernels in jobs.items():
            for kernel in candidates_for(job.work, caps).able:
                plan = Selection(job, caps, kernel).plan
                # A GPU runs so long a kernel in pieces, and each work-item leaves a partial result.
                kernels = {each.program for each in plan.launches} if is_gpu else plan.launches
                allowed = (p.nbytes + q.nbytes) // (1 if is_gpu else 8)
                assert len(kernels) == 1 + len(plan.scratch_bytes) <= most_kernels
                assert sum(plan.scratch_bytes) <= max(1 << 20, allowed)
