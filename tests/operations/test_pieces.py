"""With a tiny limit on a GPU's launches, small calls take the paths of those that last minutes."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from unittest import mock

import dpnp
import numpy as np
import pytest
from gpu_checks import calls
from programs import PROGRAMS
from support import oracles
from support.fusing import noting
from support.knobs import replanned
from support.views import QUEUE, put

import syclprims as sp
from syclprims._ir import compaction
from syclprims._runtime.sycl.backend import queue_for
from syclprims._variants import VARIANTS, work_limits
from syclprims._variants.scan import splits as scan_splits
from syclprims._variants.sort import passes

ON_GPUS = {variant.name for variant in VARIANTS if variant.device != "cpu"}
always = pytest.mark.always


@pytest.fixture(autouse=True)
def small_gpu(compiled):
    """Any device is planned for as a GPU whose launch may cost 130,000 instructions."""
    queue = queue_for(QUEUE)
    caps = replace(queue.caps, is_gpu=True, compute_units=1, items_per_unit=128, max_group_size=64)
    with replanned(
        mock.patch.object(queue, "caps", caps),
        mock.patch.object(work_limits, "_RESIDENT_ITEM_COST", 1 << 10),
        mock.patch.object(scan_splits, "MOST_SPLITS", 4),
        mock.patch.object(compaction, "_MOST_GPU_PART_STEPS", 1 << 12),
        mock.patch.object(passes, "LEAST_PART_ENTRIES", 64),
    ):
        yield


@pytest.fixture
def random(request):
    return np.random.default_rng(list(request.node.name.encode()))


def floats(random, *shape):
    return random.uniform(0.5, 2, shape).astype("f4")


def in_pieces(function):
    """What `function` returns. It must launch one program several times in a row."""
    with noting("submit") as kernels:
        result = function()
    assert any(first is second for first, second in pairwise(kernels))
    return result


def transpose(random):
    x = floats(random, 67, 9, 35)
    return calls.permute(x), x.T


def tile(random):
    x = floats(random, 3001, 5)
    return calls.tile(x, (2, 3)), np.tile(x, (2, 3))


def gather(random):
    x, indices = floats(random, 70, 131), random.integers(0, 131, 299)
    return calls.gather(x, indices, 1), x[:, indices]


def whole_sum(random):
    x = floats(random, 200_003)
    return calls.reduce(np.broadcast_to(x, (3, x.size)), "sum"), 3 * x.sum(dtype="f8")


def short_rows(random):
    x = floats(random, 20_003, 3)
    return calls.reduce(x, "sum", 1), x.sum(1, dtype="f8")


def row_argmax(random):
    x = floats(random, 5, 9001)
    x[:, [8000, 4000, 8999]] = 2.5
    return calls.reduce(x, "argmax", 1), np.full(5, 4000)


def column_var(random):
    x = floats(random, 2051, 37)
    return calls.reduce(x, "var", 0), x.var(0, dtype="f8")


def bags(random):
    x, indices = floats(random, 13, 44), random.integers(0, 13, (7, 999))
    return calls.bag(x, indices), x[indices].sum(1, dtype="f8")


def ragged_bags(random):
    x, indices = floats(random, 13, 300), random.integers(0, 13, 3000)
    starts = np.array([0, 0, 3, 70, 71, 2900, 2950, 3000])
    parts = [bag.sum(0, dtype="f8") for bag in np.split(x[indices], starts[1:])]
    return calls.bag(x, indices, starts), np.array(parts)


def scatter_sum(random):
    x, updates = floats(random, 300, 2), floats(random, 9000, 2)
    indices = np.where(random.random(9000) < 0.7, 5, random.integers(0, 300, 9000))
    wanted = oracles.scatter(x, indices, updates, "sum")
    return calls.scatter(x, indices, updates, reduce="sum"), wanted


def scatter_last(random):
    x, indices, updates = floats(random, 9, 2000), random.integers(0, 9, 9), floats(random, 9, 2000)
    return calls.scatter(x, indices, updates), oracles.scatter(x, indices, updates)


def softmax(random):
    x = floats(random, 301, 70)
    return calls.softmax(x), oracles.softmax(x, -1)


def long_softmax(random):
    x = floats(random, 2, 20_001)
    return calls.softmax(x), oracles.softmax(x, -1)


def scan(random):
    x = floats(random, 2, 30_001)
    return calls.cumsum(x, 1), x.cumsum(1, dtype="f8")


def column_scan(random):
    x = floats(random, 1001, 36).T
    return calls.cumsum(x, 1), x.cumsum(1, dtype="f8")


def top_k(random):
    x = floats(random, 7, 4200)
    return calls.top_k(x, 11), -np.sort(-x)[:, :11]


def short_sorts(random):
    x = floats(random, 701, 19)
    return calls.sort(x), np.sort(x)


def long_argsort(random):
    x = floats(random, 2, 9001).round(2)
    return calls.argsort(x), np.argsort(x, kind="stable")


def quantiles(random):
    x = floats(random, 3, 20_001)
    return calls.quantile(x, 0.3, 1), np.quantile(x, 0.3, 1)


def mask_counts(random):
    mask = random.random((301, 499)) < 0.3
    return calls.counts(mask.T), mask.sum()


def numbered(random):
    x = floats(random, 35, 670).T
    return calls.numbered_halves(x), x + np.arange(x.size).reshape(x.shape)


def distances(random):
    p, q = floats(random, 5, 1, 2001), floats(random, 1, 3, 2001)
    return calls.distances(p, q, axis=-1), abs(p - q).sum(-1, dtype="f8")


KEY = (whole_sum, ragged_bags, scan)
CASES = [
    *KEY,
    *(transpose, tile, gather, short_rows, row_argmax, column_var, bags, scatter_sum, scatter_last),
    *(softmax, long_softmax, column_scan, top_k, numbered, distances),
    *(short_sorts, long_argsort, quantiles, mask_counts),
]


def upload(values):
    """It keeps a broadcast or a transpose."""
    if 0 in values.strides:
        return dpnp.broadcast_to(put(values[0]), values.shape)
    return put(values) if values.flags.c_contiguous else put(values.T).T


def kernels_for(case, random):
    operation, args, kwargs = case(random)[0].placed(upload)
    return ON_GPUS.intersection(sp.explain(operation, *args, **kwargs).candidates)


@pytest.mark.slow
@pytest.mark.parametrize("case", [pytest.param(x, marks=[always] * (x in KEY)) for x in CASES])
def test_each_kernel_is_right_in_pieces_and_gives_the_same_bits_again(case, random):
    def values(call, kernel):
        result = call.operation(*call.args, **call.kwargs, kernel=kernel)
        return (result[0] if isinstance(result, tuple) else result).asnumpy()

    for kernel in sorted(kernels_for(case, random)):
        call, wanted = case(random)  # new data, as the pool's block has the last kernel's answer
        run = partial(values, call.placed(upload), kernel)
        got = in_pieces(run)
        total = got.sum() if case is mask_counts else got  # it gives a count for each part
        np.testing.assert_allclose(total, wanted, rtol=2e-6, err_msg=kernel)
        np.testing.assert_array_equal(run(), got, err_msg=kernel)


def test_no_kernel_is_left_out(random):
    assert {kernel for case in CASES for kernel in kernels_for(case, random)} == ON_GPUS


def test_partials_that_are_too_many_for_a_group_are_split_in_turn(random):
    x = put(floats(random, 600_000))
    stages = sp.explain(sp.argmax, x, kernel="reduce_general").launches
    assert len({gws for entry, gws, _ in stages if entry == "reduce_rows_gpu"}) > 1
    assert int(sp.argmax(x, kernel="reduce_general")) == x.asnumpy().argmax()


@always
def test_a_map_in_place_changes_each_element_once(random):
    values = floats(random, 50_001)
    x, double = (
        put(values),
        sp.ElementwiseKernel("T x", "T y", "const T &in_cpp = x; y = 2 * in_cpp"),
    )
    in_pieces(lambda: double(x, out=x))
    np.testing.assert_array_equal(x.asnumpy(), 2 * values)


def test_an_epilogue_that_reads_its_output_runs_once(random):
    values, before = floats(random, 9, 5000), floats(random, 9)
    adding, out = sp.ReductionKernel("T x", "T y", "x", "a + b", "y += a", "0"), put(before)
    in_pieces(lambda: adding(put(values), axis=1, out=out))
    np.testing.assert_allclose(out.asnumpy(), before + values.sum(1, dtype="f8"), rtol=1e-6)


def test_a_bad_index_in_the_last_piece_is_found_and_spares_out(random):
    x, before = put(floats(random, 99)), floats(random, 50_000)
    indices, out = put(np.append(random.integers(0, 99, 49_999), 99)), put(before)
    for given in (None, out):
        with noting("submit") as kernels, pytest.raises(IndexError):
            sp.gather(x, indices, out=given)
        assert len(kernels) > 2
    np.testing.assert_array_equal(out.asnumpy(), before)


def kept_and_summed(np, x, y):
    product = np.exp(x) * y + np.arange(x.shape[1], dtype="f4")
    return product, product.sum(axis=1), np.argmin(product * x)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        pytest.param(PROGRAMS["n_body"].function, [(700, 3), (700, 3), (700,)], marks=always),
        (PROGRAMS["gray_scott"].function, [(9, 601)] * 2),
        (PROGRAMS["layer_norm_gelu"].function, [(90, 70)] * 2 + [(70,)] * 2),
        (kept_and_summed, [(3, 7001)] * 2),
    ],
    ids=["n-body", "stencil", "rows", "stores at each step"],
)
def test_fused_programs(function, shapes, random):
    inputs = [floats(random, *shape) for shape in shapes]
    arrays, fused = [*map(put, inputs)], sp.fuse(function, strict=True)
    got = in_pieces(lambda: fused(dpnp, *arrays))
    wanted = function(np, *(x.astype("f8") for x in inputs))
    pairs = zip(got, wanted, strict=True) if isinstance(got, tuple) else [(got, wanted)]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours.asnumpy(), theirs, rtol=1e-5, atol=1e-5)
