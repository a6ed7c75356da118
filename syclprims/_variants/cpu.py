"""How work is shared out on a CPU, where a work-group is one task for a core."""

from syclprims._ir import loops
from syclprims._ir.problems import Problem
from syclprims._ir.specs import DeviceCaps

CPU_RANKS = (4, 8, 16)
"""A CPU kernel seldom divides, so padding a nest is nearly free."""
CPU_INDEX_BITS = 64
"""With 32-bit indices, the CPU's compiler turns contiguous loads into gathers."""

# Less work than this takes less time than waking a thread.
_LEAST_CHUNK_BYTES = 128 << 10
# With this many, a core that is slowed by other programs doesn't hold up the end.
_CHUNKS_PER_CORE = 16
# The sub-group sizes at which the CPU compiler makes good vector code.
_LEAST_LANES, _MOST_LANES = 4, 32


def chunk_count(problem: Problem, caps: DeviceCaps) -> int:
    """Into how many tasks the problem is best cut."""
    most = caps.compute_units * _CHUNKS_PER_CORE
    return max(1, min(most, problem.streamed_bytes // _LEAST_CHUNK_BYTES))


def chunks(count: int, wanted: int, multiple: int = 1) -> tuple[int, int]:
    """Cuts `count` steps into at most `wanted` chunks. Returns their size, and how many."""
    size = max(1, loops.ceil_div(count, wanted * multiple)) * multiple
    return size, max(1, loops.ceil_div(count, size))


def lane_count(caps: DeviceCaps, element_bytes: int) -> int:
    """Work-items in a group that is to run as one SIMD register."""
    lanes = min(max(caps.vector_bytes // element_bytes, _LEAST_LANES), _MOST_LANES)
    return min(lanes, loops.floor_power_of_two(caps.max_group_size))
