"""Embedding bags on CPUs."""

from syclprims._ir import loops
from syclprims._ir.problems import BagProblem, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.bag.fields import common_fields
from syclprims._variants.launching import launch
from syclprims._variants.variant import Knobs, Scratch, Steps, Variant

_MOST_REGISTERS = 8
"""Half of the SIMD registers that a CPU with AVX2 has."""
_BLOCK_ENTRIES = 32


def _plan_rows(problem: BagProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    row, *_, bags = problem.nest
    entries, fitting = problem.entries, loops.floor_power_of_two(row.extent)
    lanes = min(cpu.lane_count(caps, problem.reducer.size), fitting)
    per_accumulator = max(1, lanes * problem.reducer.size // caps.vector_bytes)
    registers = min(max(1, _MOST_REGISTERS // per_accumulator), fitting // lanes)
    runs = loops.count(problem.nest[1:])
    chunk, groups = cpu.chunks(runs, cpu.chunk_count(problem, caps))
    contiguous = not problem.is_ragged and all(
        bags.strides[k] == entries.extent * entries.strides[k] for k in problem.having(Role.INPUT)
    )
    return [
        launch(
            problem,
            caps,
            "bag/bag_rows_cpu",
            fields={
                **common_fields(problem, bags.extent),
                "runs": runs,
                "chunk": chunk,
                "contiguous": contiguous,
            },
            groups=groups,
            group=lanes,
            sub_group=lanes,
            defines={"UNROLL": _BLOCK_ENTRIES, "REGISTERS": registers, "AHEAD": knobs["ahead"]},
            access=access.scalar_access(row),
            bits=cpu.CPU_INDEX_BITS,
        )
    ]


VARIANTS: tuple[Variant[BagProblem], ...] = (
    Variant(
        name="bag_rows_cpu",
        families=("bag",),
        layouts=("contiguous",),
        device="cpu",
        knobs={"ahead": (16, 8, 32)},
        plan=_plan_rows,
    ),
)
