"""What becomes one kernel, what is allocated, and how much is built."""

import dpnp
import numpy as np
import pytest
from recorder import recorded
from support.fusing import explained, floats, noting, same_as_plain
from support.intel_gpus import INTEL_GPUS

import syclprims as sp
from syclprims._compiler.partition import partition
from syclprims._dispatch.plan_cache import CALL_WEIGHT, plans
from syclprims._ir import loops
from syclprims._ir.problems import Role

pytestmark = pytest.mark.usefixtures("compiled")


def _softmax(x):
    e = dpnp.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def _stencil(u, v):
    u[1:-1, 1:-1] += 0.1 * (v[2:, 1:-1] - v[:-2, 1:-1] + v[1:-1, 2:])


def _red_black(u, v):
    u[1:-1:2] = 0.5 * (u[:-2:2] + u[2::2])


def _padded(u, v):
    out = dpnp.zeros_like(u)
    out[1:-1, 1:-1] = u[2:, 1:-1] - u[1:-1, :-2]
    return out + v


def _updates(u, v):
    u *= 2
    v += u
    u -= v


ONE_KERNEL = {
    "outputs that share work": lambda u, v: (dpnp.tanh(u) + v, dpnp.tanh(u) * 2),
    "a slice of an expression": lambda u, v: (u * v)[1:].T + 1,
    "a reshaped broadcast": lambda u, v: (u[:, :1] * v[0]).ravel() + u.ravel(),
    "a tile": lambda u, v: dpnp.tile(u[:10, :25], (4, 2)) * v,
    "rolls": lambda u, v: dpnp.roll(u, 1, 0) + dpnp.roll(u, -1, 1) - v,
    "a gather in a sum": lambda u, v: (u[dpnp.arange(40)[::-1]] * v).sum(1),
    "several reductions": lambda u, v: (dpnp.sqrt((u * u).sum(1)), u.max(1), (u * v).mean(1)),
    "a map and its reduction": lambda u, v: (w := dpnp.exp(u), w.sum(1)),
    "a softmax": lambda u, v: _softmax(u + v),
    "a norm": lambda u, v: (u - u.mean(1, keepdims=True)) / u.std(1, keepdims=True) * v[0],
    "our own operations": lambda u, v: sp.softmax(sp.tile(u[0], (40, 1)) * v) * 2,
    "a stencil": _stencil,
    "a stencil on alternate rows": _red_black,
    "a padded stencil": _padded,
    "updates in place": _updates,
}


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_it_is_one_kernel(name):
    same_as_plain(ONE_KERNEL[name], floats(40, 50), floats(40, 50, seed=1), launches=1)


@pytest.mark.always
@pytest.mark.parametrize("columns", [600, 601])
@pytest.mark.parametrize("name", ["rolls", "a padded stencil"])
def test_long_rows_have_an_interior_and_edges(name, columns):
    same_as_plain(ONE_KERNEL[name], floats(9, columns), floats(9, columns, seed=1), launches=1)


def _distances(x, y):
    return ((x[:, None] - y) ** 2).sum(axis=-1)


def _uneven_columns(x, y):
    return (x[:, :1] * y[:, 0] + y[:, 1]) * y[:, 5]


@pytest.mark.parametrize(("function", "copies"), [(_distances, 1), (_uneven_columns, 3)])
def test_evenly_spaced_columns_are_packed_by_one_copy(function, copies):
    same_as_plain(function, floats(600, 7), floats(1001, 7), launches=copies + 1)


def _reversed(x):
    x *= 2
    x += x[::-1]


def _transposed(x):
    x[...] = x.T * 1


def _shifted(x):
    old = x * 3
    x[1:] = x[:-1]
    return old + x


@pytest.mark.parametrize("side", [5, 700])
@pytest.mark.parametrize("program", [_reversed, _transposed, _shifted])
def test_a_right_side_is_read_before_the_write(program, side):
    host = floats(side, side)
    x = dpnp.asarray(host)
    got, wanted = sp.fuse(program, strict=True)(x), program(host)
    np.testing.assert_array_equal(x.asnumpy(), host)
    assert wanted is None or np.array_equal(got.asnumpy(), wanted)


@pytest.mark.parametrize("features", [3, 24])
def test_pairwise_distances_never_allocate_the_broadcast_shape(features):
    @sp.fuse
    def nearest(x, y):
        difference = x[:, None] - y
        squares = difference * difference
        distances = dpnp.sqrt(squares.sum(axis=-1))
        lowest = float(distances.min())  # a launch, while both broadcast arrays are still held
        x += 1
        return distances, lowest

    x, y = floats(300, features), floats(200, features)
    with noting("allocate") as sizes:
        distances, lowest = nearest(dpnp.asarray(x), dpnp.asarray(y))
    wanted = np.linalg.norm(x[:, None] - y, axis=-1)
    assert max(sizes) == wanted.nbytes
    np.testing.assert_allclose(distances.asnumpy(), wanted, 1e-5)
    assert lowest == pytest.approx(wanted.min())


@pytest.mark.slow
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", ["f4", "f2", "i4", "u8"])
def test_extremes_and_their_places_share_a_kernel(dtype, axis):
    x = floats(301, 67)
    if dtype[0] == "f":
        x[::7, ::5], x[1], x[:, 1], x[2, ::2] = np.nan, -np.inf, np.inf, -0.0
    x = x.astype(dtype) if dtype[0] == "f" else (x * 2).astype("i8").astype(dtype)

    def extremes(x):
        return x.max(axis), x.argmax(axis), x.argmin(axis)

    fused = sp.fuse(extremes, strict=True)
    for got, wanted in zip(fused(dpnp.asarray(x)), extremes(x), strict=True):
        np.testing.assert_array_equal(got.asnumpy(), wanted)
    entries = [entry for entry, *_ in explained(extremes, x).launches]
    assert len(entries) <= len(explained(lambda x: x.argmax(axis), x).launches) + (dtype == "f2")


def _picked_loss(x, labels):
    shifted = x - x.max(axis=1, keepdims=True)
    log_p = shifted - dpnp.log(dpnp.exp(shifted).sum(axis=1, keepdims=True))
    return dpnp.take_along_axis(log_p, labels, 1), dpnp.exp(log_p)


def test_on_a_gpu_a_few_picks_from_a_softmax_store_only_its_statistics():
    x, labels = floats(300, 201), np.arange(300).reshape(-1, 1) % 201
    same_as_plain(_picked_loss, x, labels)
    recording = recorded(_picked_loss, [dpnp.asarray(x), dpnp.asarray(labels)])
    (run,) = recording.runs
    rows, picks = partition(run.batch, INTEL_GPUS["bmg"]).kernels
    stored = [loops.footprint(rows.axes, k) for k in rows.having(Role.OUTPUT)]
    assert (stored, picks.total_steps) == ([x.size, len(x), len(x)], len(x))


def test_a_deferred_array_keeps_the_values_of_its_time():
    def program(x):
        table = x[:, None] * x
        x += float(table.sum() > 0) + 1
        x.sort(kind="radixsort")
        return table

    same_as_plain(program, floats(300), strict=False)


def test_costly_work_under_a_broadcast_is_done_once():
    launches = explained(lambda x, y: dpnp.tanh(x)[:, None] * y, floats(99), floats(999)).launches
    assert len(launches) == 2


def test_new_scalars_build_and_plan_nothing():
    scaled, x = sp.fuse(lambda x, k: x * k + 1), dpnp.ones(8, dtype="f4")
    for k in range(3):  # by then it is known to vary
        scaled(x, k / 2)
    count = len(plans)
    with noting("build") as programs:
        for k in range(6000):
            result = scaled(x, k / 7)
    assert (programs, len(plans)) == ([], count)
    assert float(result[0]) == pytest.approx(5999 / 7 + 1)


def test_new_lengths_build_few_programs_and_are_planned_once():
    norm, x = sp.fuse(lambda x: dpnp.sqrt((x * x).sum())), dpnp.ones(1000, dtype="f4")
    plans.clear()
    with noting("build") as programs:
        for length in range(1, 1001):
            norm(x[:length]), sp.sum(x[:length])
    assert len(set(programs)) <= 12
    with noting("build") as programs:
        results = [(norm(x[:length]), sp.sum(x[:length])) for length in range(1, 1001)]
    assert programs == []
    assert [*map(float, results[-1])] == pytest.approx([1000**0.5, 1000])


def test_a_long_loop_repeats_a_few_kernels():
    def decay(x, turns):
        for turn in range(turns):
            x = x * 0.5 + abs(x) / (turn + 4)
        return x

    with noting("build") as programs:
        result = sp.fuse(decay)(dpnp.asarray(floats(9) * 1e30), 100)
        few = len(set(programs))
        sp.fuse(decay)(result, 1500)
    np.testing.assert_allclose(result.asnumpy(), decay(floats(9) * 1e30, 100), 1e-4)
    assert len(set(programs)) <= few + 5 <= 12
    assert max(program.source.count("const float v") for program in programs) < 250


def test_many_arrays_are_cut_to_fit_a_kernels_arguments():
    arrays = [floats(20, seed=seed) for seed in range(70)]
    total = sp.fuse(sum, strict=True)([dpnp.asarray(each) for each in arrays])
    np.testing.assert_allclose(total.asnumpy(), sum(arrays), 1e-5, 1e-5)


def test_calls_and_batches_share_a_cache_that_keeps_what_was_used_last(monkeypatch):
    plans.clear()
    monkeypatch.setattr(plans, "_capacity", 16 * CALL_WEIGHT)
    x, doubled = dpnp.ones(64, dtype="f4"), sp.fuse(lambda x: x * 2)
    sp.sum(x), sp.max(x), doubled(x)
    for length in range(2, 20):
        sp.sum(x[:length]), doubled(x[:length])
        with noting("build") as planned:
            sp.sum(x), doubled(x)
        assert not planned
    with noting("build") as planned:
        sp.max(x)
    assert planned
