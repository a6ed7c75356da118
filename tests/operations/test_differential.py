"""Seeded random calls of a size at which work is split, on every kernel, against NumPy.

A failure names its seed. support/effort.py says how to run more seeds, or other ones.
"""

import math
import random

import pytest
from support.axis_cases import Cumsum, Rowwise, TopK
from support.cases import Array, Bags, Contract, Move
from support.effort import EFFORT, SEED
from support.knobs import VARIANT_NAMED
from support.scatter_cases import Scatter, SegmentReduce
from support.views import CONTIGUOUS, DTYPES, View

from syclprims._ir.reducers import MODES, ORDERED_MODES

pytestmark = pytest.mark.slow


def seeds(count):
    first = SEED * 100_000
    return pytest.mark.parametrize("seed", range(first, first + count * EFFORT))


def draw_shape(rng, rank, size):
    """About `size` elements, shared unevenly. Some extents are multiples of a pack."""
    shares = [rng.random() ** 2 + 0.02 for _ in range(rank)]
    extents = [max(2, round(size ** (share / sum(shares)))) for share in shares]
    return tuple(n - n % 16 if n > 16 and rng.random() < 0.5 else n for n in extents)


def draw_view(rng, rank):
    order = rng.sample(range(rank), rank) if rng.random() < 0.6 else ()
    steps = rng.choices((1, 1, 1, -1, 2), k=rank) if rng.random() < 0.3 else ()
    return View(tuple(order), tuple(steps), rng.choice((0, 0, 3)), rng.choice((0, 0, 1)))


def draw_array(rng, dtypes=DTYPES, ranks=(1, 2, 2, 3, 3, 4), most=2_500_000):
    rank = rng.choice(ranks)
    shape = draw_shape(rng, rank, rng.uniform(most / 8, most))
    return Array(shape, rng.choice(dtypes), draw_view(rng, rank))


def draw_axes(rng, rank, least=1):
    return tuple(rng.sample(range(rank), rng.randint(least, rank)))


def real_for(mode):
    return [dtype for dtype in DTYPES if dtype[0] != "c" or mode not in ORDERED_MODES]


def check_every_kernel(rng, case):
    trial = case.trial()
    for kernel in trial.explain().candidates:
        knobs = {name: rng.choice(values) for name, values in VARIANT_NAMED[kernel].knobs.items()}
        print(case, kernel, knobs)
        trial.check(kernel, knobs if rng.random() < 0.5 else None)


@seeds(5)
def test_contractions(seed):
    rng = random.Random(f"contract {seed}")
    mode = rng.choice(MODES)
    x = draw_array(rng, real_for(mode))
    check_every_kernel(rng, Contract(x, mode, draw_axes(rng, len(x.shape)), seed=seed))


@seeds(3)
def test_positions_among_many_ties(seed):
    rng = random.Random(f"ties {seed}")
    mode = rng.choice(("argmax", "argmin"))
    x = draw_array(rng, real_for(mode), ranks=(2, 3, 3, 4))
    axes = draw_axes(rng, len(x.shape), least=2)
    check_every_kernel(rng, Contract(x, mode, axes, seed=seed, levels=rng.choice((3, 100))))


@seeds(2)
def test_copies(seed):
    rng = random.Random(f"copy {seed}")
    x = draw_array(rng, most=600_000)
    rank = len(x.shape)
    name, options = rng.choice(
        [
            ("permute", {"axes": rng.sample(range(rank), rank)}),
            ("tile", {"reps": rng.choices((1, 1, 2, 3), k=rank)}),
            ("broadcast", {"shape": (rng.randint(2, 7), *x.shape), "axes": None}),
        ]
    )
    check_every_kernel(rng, Move(name, x, options, out=rng.choice((None, CONTIGUOUS)), seed=seed))


@seeds(2)
def test_gathers(seed):
    rng = random.Random(f"gather {seed}")
    x = draw_array(rng)
    axis = rng.randrange(len(x.shape))
    picks = (math.ceil(x.shape[axis] * rng.uniform(0.2, 1.5)),)
    name = rng.choice(("gather", "gather", "gather_elements"))
    if name == "gather_elements":
        picks = (*x.shape[:axis], *picks, *x.shape[axis + 1 :])
    indices = Array(picks, rng.choice(("i8", "i4", "u2")), draw_view(rng, len(picks)))
    options = {"axis": axis, "mode": rng.choice(("raise", "fill", "wrap", "clip"))}
    check_every_kernel(rng, Move(name, x, options, indices, seed=seed))


@seeds(2)
def test_bags(seed):
    rng = random.Random(f"bag {seed}")
    reduce, ragged = rng.choice(("sum", "mean", "max")), rng.random() < 0.5
    columns, bags, size = draw_shape(rng, 3, rng.uniform(3e5, 2e6))
    x = Array((rng.randint(1, 300), columns), rng.choice(real_for(reduce)), draw_view(rng, 2))
    bags, size = min(bags, 3000), min(size, 20_000)  # the oracle loops over them
    picks = (bags * size,) if ragged else (bags, size)
    case = Bags(
        x,
        Array(picks, rng.choice(("i8", "i4")), draw_view(rng, len(picks))),
        Array((bags,), "i8", draw_view(rng, 1)) if ragged else None,
        rng.choice((None, Array(picks, x.dtype))),
        reduce,
        rng.choice(("raise", "fill", "wrap", "clip")),
        seed=seed,
    )
    check_every_kernel(rng, case)


@seeds(2)
def test_scatters(seed):
    rng = random.Random(f"scatter {seed}")
    reduce = rng.choice((None, "sum", "sum", "mean", "max"))
    dtypes = [dtype for dtype in real_for(reduce) if reduce != "mean" or dtype[0] in "fc"]
    updates = draw_array(rng, dtypes, most=1_000_000)
    shape, rank = updates.shape, len(updates.shape)
    name = rng.choice(("scatter", "scatter", "scatter_elements", "segment_reduce"))
    axis = 0 if name == "segment_reduce" else rng.randrange(rank)
    rows = math.ceil(shape[axis] * 2 ** rng.uniform(-10, 2))
    picks = shape if name == "scatter_elements" else (shape[axis],)
    indices = Array(picks, rng.choice(("i8", "i4")), draw_view(rng, len(picks)))
    mode, hot = rng.choice(("raise", "drop", "wrap", "clip")), rng.choice((0, 0, 0.3, 1))
    grouped = name != "scatter_elements" and rng.random() < 0.4
    if name == "segment_reduce":
        how = reduce or "sum", mode, None, "ids" if grouped else None
        case = SegmentReduce(updates, indices, rows, *how, hot, seed)
    else:
        x = Array((*shape[:axis], rows, *shape[axis + 1 :]), updates.dtype, draw_view(rng, rank))
        options = {"axis": axis, "reduce": reduce, "include_self": rng.random() < 0.7, "mode": mode}
        how = None, rng.random() < 0.4, grouped
        case = Scatter(name, x, indices, updates, options, *how, hot, seed)
    check_every_kernel(rng, case)


@seeds(3)
def test_along_an_axis(seed):
    rng = random.Random(f"along {seed}")
    x = draw_array(rng, real_for("max"), most=1_000_000)
    axis, name = rng.randrange(len(x.shape)), rng.choice(("softmax", "layer_norm"))
    k = min(x.shape[axis], round(2 ** rng.uniform(0, 9)))
    cases = (
        Rowwise(name, x, axis, seed=seed),
        Cumsum(x, axis, seed=seed),
        TopK(x, k, axis, rng.random() < 0.5, seed=seed, levels=rng.choice((None, 50))),
    )
    check_every_kernel(rng, cases[seed % len(cases)])
