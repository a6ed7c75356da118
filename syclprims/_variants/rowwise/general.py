"""Any rowwise problem as a reduction and then a map. Each gets its own best kernel.

The source is read twice, but a row of any length is shared out over the whole device.
"""

from collections.abc import Sequence

from syclprims._ir import dtypes, loops
from syclprims._ir.axis_problems import RowwiseProblem
from syclprims._ir.expressions import Load
from syclprims._ir.functors import Functor
from syclprims._ir.loops import Axis
from syclprims._ir.problems import MapProblem, Operand, ReduceProblem, Role
from syclprims._ir.specs import MAX_ALIGNMENT, DeviceCaps
from syclprims._variants.variant import GENERAL, Arena, Knobs, Steps, Variant


def _read_by(functor: Functor, problem: RowwiseProblem) -> list[int]:
    names = {node.operand for node in functor.result.nodes() if isinstance(node, Load)}
    return [k for k, operand in enumerate(problem.operands) if operand.name in names]


def _plan(problem: RowwiseProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    passes, element = problem.passes, dtypes.stored(problem.passes.real)
    each_bytes = loops.ceil_div(problem.row_count * element.size, MAX_ALIGNMENT) * MAX_ALIGNMENT
    slot = scratch.add(len(passes.statistics) * each_bytes)
    statistics = [
        Operand(name, Role.OUTPUT, slot, element, shift=k * each_bytes)
        for k, name in enumerate(passes.statistics)
    ]

    def axis_for(operands: Sequence[int], axis: Axis, statistic_stride: int) -> Axis:
        strides = [axis.strides[k] for k in operands]
        return Axis(axis.extent, (*strides, *[statistic_stride] * len(statistics)))

    def nests_for(operands: Sequence[int]) -> tuple[list[Axis], list[Axis]]:
        rows = zip(problem.rows, loops.dense_strides(problem.rows), strict=True)
        return (
            [axis_for(operands, axis, stride) for axis, stride in rows],
            [axis_for(operands, axis, 0) for axis in problem.along],
        )

    shared = {name: getattr(problem, name) for name in ("dtype", "scalars", "constants")}
    summarised = _read_by(passes.reducing.map, problem)
    reduction = ReduceProblem.over(
        *nests_for(summarised),
        [*(problem.operands[k] for k in summarised), *statistics],
        functors=passes.reducing,
        **shared,
    )
    mapped = [*problem.having(Role.OUTPUT), *_read_by(passes.mapping.map, problem)]
    rows, along = nests_for(mapped)
    inputs = [statistic._replace(role=Role.INPUT) for statistic in statistics]
    operands = [*(problem.operands[k] for k in mapped), *inputs]
    return [reduction, MapProblem.over(rows + along, operands, functors=passes.mapping, **shared)]


VARIANTS: tuple[Variant[RowwiseProblem], ...] = (
    Variant(name="rowwise_general", families=("rowwise",), rank=lambda *_: GENERAL, plan=_plan),
)
