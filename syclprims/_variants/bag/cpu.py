"""Bags on CPUs."""

from syclprims._ir import loops
from syclprims._ir.bag_problem import BAG, BagProblem
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.bag import chunks
from syclprims._variants.launching import launch
from syclprims._variants.variant import Arena, Knobs, Steps, Variant

_MOST_REGISTERS = 8
"""Half of the SIMD registers that a CPU with AVX2 has."""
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
    fitting = loops.floor_power_of_two(problem.nest[0].extent)
    lanes = min(cpu.lane_count(caps, problem.reducer.size), fitting)
    per_accumulator = max(1, lanes * problem.reducer.size // caps.vector_bytes)
    registers = min(max(1, _MOST_REGISTERS // per_accumulator), fitting // lanes)
    settings = {"UNROLL": _BLOCK_ENTRIES, "REGISTERS": registers, "AHEAD": knobs["ahead"]}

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
