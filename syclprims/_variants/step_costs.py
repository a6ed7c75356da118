"""What one step of a problem may cost a GPU, in simple instructions of one work-item.

The figures are for Intel's slowest, and err on the high side. They size launches and choose nothing
else, so one that is too high only makes more launches of a job that already takes seconds.
"""

import functools

from syclprims._ir import dtypes, loops
from syclprims._ir.expressions import Expr, Opaque
from syclprims._ir.functors import Functors
from syclprims._ir.problems import Problem, Role

BYTE_COST = 16
"""Iris Xe runs 1e12 instructions in a second, or moves 20 to 60 GB."""
CALL_COST = 32
"""Of a function such as `exp`."""
_LOOP_COST = 16
_LINE_BYTES = 64
_LINE_COST = _LINE_BYTES * BYTE_COST
# Only the data centre's GPUs have doubles at full rate, and most emulate 64-bit integers.
_DOUBLE_FACTOR, _LONG_FACTOR = 16, 4
# A launch that was sized for more would not fill the device, and would end no sooner.
_MOST_USER_COST = 1 << 23
_CACHED_BYTES = 256 << 10
# A cache keeps the lines that this many neighbouring steps share.
_NEAR_STEPS = 64


def greatest_step_cost(problem: Problem) -> int:
    """That of a step whose every access misses the cache. It is quicker to find."""
    accesses = len(problem.operands) + problem.stray_accesses
    return _arithmetic_cost(problem.functors) + _LINE_COST * accesses


def step_cost(problem: Problem) -> int:
    nbytes = sum([_bytes_for_a_step(problem, k) for k in range(len(problem.operands))])
    memory = round(BYTE_COST * nbytes) + _LINE_COST * problem.stray_accesses
    return _arithmetic_cost(problem.functors) + memory


@functools.lru_cache(maxsize=512)
def _arithmetic_cost(functors: Functors) -> int:
    user_cost = functors.user_cost * (_DOUBLE_FACTOR if functors.fp64 else 1)
    cost = _LOOP_COST + min(user_cost, _MOST_USER_COST)
    if reducer := functors.reducer:
        merge = 2 * CALL_COST if reducer.is_costly else reducer.size
        cost += merge * (_DOUBLE_FACTOR if reducer.fp64 else 1)
    return cost + sum([_node_cost(node) for node in functors.nodes if node.children])


def _node_cost(node: Expr) -> int:
    cost = 1 if node.is_plain else CALL_COST
    if isinstance(node.type, Opaque):
        return cost
    if dtypes.needs_fp64(node.type):
        return cost * _DOUBLE_FACTOR
    return cost * _LONG_FACTOR if node.type.itemsize == 8 else cost


def _bytes_for_a_step(problem: Problem, number: int) -> float:
    """What an operand moves through memory, in whole lines, shared among neighbouring steps."""
    role, size = problem.operands[number].role, problem.operands[number].element.size
    is_table = role is Role.TABLE
    span = loops.reach(problem.axes, number) + is_table * problem.looked_up_span
    if role is Role.COUNTER or span * size < _CACHED_BYTES:
        return 0

    indices = problem.having(Role.INPUT) if problem.table_axes else []
    steps, runs, run_bytes = 1, 1, size
    for extent, strides in problem.walk:
        stride_bytes = abs(strides[number]) * size
        picks_anew = is_table and (not stride_bytes or any(strides[k] for k in indices))
        if picks_anew or stride_bytes > max(run_bytes, _LINE_BYTES):
            runs *= extent
        else:
            run_bytes += stride_bytes * (extent - 1)
        steps *= extent
        if steps >= _NEAR_STEPS:
            break
    nbytes = runs * max(run_bytes, _LINE_BYTES) / max(steps, 1)
    if role in (Role.OUTPUT, Role.LATE_INPUT):  # a reduction stores at few of its steps
        nbytes *= min(1, loops.footprint(problem.axes, number) / max(problem.total_steps, 1))
    return nbytes
