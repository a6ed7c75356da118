"""Scatters by integer atomics on GPUs, as scatter/limbs.cl describes."""

import functools
from dataclasses import replace

import numpy as np

from syclprims._ir import dtypes, loops
from syclprims._ir.bag_problem import TABLE
from syclprims._ir.dtypes import Element
from syclprims._ir.expressions import ACCUMULATOR, Load, Outputs, Stored, Variable
from syclprims._ir.functors import ELEMENT_PARAMETERS, FINISH_PARAMETERS, Functor, Functors, Reducer
from syclprims._ir.loops import Axis, ceil_div
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Operand, Problem, ReduceProblem, Role
from syclprims._ir.scatter_problems import ScatterProblem
from syclprims._ir.sources import defines, include
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access
from syclprims._variants.launching import RANKS, group_size, launch
from syclprims._variants.params import Divisor, Value
from syclprims._variants.variant import BEST, UNSUITED, Arena, Knobs, Steps, Variant
from syclprims._variants.work_limits import least_launches

_MOST_ADDRESSES = 2**30
_CACHE_LINES, _UNROLL = 2048, 4
# The limbs may take the larger of these two. Most of them are never touched.
_SCRATCH_BYTES, _SCRATCH_BYTES_FOR_AN_UPDATE = 16 << 20, 32
# Sorting an entry costs about as much as this many atomics.
_MOST_SLICE_SIZE = 8
# The limbs that a float32 update adds to.
_TERMS = 2
_LINE_BYTES = 64


def _method(problem: ScatterProblem) -> str | None:
    reduction = problem.combination.reduction
    if reduction is None:
        return "LATEST"
    if reduction.mode in ("max", "min", "any", "all"):
        return "GREATEST" if reduction.value.itemsize <= 4 else None
    if reduction.mode == "prod":
        return None
    return {"f": "FLOAT_SUM", "c": None}.get(reduction.value.kind, "INTEGER_SUM")


def _span(problem: ScatterProblem) -> int:
    """The bits of a limb that the sign and the carries of every entry leave."""
    return 63 - problem.entry_count.bit_length()


def _value_limbs(problem: ScatterProblem) -> int:
    """Enough for the bits of any finite update, and then one for those that aren't finite."""
    reduction, updates = problem.combination.reduction, problem.combination.updates
    if _method(problem) != "FLOAT_SUM" or reduction is None:
        return 1
    working = np.finfo(reduction.value)
    given = np.finfo(updates) if updates.kind == "f" else working
    exponents = given.maxexp - given.minexp + given.nmant
    return ceil_div(exponents + working.nmant + 1, _span(problem)) + 1


def _limb_bytes(problem: ScatterProblem) -> int:
    method = _method(problem)
    is_wide = method == "INTEGER_SUM" and problem.combination.result.itemsize > 4
    return 8 if is_wide or method == "FLOAT_SUM" else 4


def _addresses(problem: ScatterProblem) -> int:
    limbs = _value_limbs(problem) + problem.combination.needs_size
    return limbs * problem.row_count * problem.line_count


def _unsupported(problem: ScatterProblem, caps: DeviceCaps) -> str | None:
    updates = problem.entry_count * problem.line_count
    if not caps.atomic64:
        return "needs 64-bit atomics"
    if not _method(problem):
        return "needs a reduction that integers of 64 bits can hold"
    if not 0 < updates < _MOST_ADDRESSES:
        return f"needs from 1 to {_MOST_ADDRESSES - 1} updates"
    most_bytes = max(_SCRATCH_BYTES, _SCRATCH_BYTES_FOR_AN_UPDATE * updates)
    fits = 0 < _addresses(problem) <= min(most_bytes // _limb_bytes(problem), _MOST_ADDRESSES)
    return None if fits else "needs more updates for each element of the target"


def _rank(problem: ScatterProblem, caps: DeviceCaps) -> int:
    is_dense = not problem.is_in_place or problem.row_count <= 4 * problem.entry_count
    is_narrow = (
        problem.slice_size <= _MOST_SLICE_SIZE
        or problem.slice_size * problem.dtype.itemsize < access.SECTOR_BYTES
    )
    return BEST if is_narrow and is_dense else UNSUITED


@functools.lru_cache(maxsize=64)
def _exponent_functors(functors: Functors) -> Functors:
    """The scatter's own prologue, with another reducer."""
    lifted = functors.map.result
    (element,) = [node for node in lifted.nodes() if isinstance(node, Stored)]
    value = lifted.replacing({element: Load("source", element.type)})
    code = defines({"REAL_T": dtypes.value_ctype(lifted.children[0].dtype)}) + include(
        "reducers/exponents.cl"
    )
    return Functors(
        Functor("map", ELEMENT_PARAMETERS, value),
        Functor("finish", FINISH_PARAMETERS, Outputs({"target": Variable("acc", ACCUMULATOR)})),
        Reducer(code, 8, dtypes.bits(4), False),
    )


def _finding_exponents(problem: ScatterProblem, exponents: Operand) -> ReduceProblem:
    steps = [(extent, strides[TABLE]) for extent, strides in problem.entries + problem.lines]
    return ReduceProblem.over(
        [],
        [Axis(extent, (stride, 0)) for extent, stride in steps if stride],
        [
            problem.operands[TABLE]._replace(name="source", role=Role.INPUT),
            exponents._replace(name="target", role=Role.OUTPUT),
        ],
        dtype=problem.combination.updates,
        functors=_exponent_functors(problem.combination.functors),
    )


def _plan(problem: ScatterProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    steps: list[Launch | Problem] = []
    if not problem.covers:
        copies, problem = problem.after_copy()
        steps += copies
    method, limb = _method(problem), dtypes.bits(_limb_bytes(problem))
    buffers = [Operand("limbs", Role.BUFFER, scratch.add(limb.size * _addresses(problem)), limb)]
    if method == "FLOAT_SUM":
        buffers.append(Operand("exponents", Role.BUFFER, scratch.add(8), Element("uint2", 8)))
        steps.append(_finding_exponents(problem, buffers[-1]))

    # Columns come first in the limbs and among the updates, and all other lines last.
    inner, outer = problem.lines[: problem.has_columns], problem.lines[problem.has_columns :]
    row_slots, slots = loops.count(inner), problem.row_count * problem.line_count

    def counting(nest: loops.Nest, slot: int, entry: int) -> list[Axis]:
        pairs = zip(nest, loops.dense_strides(nest), strict=True)
        return [Axis(n, (*strides, step * slot, step * entry)) for (n, strides), step in pairs]

    columns, entries = counting(inner, 1, 0), counting(problem.entries, 0, 1)
    lines = counting(outer, row_slots * problem.row_count, 0)
    counters = Operand("slot", Role.COUNTER), Operand("entry", Role.COUNTER)
    operands = len(problem.operands) + len(counters)
    updates = loops.merged([*columns, *entries, *lines], operands)
    elements = loops.merged([*columns, *counting(problem.rows, row_slots, 0), *lines], operands)
    stage = replace(
        problem,
        operands=(*problem.operands, *counters),
        buffers=(*problem.buffers, *buffers),
        rows=elements,
        entries=(*columns, *entries),
        lines=(loops.unit_axis(operands),),
    )

    def launch_of(kernel: str, items: int, group: int, steps: int, **fields: Value) -> Launch:
        limbs = {"slots": slots, "most_limbs": _value_limbs(problem)}
        return launch(
            stage,
            caps,
            f"scatter/{kernel}",
            fields={**limbs, "span": Divisor(_span(problem)), **fields},
            groups=ceil_div(items, group),
            group=group,
            defines={"METHOD": method, "CACHE_LINES": _CACHE_LINES, "UNROLL": _UNROLL},
            access=access.scalar_access(updates[0]),
            steps=steps,
        )

    count, group = loops.count(updates), group_size(caps, 256)
    atomics = count * (min(_value_limbs(problem), _TERMS) + problem.combination.needs_size)
    items = caps.resident_items * least_launches(stage, caps, atomics)
    limb_lines = ceil_div(_addresses(problem), _LINE_BYTES // limb.size)
    return [
        *steps,
        launch_of("scatter_clear", slots, group, limb_lines),
        launch_of(
            "scatter_atomics_gpu",
            min(ceil_div(count, _UNROLL), items),
            group_size(caps, knobs["group"]),
            atomics,
            axes=loops.padded(updates, RANKS, operands),
            updates=count,
            row_slots=row_slots,
        ),
        launch_of(
            "scatter_decode",
            slots,
            group,
            slots + limb_lines,
            axes=loops.padded(elements, RANKS, operands),
            entry_axes=loops.padded(entries, RANKS, operands),
        ),
    ]


VARIANTS: tuple[Variant[ScatterProblem], ...] = (
    Variant(
        name="scatter_atomics_gpu",
        families=("scatter",),
        device="gpu",
        unsupported=_unsupported,
        rank=_rank,
        knobs={"group": (512, 256)},
        plan=_plan,
    ),
)
