"""Sorts of short rows, by the network of sort/network.cl."""

from dataclasses import replace

from syclprims._ir import dtypes, loops, ranking
from syclprims._ir.axis_problems import SOURCE, TARGET
from syclprims._ir.loops import ceil_div
from syclprims._ir.order_problems import SortProblem
from syclprims._ir.problems import Operand, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.launching import RANKS, group_size, launch, narrow_sub_group
from syclprims._variants.params import Divisor, Value
from syclprims._variants.variant import BEST, UNSUITED, Arena, Knobs, Steps, Variant

_CPU_LENGTH = 1 << 16
# By the size of an element. A radix sort is quicker for longer rows.
_BEST_CPU_LENGTHS = {1: 512, 2: 4096, 4: 16384, 8: 32768}
_GPU_GROUP, _MOST_GPU_GROUP = 128, 512


def _has_pairs(problem: SortProblem) -> bool:
    return problem.of_order and problem.dtype.itemsize == 8


def _word_size(problem: SortProblem) -> int:
    return 8 if problem.dtype.itemsize + 2 * problem.of_order > 4 else 4


def _defines(problem: SortProblem, held: int) -> dict[str, object]:
    defines: dict[str, object] = {
        "WORD_BITS": 8 * _word_size(problem),
        "GIVES_POSITIONS": problem.of_order,
        "PAIRS": _has_pairs(problem),
        "HELD_LOG2": held.bit_length() - 1,
    }
    if problem.dtype.kind == "f" and not problem.of_order:
        zero, infinity = ranking.float_keys(problem.dtype)
        defines |= {"ZERO_KEY": f"(code_t){zero:#x}", "INFINITY_KEY": f"(code_t){infinity:#x}"}
    return defines


def _fields(problem: SortProblem) -> dict[str, Value]:
    return {"rows": loops.padded(problem.rows, RANKS, 2), "along": problem.along[0]}


def _needs_length_within(most: int, problem: SortProblem) -> str | None:
    if len(problem.along) > 1:
        return "needs axes that merge into one"
    return None if problem.length <= most else f"needs rows of at most {most} elements"


def _gpu_held(caps: DeviceCaps) -> int:
    return 8 if caps.has_few_registers else 16


def _gpu_length(problem: SortProblem, caps: DeviceCaps) -> int:
    """The longest row that a group can hold."""
    held, size = _gpu_held(caps), _word_size(problem) + 2 * _has_pairs(problem)
    fitting = loops.floor_power_of_two(caps.local_bytes // ((held + 1) * size))
    return held * min(group_size(caps, _MOST_GPU_GROUP), fitting)


def _plan_gpu(problem: SortProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    held, padded = _gpu_held(caps), loops.ceil_power_of_two(problem.length)
    is_across = problem.inner_rows > 1
    wanted = max(knobs["group"] * held, padded * (8 if is_across else 1))
    tile = min(wanted, _gpu_length(problem, caps))
    tiles, group = ceil_div(problem.row_count, tile // padded), tile // held
    defines = {
        "ROW_LOG2": padded.bit_length() - 1,
        "ACROSS_ROWS": is_across,
        "STAGE_LOOP": "ROLLED" if caps.has_few_registers else "UNROLLED",
    }
    return [
        launch(
            problem,
            caps,
            "sort/sort_network_gpu",
            fields=_fields(problem) | {"row_count": problem.row_count, "tiles": tiles},
            groups=tiles,
            group=group,
            defines=_defines(problem, held) | defines,
            access=access.scalar_access(problem.along[0]),
            sub_group=narrow_sub_group(caps, group),
        )
    ]


def _lanes(problem: SortProblem, caps: DeviceCaps) -> int:
    return min(caps.vector_bytes, cpu.CACHE_LINE) // _word_size(problem)


def _plan_cpu(problem: SortProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    lanes, size, finest = _lanes(problem, caps), _word_size(problem), problem.rows[0]
    held = max(lanes, 8 if _has_pairs(problem) or caps.vector_bytes < cpu.CACHE_LINE else 16)
    padded = max(loops.ceil_power_of_two(problem.length), held)
    reads, writes = (finest.extent >= lanes and finest.strides[k] == 1 for k in (SOURCE, TARGET))
    run_rows = finest.extent if reads or writes else problem.row_count
    run_strips = ceil_div(run_rows, lanes)
    strips = problem.row_count // run_rows * run_strips
    # A tile may be eight times its rows, so a group takes several of them.
    wanted = min(cpu.chunk_count(problem, caps), max(strips // 8, caps.compute_units))
    chunk, groups = cpu.chunks(strips, wanted)
    tile_bytes = (padded + padded // held) * lanes * size * (1 + _has_pairs(problem))
    tiles = Operand("tiles", Role.BUFFER, scratch.add(groups * tile_bytes), dtypes.bits(1))
    fields: dict[str, Value] = {
        "run_rows": run_rows,
        "run_strips": Divisor(run_strips),
        "strips": strips,
        "chunk": chunk,
        "row_log2": padded.bit_length() - 1,
    }
    defines = {
        "LANES": lanes,
        "VECTOR_T": f"{'int' if size == 4 else 'long'}{lanes}",
        "READS_ACROSS": reads,
        "WRITES_ACROSS": writes,
    }
    return [
        launch(
            replace(problem, buffers=(tiles,)),
            caps,
            "sort/sort_network_cpu",
            fields=_fields(problem) | fields,
            groups=groups,
            group=1,
            defines=_defines(problem, held) | defines,
            access=access.scalar_access(problem.along[0]),
            bits=cpu.CPU_INDEX_BITS,
        )
    ]


def _rank_cpu(problem: SortProblem, caps: DeviceCaps) -> int:
    has_rows = 2 * problem.row_count >= _lanes(problem, caps)
    most = _BEST_CPU_LENGTHS[problem.dtype.itemsize] if has_rows else _BEST_CPU_LENGTHS[2]
    return BEST if problem.length <= most else UNSUITED


VARIANTS: tuple[Variant[SortProblem], ...] = (
    Variant(
        name="sort_network_gpu",
        families=("sort",),
        device="gpu",
        unsupported=lambda problem, caps: _needs_length_within(_gpu_length(problem, caps), problem),
        rank=lambda *_: BEST,
        knobs={"group": (_GPU_GROUP, 64, 256)},
        plan=_plan_gpu,
    ),
    Variant(
        name="sort_network_cpu",
        families=("sort",),
        device="cpu",
        unsupported=lambda problem, caps: _needs_length_within(_CPU_LENGTH, problem),
        rank=_rank_cpu,
        plan=_plan_cpu,
    ),
)
