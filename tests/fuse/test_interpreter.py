"""Small statements run from a table, with no plan, build or launch of their own."""

import collections
import ctypes
import gc
import random
import sys

import dpnp
import numpy as np
import pytest
from support.fusing import explained, floats, interpreting, noting, same_as_plain
from support.outcomes import DTYPES, draw
from support.views import QUEUE

import syclprims as sp
from syclprims._dispatch.plan_cache import plans
from syclprims._ir.ufuncs import FUNCTIONS
from syclprims._runtime.sycl.backend import open_queue
from syclprims._tracing import layouts

LIMIT = open_queue().caps.interpreted_steps


def kernels_of(function, *values):
    return [
        name.removesuffix("_cpu").removesuffix("_gpu")
        for name, *_ in explained(function, *values).launches
    ]


def cholesky(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] -= a[i, :j] @ a[j, :j]
            a[i, j] /= a[j, j]
        a[i, i] = (a[i, i] - a[i, :i] @ a[i, :i]) ** 0.5


@pytest.mark.always
def test_a_loop_over_elements_is_a_few_launches_and_no_plan():
    root = floats(40, 40)
    matrix = root @ root.T + 40 * np.eye(40, dtype="f4")
    plans.clear()
    with noting("submit") as launched:
        sp.fuse(cholesky, strict=True)(a := dpnp.asarray(matrix))
    np.testing.assert_allclose(np.tril(a.asnumpy()), np.linalg.cholesky(matrix), 1e-4, 1e-5)
    assert (len(launched), len(plans)) == (2, 2)  # the interpreter, and the digest of the call


@pytest.mark.always
@pytest.mark.skipif("test double" not in QUEUE.sycl_device.name, reason="only it tells")
def test_the_interpreter_may_reach_every_kind_of_memory():
    sp.fuse(cholesky)(dpnp.asarray(np.eye(3, dtype="f4")))
    flags = ctypes.c_uint32.in_dll(ctypes.CDLL("libze_loader.so.1"), "ze_double_indirect_access")
    assert flags.value == 0b111


def test_the_paths_meet_at_one_size():
    assert kernels_of(lambda x: x * 2 + 1, floats(LIMIT)) == ["interpret"]
    assert "interpret" not in kernels_of(lambda x: x * 2 + 1, floats(LIMIT + 1))


def _edges(u):
    u[1:-1, 1:-1] *= 0.5
    u[0], u[-1] = u[1], 0
    u[:, 0], u[:, -1] = u[:, 1], 1


@pytest.mark.always
def test_small_statements_beside_large_ones_share_a_launch():
    same_as_plain(_edges, floats(300, 300), launches=2)
    assert kernels_of(_edges, floats(300, 300))[1] == "interpret"


def test_a_small_epilogue_stays_in_its_kernel():
    assert "interpret" not in kernels_of(lambda x: dpnp.sqrt(x.sum(1) / 3), abs(floats(99, 999)))


@pytest.mark.parametrize("name", ["add", "divide", "sqrt", "remainder", "maximum", "exp", "rint"])
def test_each_step_is_rounded_as_a_kernel_rounds_it(name):
    function = getattr(dpnp, name)

    def program(x, y):
        product = x * y + y
        return function(*(abs(product), y)[: function.nin]) * x - y

    arrays = dpnp.asarray(floats(1024)), dpnp.asarray(floats(1024, seed=1))
    interpreted = sp.fuse(program)(*arrays).asnumpy()
    with interpreting(0):
        np.testing.assert_array_equal(interpreted, sp.fuse(program)(*arrays).asnumpy())


def test_functions_in_any_order_need_one_kernel():
    names = [name for name, each in FUNCTIONS.items() if "{b}" not in each.forms.get("f", "{b}")]
    functions = [getattr(dpnp, name) for name in names if hasattr(dpnp, name)]
    functions = [each for each in functions if each(dpnp.ones(1, dtype="f4")).dtype == "f4"]
    chain = sp.fuse(lambda x, order: [x := function(x) for function in order][-1], strict=True)
    chain(x := dpnp.asarray(floats(9)), functions)
    with noting("build") as programs:
        for seed in range(30):
            chain(x, random.Random(seed).sample(functions, 20))
    assert not programs


@pytest.mark.slow
@pytest.mark.always
@pytest.mark.parametrize("shape", [(1,), (513,), (7, 47), (3, 48), (30, 2), (2, 3, 4, 5), (2, 700)])
def test_operands_of_every_width_and_stride(shape):
    def program(x, y):
        flipped = dpnp.flip(x)
        y[..., ::2] = dpnp.where(x == flipped, x[..., :1], flipped)[..., ::-2]
        y.transpose()[...] = x.transpose()
        x[...] = flipped
        return x + x[..., -1:], dpnp.arange(shape[-1]) == y

    for dtype in DTYPES:
        numbers = np.random.default_rng(0)
        same_as_plain(program, draw(numbers, shape, dtype), draw(numbers, shape, dtype))


@pytest.mark.parametrize("count", [1, 2, 3, 7, 100, 1023, LIMIT])
def test_a_sum_is_pairwise(count):
    tenths = np.full(count, 0.1, "f4")
    total = float(sp.fuse(dpnp.sum)(dpnp.asarray(tenths)))
    assert total == pytest.approx(tenths.sum(dtype="f8"), rel=3e-7)


def test_lookups_and_reductions_along_each_axis():
    def program(x, i):
        return x[i], x[i, i[::-1]], dpnp.take(x, i, axis=1, mode="clip"), x.max(0), x.prod((0, 2))

    same_as_plain(program, floats(4, 5, 3), np.array([3, -1, 0, 9, -9]), launches=1)


def test_reading_an_element_is_one_launch_and_an_index_is_none():
    @sp.fuse
    def program(x, rows):
        with noting("submit") as launched:
            x *= 2
            for i in range(3):
                x[rows[i]] += 1
            counts = [len(launched)]
            return float(x[1]), [*counts, len(launched)]

    x, rows = dpnp.ones(4, dtype="f4"), dpnp.asarray([1, 3, 1])
    value, counts = program(x, rows)
    assert value == 4
    assert counts == [0, 1] or not QUEUE.sycl_device.is_cpu


@pytest.mark.parametrize(
    "read", [bool, int, float, complex, dpnp.ndarray.item, [0, 1, 2].__getitem__]
)
def test_an_element_is_read_as_dpnp_reads_it(read):
    for dtype in DTYPES:
        x = dpnp.asarray([1, 0, 1]).astype(dtype)

        def outcome(x):
            try:
                return repr(read(x[::-1][0]))
            except (TypeError, IndexError) as error:
                return repr(error)

        assert sp.fuse(outcome)(x) == outcome(x)


@pytest.mark.always
@pytest.mark.parametrize("kept", [1, 5, 40])
def test_a_result_that_is_held_keeps_its_buffer(kept):
    def program(x):
        recent, views = [x], []
        for turn in range(300):
            recent = [*recent, recent[0] * 0.5 + turn][-kept:]
            views += [(recent[-1] + 1)[1:]] * (turn % 50 == 0)
        return [*recent, *views]

    with noting("allocate") as sizes:
        same_as_plain(program, floats(500))
    assert sum(sizes) < 1 << 20


def test_a_window_of_results_takes_about_twice_its_size():
    @sp.fuse
    def program(x):
        window = collections.deque([x], maxlen=50)
        for _ in range(3000):
            window.append(window[-1] * 0.5 + 1)

    x = dpnp.ones(LIMIT, dtype="f4")
    with noting("allocate_table") as sizes:
        program(x)
    assert 0 < max(sizes) < 2.5 * 50 * x.nbytes + (1 << 17)  # the calls are in the same block


@pytest.mark.parametrize("step", [2**50, 2**62, -(2**63)])
def test_a_slice_with_a_huge_step(step):
    def outcome(x):
        try:
            return (x + 1)[::step].tolist()
        except OverflowError as error:
            return repr(error)

    x = dpnp.ones((4, 5), dtype="f4")
    assert sp.fuse(outcome)(x) == outcome(x)


def _assigning(x, value):
    x[1:] = value
    x[0] += value


@pytest.mark.parametrize(
    ("dtype", "value"), [("i1", 300), ("u1", -1), ("f4", 1e300), ("f4", 10**20), ("i8", 2**63)]
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_known_step_still_checks_its_scalar(dtype, value):
    def outcome(function):
        x = dpnp.ones(3, dtype=dtype)
        try:
            function(x, [type(value)(1), value])
        except (OverflowError, ValueError) as error:
            return type(error), x.tolist()
        return x.tolist()

    def program(x, values):
        for each in values:
            _assigning(x, each)

    assert outcome(sp.fuse(program)) == outcome(program)


def test_an_old_array_that_is_changed_between_two_known_steps():
    def program(x):
        first, raw = x + x + x, x.get_array()
        x + x
        raw.shape = 2, 3
        second, view = x + x, x[0]
        x.flags.writable = False
        view += 1
        with pytest.raises(ValueError, match="read-only"):
            x[0] += 1
        return first, second

    same_as_plain(program, floats(6))


def test_flags_that_were_taken_before_a_known_step():
    def program(x):
        flags = x.flags
        x[0] = 1.0
        x[1] = 2.0
        flags.writable = False
        with pytest.raises(ValueError, match="read-only"):
            x[2] = 3.0

    same_as_plain(program, floats(6))


@pytest.mark.slow
def test_memory_is_flat_however_many_calls_and_sizes(monkeypatch):
    @sp.fuse
    def program(x, first, counts):
        for n in range(first, first + 4000):
            x[n % 7] += (x[: n % 1900 + 1] * 0)[n // 1900 :].sum()
            if n % 2000 == 0:
                gc.collect()
                counts.append(sys.getallocatedblocks())

    monkeypatch.setattr(layouts, "_MOST_ENTRIES", 500)
    x, counts = dpnp.ones(2000, dtype="f4"), []
    for first in range(0, 20_000, 4000):
        program(x, first, counts)
    assert max(counts[5:]) - max(counts[:5]) < 10_000
