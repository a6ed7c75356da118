"""How work is shared out on a CPU, where a work-group is one task for a core."""

from syclprims._ir import loops
from syclprims._ir.loops import Axis
from syclprims._ir.problems import Problem, ReduceProblem
from syclprims._ir.specs import DeviceCaps

CPU_RANKS = (4, 8, 16)
"""A CPU kernel seldom divides, so padding a nest is nearly free."""
CPU_INDEX_BITS = 64
"""With 32-bit indices, the CPU's compiler turns contiguous loads into gathers."""

CACHE_LINE = 64
NON_TEMPORAL_BYTES = 16 << 20
"""An output this large doesn't stay in the cache, so it is written with non-temporal stores."""

# Less work than this takes less time than waking a thread.
_LEAST_CHUNK_BYTES = 128 << 10
# With this many, a core that is slowed by other programs doesn't hold up the end.
_CHUNKS_PER_CORE = 16
# The sub-group sizes at which the CPU compiler makes good vector code.
LEAST_LANES, _MOST_LANES = 4, 32
# AVX2 already keeps up with memory. Wider groups would only leave longer tails in short rows.
_MOST_VECTOR_BYTES = 32
# One vector at a time would wait on its own long chain of arithmetic. Several overlap.
_HEAVY_LANES = 16
# From the first of these, arithmetic needs the widest vector to keep up; from the second, two.
_ARITHMETIC_FOR_EACH_VECTOR = (16, 64)


def chunk_count(problem: Problem, caps: DeviceCaps) -> int:
    """Into how many tasks the problem is best cut."""
    most = caps.compute_units * _CHUNKS_PER_CORE
    return min(most, max(problem.work_bytes, _LEAST_CHUNK_BYTES) // _LEAST_CHUNK_BYTES)


def chunks(count: int, wanted: int, multiple: int = 1) -> tuple[int, int]:
    """Cuts `count` steps into at most `wanted` chunks. Returns their size, and how many."""
    size = max(1, loops.ceil_div(count, wanted * multiple)) * multiple
    return size, max(1, loops.ceil_div(count, size))


def lane_count(caps: DeviceCaps, element_bytes: int, most_bytes: int = _MOST_VECTOR_BYTES) -> int:
    """Work-items in a group that is to run as one SIMD register."""
    lanes = min(max(min(caps.vector_bytes, most_bytes) // element_bytes, LEAST_LANES), _MOST_LANES)
    return min(lanes, loops.floor_power_of_two(caps.max_group_size))


def lanes_for(problem: Problem, element_bytes: int, axis: Axis, caps: DeviceCaps) -> int:
    """Those of `lane_count`, or more if the functors have much to do and `axis` is long."""
    functors, lanes = problem.functors, lane_count(caps, element_bytes)
    vectors = sum([functors.arithmetic >= least for least in _ARITHMETIC_FOR_EACH_VECTOR])
    wanted = min(vectors * caps.vector_bytes // element_bytes, _MOST_LANES)
    wanted = max(wanted, _HEAVY_LANES * functors.is_heavy)
    while wanted > lanes and not axis.extent >= 8 * wanted <= caps.max_group_size:
        wanted //= 2
    return max(lanes, wanted)


def lanes_along(axis: Axis, problem: ReduceProblem, caps: DeviceCaps) -> int:
    """Work-items in a group whose lanes take neighbouring steps of `axis`. No more than it has.

    If the main input is strided, lanes would need vector gathers, which cost more than scalar loads
    and a simple reducer together. Then there is one.
    """
    lanes = lanes_for(problem, problem.widest_element, axis, caps)
    lanes = loops.floor_power_of_two(min(lanes, axis.extent))
    needs_gathers = abs(axis.strides[problem.lead]) > 1 and not problem.reducer.is_costly
    return 1 if lanes < LEAST_LANES or needs_gathers else lanes


def rows_ahead(row_bytes: int, kilobytes: int) -> int:
    """How many rows ahead to prefetch, so that so much is on its way.

    A pick that misses both the cache and the TLB takes as long as hundreds that hit.
    """
    return max(1, (kilobytes << 10) // (row_bytes + CACHE_LINE))


def lead_defines(problem: Problem) -> dict[str, object]:
    """LEAD, by which a kernel names the main input to prefetch it."""
    name = problem.operands[problem.lead].name
    return {"LEAD": name, "AT_LEAD": f"AT_{name}"}
