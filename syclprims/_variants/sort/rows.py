"""The radix sort of long rows. Those that aren't dense are copied on the way in or out."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from syclprims._ir import loops
from syclprims._ir.axis_problems import SOURCE, TARGET
from syclprims._ir.copies import strided_copy
from syclprims._ir.dtypes import INT64
from syclprims._ir.loops import Axis
from syclprims._ir.order_problems import SortProblem
from syclprims._ir.problems import Operand, Problem, Role
from syclprims._ir.scatter_problems import ordinal_dtype
from syclprims._ir.specs import DeviceCaps
from syclprims._variants.sort import passes
from syclprims._variants.variant import GENERAL, SUITED, Arena, Knobs, Steps, Variant


def _plan(
    sort: passes.Sort, problem: SortProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena
) -> Steps:
    total, (source, target) = problem.total_steps, problem.operands
    word, size = ordinal_dtype(0, total), source.element.size
    nest = problem.along + problem.rows
    dense = loops.dense_strides(nest)

    @functools.cache
    def spare(name: str, turn: int) -> Operand:
        return passes.new_buffer("", size if name == "keys" else word.itemsize, total, scratch)

    def copying(operand: int, buffer: Operand) -> Problem:
        axes = [Axis(x.extent, (x.strides[operand], k)) for x, k in zip(nest, dense, strict=True)]
        if operand == TARGET:
            return strided_copy(axes, target, buffer, INT64 if problem.of_order else problem.dtype)
        axes = [Axis(extent, strides[::-1]) for extent, strides in axes]
        return strided_copy(axes, buffer, source, problem.dtype)

    def is_dense(operand: int) -> bool:
        return all(
            x.extent == 1 or x.strides[operand] == k for x, k in zip(nest, dense, strict=True)
        )

    first, last = source if is_dense(SOURCE) else spare("keys", 1), target
    if not is_dense(TARGET):
        last = passes.new_buffer("", target.element.size, total, scratch)

    def each_pass(count: int) -> Iterator[Problem]:
        keys = first
        for number in range(count):
            is_last, turn = number == count - 1, number % 2
            buffers = {}
            if not (is_last and problem.of_order):
                buffers["sorted_keys"] = last if is_last else spare("keys", turn)
            if problem.of_order:
                buffers["sorted_order"] = last if is_last else spare("order", turn)
                buffers["order"] = spare("order", 1 - turn) if number else buffers["sorted_order"]
            named = [each._replace(name=name, role=Role.BUFFER) for name, each in buffers.items()]
            read = keys._replace(name="keys", role=Role.INPUT)
            yield replace(problem, operands=(read,), buffers=tuple(named))
            keys = buffers.get("sorted_keys", keys)

    keys = passes.Keys(
        problem,
        problem.row_count,
        problem.length,
        8 * size,
        word,
        size,
        problem.of_order,
        each_pass,
    )
    return [
        *([] if first is source else [copying(SOURCE, first)]),
        *sort(keys, caps, scratch),
        *([] if last is target else [copying(TARGET, last)]),
    ]


def _needs_long_rows(problem: SortProblem, caps: DeviceCaps) -> str | None:
    if problem.length < passes.GPU_GROUP:
        return f"needs rows of {passes.GPU_GROUP} elements"
    return passes.needs_a_band(problem, caps)


VARIANTS: tuple[Variant[SortProblem], ...] = (
    Variant(
        name="sort_radix_gpu",
        families=("sort",),
        device="gpu",
        unsupported=_needs_long_rows,
        rank=lambda *_: SUITED,
        plan=functools.partial(_plan, passes.in_tiles),
    ),
    Variant(
        name="sort_general",
        families=("sort",),
        rank=lambda *_: GENERAL,
        plan=functools.partial(_plan, passes.in_serial_parts),
    ),
)
