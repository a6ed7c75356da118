"""The kernel for a pair of products that share a matrix."""

from dataclasses import replace

from syclprims._ir import dtypes
from syclprims._ir.loops import Axis
from syclprims._ir.matvec_pairs import MatvecPairProblem
from syclprims._ir.problems import Operand, ReduceProblem, Role
from syclprims._ir.reducers import ANY_STEP_BITS, plain_functors, reduction_for
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import cpu
from syclprims._variants.launching import launch
from syclprims._variants.variant import Arena, Knobs, Steps, Variant

# A part has two rows of sums, and starts and ends with a sweep that does half the work.
_LEAST_PART_ROWS, _PARTS_FOR_A_CORE = 32, 4


def _plan(problem: MatvecPairProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    (rows, columns), dtype = problem.matrix.shape, problem.dtype
    each_core = min(max(rows // (_LEAST_PART_ROWS * caps.compute_units), 1), _PARTS_FOR_A_CORE)
    wanted = min(each_core * caps.compute_units, max(rows // _LEAST_PART_ROWS, 1))
    part_rows, parts = cpu.chunks(rows, wanted)
    *buffers, totals = problem.buffers
    slot = scratch.add(2 * parts * columns * dtype.itemsize)
    partials = Operand("partials", Role.BUFFER, slot, dtypes.stored(dtype))
    lanes = min(caps.vector_bytes, cpu.CACHE_LINE) // dtype.itemsize
    sweeping = launch(
        replace(problem, buffers=(*buffers, partials)),
        caps,
        "reduce/matvec_pair_cpu",
        fields={
            "rows": rows,
            "columns": columns,
            "row_stride": problem.matrix.strides[0],
            "y_stride": problem.y.strides[0],
            "target_stride": problem.by_rows.strides[0],
            "part_rows": part_rows,
        },
        groups=parts,
        group=1,
        defines={
            "CHAINED": problem.y == problem.by_rows,
            "LANES": lanes,
            "VECTOR_T": f"{dtypes.value_ctype(dtype)}{lanes}",
        },
        bits=cpu.CPU_INDEX_BITS,
    )
    adding = ReduceProblem.over(
        [Axis(columns, (1, problem.by_columns.strides[0]))],
        [Axis(parts, (2 * columns, 0))],
        [
            partials._replace(name="source", role=Role.INPUT),
            totals._replace(name="target", role=Role.OUTPUT),
        ],
        dtype=dtype,
        functors=plain_functors(reduction_for("sum", dtype, dtype, ANY_STEP_BITS, caps), dtype),
    )
    return [sweeping, adding]


VARIANTS: tuple[Variant[MatvecPairProblem], ...] = (
    Variant(name="matvec_pair_cpu", families=("matvec_pair",), device="cpu", plan=_plan),
)
