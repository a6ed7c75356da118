"""The kernel of a compaction."""

from syclprims._ir import loops
from syclprims._ir.compaction import CompactionProblem
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.launching import RANKS, group_size, launch
from syclprims._variants.sort.passes import needs_a_band
from syclprims._variants.variant import GENERAL, Arena, Knobs, Steps, Variant


def _plan(problem: CompactionProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    is_shared = caps.is_gpu and not needs_a_band(problem, caps)
    group, held = (group_size(caps, 256), 8) if is_shared else (1, 2048)
    return [
        launch(
            problem,
            caps,
            "compact/compact_general",
            fields={
                "axes": loops.padded(problem.nest, RANKS, len(problem.operands)),
                "steps": problem.total_steps,
                "parts": problem.parts,
                "part_steps": problem.part_steps,
            },
            groups=problem.parts,
            group=group,
            defines={"HELD": held},
            access=access.scalar_access(problem.nest[0]),
            bits=None if caps.is_gpu else cpu.CPU_INDEX_BITS,
        )
    ]


VARIANTS: tuple[Variant[CompactionProblem], ...] = (
    Variant(name="compact_general", families=("compaction",), rank=lambda *_: GENERAL, plan=_plan),
)
