"""Bags on CPUs."""

import operator

from syclprims._ir import loops
from syclprims._ir.bag_problem import BAG, TABLE, BagProblem
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.bag import chunks
from syclprims._variants.launching import launch
from syclprims._variants.variant import Arena, Knobs, Steps, Variant

_MOST_REGISTERS, _MOST_AVX512_REGISTERS = 8, 16
"""Half of a CPU's SIMD registers."""
_BLOCK_ENTRIES = 32


def _is_contiguous(problem: BagProblem) -> bool:
    """Whether each bag's entries follow the last bag's in memory."""
    bags, entries = problem.nest[-1], problem.entries[0]
    return (
        not problem.is_ragged
        and bags.strides[BAG] == 1
        and all(
            bags.strides[k] == entries.extent * entries.strides[k]
            for k in problem.having(Role.INPUT)
        )
    )


def _plan_rows(problem: BagProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    columns, size = problem.nest[0].extent, problem.reducer.size
    lanes = cpu.lane_count(caps, size, caps.vector_bytes)
    lanes = loops.floor_power_of_two(min(lanes, columns))
    per_accumulator = max(1, lanes * size // caps.vector_bytes)
    most = _MOST_AVX512_REGISTERS if caps.vector_bytes >= 64 else _MOST_REGISTERS
    most = max(1, most // per_accumulator)
    strip, _ = cpu.chunks(columns, loops.ceil_div(columns, most * lanes), lanes)
    strip = min(strip, columns)
    registers = operator.index(loops.ceil_div(strip, lanes))
    settings = {"UNROLL": _BLOCK_ENTRIES, "REGISTERS": registers}
    ahead = cpu.rows_ahead(strip * problem.operands[TABLE].element.size, knobs["ahead"])

    def launch_of(stage: BagProblem, chunking: chunks.Chunking) -> Launch:
        outputs = loops.count(stage.nest[1:])
        chunk, groups = cpu.chunks(outputs, cpu.chunk_count(problem, caps))
        contiguous = not chunking.writes and _is_contiguous(problem)
        return launch(
            stage,
            caps,
            "bag/bag_rows_cpu",
            fields={
                **chunking.fields(stage),
                "ahead": ahead,
                "strip": strip,
                "outputs": outputs,
                "chunk": chunk,
                "contiguous": contiguous,
                "bags": problem.bag_count,
            },
            groups=groups,
            group=lanes,
            sub_group=lanes,
            defines={**chunking.defines(stage), **settings},
            access=access.scalar_access(stage.nest[0]),
            bits=cpu.CPU_INDEX_BITS,
        )

    return chunks.launches(problem, caps, scratch, 1, launch_of)


VARIANTS: tuple[Variant[BagProblem], ...] = (
    Variant(
        name="bag_rows_cpu",
        families=("bag",),
        layouts=("contiguous",),
        axes=("outer",),
        device="cpu",
        knobs={"ahead": (16, 8, 32)},
        plan=_plan_rows,
    ),
)
