"""Calls chosen to reach each path inside the kernels, run on the kernels that can serve."""

import pytest
from support.axis_cases import Cumsum, Quantile, Rowwise, Sort, TopK
from support.cases import Array, Bags, Contract, Move, MultiplyAdd
from support.effort import EFFORT
from support.knobs import VARIANT_NAMED
from support.scatter_cases import Scatter, SegmentReduce
from support.views import CONTIGUOUS, QUEUE, View

ODD_START = View(offset=1)


def permute(shape, dtype, axes, out=CONTIGUOUS):
    return Move("permute", Array(shape, dtype), {"axes": axes}, out=out)


def tile(shape, dtype, reps, out=CONTIGUOUS):
    return Move("tile", Array(shape, dtype), {"reps": reps}, out=out)


def gather(shape, dtype, count, axis, mode, out=CONTIGUOUS):
    options = {"axis": axis, "mode": mode} | ({"fill_value": 3} if mode == "fill" else {})
    return Move("gather", Array(shape, dtype), options, Array((count,), "i8"), out)


def contract(shape, dtype, mode, axis, view=CONTIGUOUS):
    return Contract(Array(shape, dtype, view), mode, axis, out=CONTIGUOUS)


def scatter(shape, dtype, count, reduce, axis=0, **more):
    updates = Array((*shape[:axis], count, *shape[axis + 1 :]), dtype)
    options = {"axis": axis, "reduce": reduce}
    return Scatter("scatter", Array(shape, dtype), Array((count,), "i8"), updates, options, **more)


CASES = {
    "packs with a tail": tile((1003,), "u1", 1),
    "packs that straddle rows": tile((1001, 1), "f4", (1, 7)),
    "coarsened, with a ragged last block": tile((64, 1022), "f4", (37, 1)),
    "long rows cut in segments": tile((300_001,), "u2", 2, ODD_START),
    "a long splat cut in segments": tile((3, 1), "u2", (1, 300_001), ODD_START),
    "short rows repeated": tile((40_001, 2), "f4", (1, 4)),
    "rows stored past the cache": tile((1031, 1024), "f4", (1, 4), None),
    "a flat map with a tail": MultiplyAdd(Array((100_003,), "f2", ODD_START)),
    "ragged tiles": permute((3, 201, 139), "f4", (0, 2, 1), View(gap=3)),
    "ragged tiles of bytes": permute((523, 1031), "u1", None),
    "axes that can't be merged": permute((2, 3, 2, 3, 2, 3, 2, 3, 2, 3), "i2", None),
    "odd rows of bytes": tile((301, 37), "u1", (2, 3), None),
    "odd rows read again as replicas": tile((1_100_003,), "u2", 3, None),
    "long odd rows picked as replicas": gather((30, 70_001), "u1", 33, 0, "clip", None),
    "short odd rows stored past the cache": tile((110_001, 13), "f4", (1, 3), None),
    "equal blocks stored past the cache": tile((1, 3), "u2", (2_900_001, 1), None),
    "blocks that end within a word": tile((100_001, 3), "u1", (1, 3), None),
    "blocks with several parts": gather((11, 900), "u1", 9001, 1, "wrap"),
    "more indices than a table of offsets holds": gather((17, 3000), "u2", 40_001, 1, "raise"),
    "an index outside each block": Move(
        "gather",
        Array((5, 301, 7, 4), "f4", View((3, 1, 2, 0))),
        {"axis": 0, "mode": "wrap"},
        Array((9,), "i8"),
    ),
    "an index outside each tile": Move(
        "gather",
        Array((150, 5, 77), "u1", View((2, 1, 0))),
        {"axis": 1, "mode": "raise"},
        Array((7,), "i8"),
    ),
    "a table that is transposed first": Move(
        "gather",
        Array((301, 3, 9), "f4", View((2, 1, 0))),
        {"axis": 0, "mode": "fill", "fill_value": 3},
        Array((20, 7), "i8"),
    ),
    "rows that are transposed last": Move(
        "gather",
        Array((301, 3, 40), "i2", View((2, 1, 0))),
        {"axis": 2, "mode": "raise"},
        Array((33,), "i8"),
        View(gap=1),
    ),
    "a source that is transposed first": Move(
        "tile", Array((70, 3, 41), "i2", View((2, 1, 0))), {"reps": (2, 1, 3)}
    ),
    "results that are transposed last": contract(
        (15, 2, 107, 19), "f4", "argmax", 1, View((3, 1, 2, 0))
    ),
    "rows prefetched from the next table": gather((700, 24, 86), "f4", 5, 1, "raise"),
    "rows prefetched along a long stride": permute((2001, 15, 38), "f2", (1, 0, 2)),
    "boxes that step back": permute((2003, 19, 4), "f4", None),
    "boxes of short rows": permute((301, 41, 5), "i2", (1, 0, 2), View(gap=1)),
    "boxes with an index": Move(
        "gather",
        Array((50, 9, 70), "f2", View((2, 1, 0))),
        {"axis": 1, "mode": "fill", "fill_value": 3},
        Array((12,), "i8"),
    ),
    "rows prefetched from a large table": gather((3000, 100), "f4", 5000, 0, "fill"),
    "elements prefetched from a large table": gather((200_000,), "f4", 100_003, 0, "raise"),
    "few long rows": gather((3, 200_003), "u2", 4, 0, "fill"),
    "columns, with indices reused": gather((301, 700), "f4", 512, 1, "wrap"),
    "columns of a table that fills local memory": gather((40, 3000), "f4", 1024, 1, "clip"),
    "peeled rows": contract((37, 1031), "f4", "sum", 1, ODD_START),
    "peeled rows of bytes, split": contract((3, 300_001), "?", "any", 1, ODD_START),
    "several peeled runs to an output": contract(
        (40, 3, 1031), "f2", "argmax", (0, 2), View(gap=2)
    ),
    "rows read four at once": contract((1027, 1031), "f4", "sum", 1),
    "rows read four at once, for a position": contract((1027, 1031), "f4", "argmin", 1),
    "ties in parts that are out of order": Contract(
        Array((8, 512, 512), "f4", View((0, 2, 1))), "argmax", (1, 2), levels=100
    ),
    "ties in a transposed whole": Contract(
        Array((700, 900), "i2", View((1, 0))), "argmin", levels=99
    ),
    "one run in each part": contract((33, 131, 257), "f4", "sum", (0, 2)),
    "one output, split": contract((1_000_003,), "f4", "mean", None),
    "packed columns, split": contract((20_001, 24), "f4", "var", 0),
    "columns in several strips": contract((19, 9001), "i4", "argmin", 0),
    "short rows": contract((70_001, 3), "f4", "max", 1),
    "short rows whose last vector steps back": contract((1003, 19), "f4", "argmax", 1),
    "odd columns whose last vector steps back": contract((7, 9, 20_003), "u1", "sum", 1),
    "columns that merge only in the partials": contract(
        (6, 3001, 3, 4), "f4", "sum", 1, View((3, 1, 2, 0))
    ),
    "small patches of columns": contract((9001, 5, 27), "f4", "min", 1),
    "the longest sum of bytes in 32 bits": Contract(Array((2, 2**23 - 1), "u1"), "sum", 1),
    "nothing to reduce": contract((5, 0), "f4", "prod", 1),
    "bags in strips with a ragged last": Bags(
        Array((500, 204)), Array((300, 37), "i8"), weights=Array((300, 37)), out=CONTIGUOUS
    ),
    "long bags in chunks": Bags(
        Array((90, 3, 8), "f2"), Array((3, 5003), "i4"), weights=Array((3, 5003)), reduce="mean"
    ),
    "long ragged bags in chunks": Bags(
        Array((90, 6), "i2"), Array((30_011,), "i8"), Array((9,), "i8")
    ),
    "long ragged bags with bad offsets": Bags(
        Array((90, 4)), Array((60_011,), "i8"), Array((30,), "i8"), mode="fill"
    ),
    "ragged bags of bytes, with bad offsets": Bags(
        Array((90, 32), "u1"), Array((700,), "i8"), Array((200,), "i4"), reduce="max", mode="fill"
    ),
    "a table for each split, and several passes": scatter((3001,), "f4", 150_001, "sum", hot=0.5),
    "ranges of rows, and one that has all": scatter((400_001,), "f4", 150_001, "sum", hot=1),
    "runs of wide rows, in place": scatter((9001, 37), "f4", 4001, "sum", in_place=True, hot=0.7),
    "transposed segments in even parts": SegmentReduce(
        Array((20_001, 24), "f4", View((1, 0))), Array((20_001,), "i8"), 3, "mean", grouped="ids"
    ),
    "a few rows put in place": scatter((301, 37), "f2", 5, None, in_place=True),
    "peeled rows of a softmax": Rowwise("softmax", Array((37, 667), "f2")),
    "a norm of rows that can't be held": Rowwise(
        "layer_norm", Array((3, 70_001)), factors=(Array((70_001,)),)
    ),
    "a split scan": Cumsum(Array((300_007,))),
    "a scan that is transposed last": Cumsum(Array((70, 301), "i2", View((1, 0))), 1),
    "top_k with ties, in blocks and in splits": TopK(Array((1, 40_003), "i2"), 9, levels=100),
    "top_k of columns": TopK(Array((50, 301)), 3, 0),
    "short rows in a network": Sort("argsort", Array((3001, 23)), levels=9),
    "columns of two words in a network": Sort("sort", Array((200, 37), "i8"), 0, True),
    "a long row with ties": Sort("argsort", Array((70_001,), "f2"), descending=True, levels=999),
    "long rows in passes": Sort("sort", Array((3, 40_003))),
    "quantiles of long rows": Quantile(Array((2, 70_001)), (0.1, 0.5, 1.0), 1),
    "the median of columns": Quantile(Array((41, 301), "i2"), 0.5, 0),
}


@pytest.mark.always
@pytest.mark.parametrize("name", CASES)
def test_every_candidate_is_right(name):
    """A CPU leaves the GPU kernels to the Level Zero double, unless the effort is raised."""
    trial = CASES[name].trial()
    for kernel in trial.explain().candidates:
        if EFFORT > 1 or not (QUEUE.sycl_device.is_cpu and VARIANT_NAMED[kernel].device == "gpu"):
            trial.check(kernel)


@pytest.fixture(scope="module")
def trials_served_by():
    served = {name: [] for name in VARIANT_NAMED}
    for case in CASES.values():
        trial = case.trial()
        for kernel in trial.explain().candidates:
            served[kernel].append(trial)
    return served


ONLY_FUSED = ("compact_general", "matvec_pair_cpu")  # see tests/fuse/test_idioms.py
RUNS_HERE = [
    name
    for name, variant in VARIANT_NAMED.items()
    if (variant.device != "cpu" or QUEUE.sycl_device.is_cpu) and name not in ONLY_FUSED
]


def test_no_kernel_goes_unexercised(trials_served_by):
    assert [name for name in RUNS_HERE if not trials_served_by[name]] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "knob", "value"),
    [
        (name, knob, value)
        for name in RUNS_HERE
        for knob, values in VARIANT_NAMED[name].knobs.items()
        for value in values[1:]
    ],
)
def test_every_other_value_of_a_knob_is_right(trials_served_by, kernel, knob, value):
    """On the first call whose plan it changes. There must be one."""
    trials, knobs = trials_served_by[kernel], {knob: value}

    def launches(trial, knobs):
        return trial.plan(kernel, knobs).launches

    changed = (trial for trial in trials if launches(trial, knobs) != launches(trial, {}))
    trial = next(changed, None)
    assert trial, "the knob changes no plan"
    trial.check(kernel, knobs)
