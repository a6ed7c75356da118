"""How work is shared out on a CPU."""

from syclprims._core import loops
from syclprims._core.problems import Problem
from syclprims._core.specs import DeviceCaps

CPU_RANKS = (4, 8, 16)
"""A CPU seldom divides, so padding is nearly free."""
CPU_INDEX_BITS = 64

# Less work than this costs less than waking a thread.
_LEAST_PIECE_BYTES = 128 << 10
# Enough that a core which is slowed by others doesn't hold up the end.
_PIECES_PER_CORE = 16
# The sub-group sizes at which the CPU compiler makes good vector code.
_LEAST_LANES, _MOST_LANES = 4, 32


def piece_count(problem: Problem, caps: DeviceCaps) -> int:
    """Into how many tasks the problem is best cut."""
    most = caps.compute_units * _PIECES_PER_CORE
    return max(1, min(most, problem.streamed_bytes // _LEAST_PIECE_BYTES))


def pieces(count: int, wanted: int, multiple: int = 1) -> tuple[int, int]:
    """Cuts `count` steps into at most `wanted` pieces. Returns their size, and how many."""
    size = max(1, loops.ceil_div(count, wanted * multiple)) * multiple
    return size, max(1, loops.ceil_div(count, size))


def lane_count(caps: DeviceCaps, element_bytes: int) -> int:
    """Work-items in a group that is to run as one SIMD register."""
    lanes = min(max(caps.vector_bytes // element_bytes, _LEAST_LANES), _MOST_LANES)
    return min(lanes, loops.floor_power_of_two(caps.max_group_size))
