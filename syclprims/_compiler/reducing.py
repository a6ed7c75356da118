"""The reducer of a kernel that computes one reduction or several."""

from collections.abc import Sequence

from syclprims._compiler.bodies import Instruction
from syclprims._compiler.statements import Kind
from syclprims._ir import dtypes
from syclprims._ir.functors import Reducer
from syclprims._ir.reducers import POSITION_MODES, Reduction, reduction_for, step_bits
from syclprims._ir.sources import defines, include
from syclprims._ir.specs import DeviceCaps

# Each takes a register or two for every block that a work-item has in flight.
_MOST_REDUCTIONS = 6


def reductions_in(
    instructions: Sequence[Instruction], bits: int, caps: DeviceCaps
) -> dict[int, Reduction]:
    """By the number of each one's instruction. `bits` is the `step_bits` of the reduced loops."""
    return {
        number: reduction_for(op.name, instructions[arguments[0]].dtype, None, bits, caps)
        for number, (op, _, arguments, _) in enumerate(instructions)
        if op.kind is Kind.REDUCE
    }


def can_share_a_kernel(instructions: Sequence[Instruction], steps: int, caps: DeviceCaps) -> bool:
    parts = reductions_in(instructions, step_bits(steps), caps).values()
    return len(parts) == 1 or (
        len(parts) <= _MOST_REDUCTIONS
        and len({part.reducer.size for part in parts}) == 1
        and all(part.mode not in POSITION_MODES and part.value.kind != "c" for part in parts)
    )


def several(parts: Sequence[Reduction]) -> Reducer:
    """Its accumulator has the members `part0`, `part1` and so on."""
    members = []
    for number, part in enumerate(parts):
        value = part.value
        neutral, operation = {
            "sum": ("0", "FLOAT_SUM" if value.kind == "f" else "SUM"),
            "prod": ("1", "PRODUCT"),
            **dict.fromkeys(["max", "any"], (dtypes.limit(value, False), "GREATEST")),
            **dict.fromkeys(["min", "all"], (dtypes.limit(value, True), "LEAST")),
        }[part.mode]
        members.append(f"DO({dtypes.value_ctype(value)}, part{number}, {neutral}, {operation})")
    first = parts[0].reducer
    return Reducer(
        defines({"EACH_PART(DO)": " ".join(members)}) + include("reducers/several.cl"),
        first.size * len(parts),
        dtypes.bits(first.size),
        any(part.reducer.fp64 for part in parts),
    )
