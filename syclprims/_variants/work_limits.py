"""Keeps each launch on a GPU far shorter than the time after which the system resets the device.

Groups never wait for each other, so a long launch runs as pieces, each with a range of its groups.
That changes no bit of a result. But a piece lasts as long as its longest work-item. So a kernel
that walks a row shares it among `least_parts` work-items, and one that sizes its grid by the device
has such a grid for each of `least_launches`.
"""

import struct

from syclprims._ir.loops import ceil_div, footprint
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Problem, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants.step_costs import greatest_step_cost, step_cost

MOST_PIECES = 1 << 15
"""Of one launch. A plan holds them all."""

# What a launch may cost for each work-item that the device holds. A full execution unit of Intel's
# slowest GPUs, at 750 MHz, gives each of its work-items this many instructions in 0.6 seconds.
_RESIDENT_ITEM_COST = 1 << 25
# With a reset sooner than this, as on Windows, it may cost only a part of that.
_AMPLE_SECONDS = 8
# A piece has work-items to fill the device this many times, so that little of it runs half empty.
_WAVES = 4
# With fewer, a work-item's share would be no larger than the partial result that it leaves.
_LEAST_STEPS = 16
# No GPU has the memory for an array of this many elements.
_IMPOSSIBLE_SIZE = 1 << 42


def least_parts(problem: Problem, caps: DeviceCaps, steps: int) -> int:
    """Among how many work-items `steps` steps of the problem must be shared."""
    if not caps.is_gpu or steps <= _steps_within_limit(greatest_step_cost(problem), caps):
        return 1
    return ceil_div(steps, _steps_within_limit(step_cost(problem), caps))


def _steps_within_limit(cost: int, caps: DeviceCaps) -> int:
    return max(_item_budget(caps) // (_WAVES * cost), _LEAST_STEPS)


def _item_budget(caps: DeviceCaps) -> int:
    return _RESIDENT_ITEM_COST * min(caps.reset_seconds, _AMPLE_SECONDS) // _AMPLE_SECONDS


def least_launches(problem: Problem, caps: DeviceCaps, steps: int) -> int:
    """Among how many launches `steps` steps of the problem must be shared."""
    if not caps.is_gpu:
        return 1
    budget = _item_budget(caps) * caps.resident_items
    if steps * greatest_step_cost(problem) <= budget:
        return 1
    return ceil_div(steps * step_cost(problem), budget)


def piece_count(problem: Problem, caps: DeviceCaps, steps: int, groups: int) -> int:
    """For a launch whose `groups` have like shares of its `steps`."""
    launches = least_launches(problem, caps, steps)
    if launches == 1 or _has_impossible_output(problem):  # whose allocation will raise
        return 1
    if launches > MOST_PIECES:
        raise ValueError(
            f"the call has {problem.total_steps:.1e} steps, which would take this GPU {launches} "
            f"launches of up to a second each; the most is {MOST_PIECES}, so work on slices"
        )
    return min(launches, groups)


def _has_impossible_output(problem: Problem) -> bool:
    nest, *_ = problem.nests.values()
    return any(footprint(nest, k) >= _IMPOSSIBLE_SIZE for k in problem.having(Role.OUTPUT))


def pieces_of(launch: Launch) -> list[Launch]:
    """The launches that stand for one with several `pieces`. Each struct ends with its number."""
    return [
        launch._replace(fields=launch.fields + struct.pack("qq", number, launch.pieces), pieces=1)
        for number in range(launch.pieces)
    ]
