"""Lowers a kernel that computes one reduction, or several over the same axes."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from syclprims._compiler.binding import Binder
from syclprims._compiler.bodies import Across, Unbound, has_whole_source, is_plain_read
from syclprims._ir import dtypes, loops
from syclprims._ir.dtypes import FLOAT16, INT64
from syclprims._ir.expressions import (
    ACCUMULATOR,
    Apply,
    Constant,
    Expr,
    Load,
    Member,
    Position,
    Scalar,
    Struct,
    Variable,
    cast,
    interned,
)
from syclprims._ir.functors import ELEMENT_PARAMETERS, FINISH_PARAMETERS, Functor, Functors, Reducer
from syclprims._ir.problems import ReduceProblem, Role
from syclprims._ir.ranking import key_dtype, ordered_key
from syclprims._ir.reducers import (
    AVERAGING_MODES,
    POSITION_MODES,
    Reduction,
    reduction_for,
    shielded,
    step_bits,
)
from syclprims._ir.sources import defines, include
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._ir.ufuncs import ufunc

# Each takes a register or two for every block that a work-item has in flight.
MOST_REDUCTIONS = 6
_OPERATIONS = dict.fromkeys(["sum", "mean", "l1"], "SUM") | {"prod": "PRODUCT"}
"""Those of reducers/several.cl, for the modes that it has."""
_OPERATIONS |= {"max": "GREATEST", "any": "GREATEST", "min": "LEAST", "all": "LEAST"}


def reductions_in(
    nodes: Sequence[Unbound], steps: int, caps: DeviceCaps
) -> dict[Across, Reduction]:
    found = {}
    for node in nodes:
        if type(node) is Across:
            _, mode, detail = node.subject[0]
            dtype = detail[1] if len(detail) > 1 else None
            found[node] = reduction_for(mode, node.children[0].dtype, dtype, step_bits(steps), caps)
    return found


def can_share_a_kernel(nodes: Sequence[Unbound], steps: int, caps: DeviceCaps) -> bool:
    parts = reductions_in(nodes, steps, caps)
    if len(parts) == 1:
        return True
    if not all(_can_be_a_member(*pair, caps) for pair in parts.items()):
        return False
    members = [dtype for part in parts.values() for dtype in _member_dtypes(part)]
    counters = {node.subject[1] for node in parts} - {None}
    is_even = len({dtype.itemsize for dtype in members}) == 1
    return is_even and len(members) <= MOST_REDUCTIONS and len(counters) <= 1


def _can_be_a_member(node: Across, part: Reduction, caps: DeviceCaps) -> bool:
    if part.mode in POSITION_MODES:
        # Its merge is slower than argmax's own. On a CPU, only a saved pass over memory repays it.
        pays = caps.is_gpu or has_whole_source(node)
        return pays and part.value.itemsize == part.reducer.member.size
    return part.mode in _OPERATIONS and part.value.kind != "c"


def _member_dtypes(part: Reduction) -> list[DType]:
    return [key_dtype(part.value)] * 2 if part.mode in POSITION_MODES else [part.value]


def count_of(node: Across, steps: int, dtype: DType, binder: Binder) -> Any:
    """What a mean or a variance divides by."""
    _, mode, detail = node.subject[0]
    if mode not in AVERAGING_MODES:
        return interned(Constant, 1, INT64)
    count = max(steps - detail[0], 0) if detail else steps
    return interned(Scalar, binder.constant(node, dtypes.scalar_slot(count, dtype)), dtype)


def reduction_problem(nodes: Sequence[Unbound], caps: DeviceCaps) -> ReduceProblem:
    first, *_ = [node for node in nodes if type(node) is Across]
    term, reduced = first.children[0], first.axes
    binder = Binder(nodes, caps, {term: "source"})
    steps = math.prod([binder.loops[axis] for axis in reduced])
    parts, ordinal = reductions_in(nodes, steps, caps), None

    def result(node: Across, *arguments: Expr) -> Any:
        nonlocal ordinal
        if counter := node.subject[1]:
            ordinal = binder.operand(node, Role.COUNTER, counter)
        count = count_of(node, steps, parts[node].count_dtype, binder)
        number = None
        if len(parts) > 1:
            number = interned(_member, list(parts).index(node), _member_dtypes(parts[node])[-1])
        elif parts[node].takes_step_count:
            slot = dtypes.scalar_slot(steps, INT64)
            number = interned(Scalar, binder.constant("step_count", slot), INT64)
        return interned(_result, parts[node], number, count, node.dtype)

    binder.bind({Across: result})
    # A store that moves along the reduced axes is made by the prologue.
    early = [x for x in binder.stores if any(map(x.view.strides.__getitem__, reduced))]
    outputs = binder.outputs([store for store in binder.stores if store not in early])
    stores = tuple([(binder.operand(x, Role.TABLE, x.view), binder.values[x]) for x in early])
    terms = tuple([(part, binder.values[node.children[0]]) for node, part in parts.items()])
    axes, operands = binder.nest(Role.INPUT, Role.TABLE, Role.COUNTER, Role.LATE_INPUT)
    is_bare = is_plain_read(term) and len(operands) == 2 and len(parts) == 1
    return ReduceProblem.over(
        *loops.apart(axes, reduced),
        operands,
        dtype=term.dtype,
        functors=interned(_functors, binder.settings, caps, terms, ordinal, stores, outputs),
        byte_reducer=parts[first].byte_reducer(term.dtype) if is_bare else None,
        **binder.fields,
    )


def _member(number: int, dtype: DType) -> Expr:
    return Member(Variable("acc", ACCUMULATOR), f"part{number}", dtype)


def _result(reduction: Reduction, number: Expr | None, count: Expr, dtype: DType) -> Expr:
    return cast(reduction.contracted(count, number), dtype)


def _functors(
    settings: Any,
    caps: DeviceCaps,
    terms: Sequence[tuple[Reduction, Expr]],
    ordinal: str | None,
    stores: Sequence[tuple[str, Expr]],
    outputs: Expr,
) -> Functors:
    parts, values = [part for part, _ in terms], [part.prepared(term) for part, term in terms]
    if any(type(term) is not Load for _, term in terms):
        values = [shielded(value, caps) for value in values]
    position = Position(ordinal) if ordinal else None
    if len(parts) == 1:
        reducer, lifted = parts[0].reducer, parts[0].lifted(values[0], position)
    else:
        members = [_members_of(*pair, position, caps) for pair in zip(parts, values, strict=True)]
        reducer, lifted = _several(parts), Struct(ACCUMULATOR, [*itertools.chain(*members)])
    for name, value in stores:
        lifted = _Storing(name, value, lifted)
    finish = Functor("finish", FINISH_PARAMETERS, outputs)
    return Functors(Functor("map", ELEMENT_PARAMETERS, lifted), finish, reducer, **dict(settings))


def _members_of(part: Reduction, value: Expr, place: Expr | None, caps: DeviceCaps) -> list[Expr]:
    """For one element. The key of argmin is reversed, but for NaN, which wins either way."""
    if part.mode not in POSITION_MODES or place is None:
        return [value]
    unsigned, is_float = key_dtype(part.value), part.value.kind == "f"
    if part.mode == "argmin":
        value = ufunc("negative" if is_float else "invert", value)
    key = ordered_key(Apply(f"as_{dtypes.value_ctype(unsigned)}", unsigned, value), part.value)
    return [shielded(key, caps), cast(place, unsigned)]


class _Storing(Expr):
    """`result`, once `value` has been stored at the current step of `operand`."""

    is_plain = False

    def __init__(self, operand: str, value: Expr, result: Expr) -> None:
        super().__init__(result.type, value, result)
        self._element = f"c.{operand}[at.of[AT_{operand}]]"

    def render(self, *children: str) -> str:
        value, result = children
        stored = f"to_half({value})" if self.children[0].type == FLOAT16 else value
        return f"({self._element} = {stored}, {result})"


def _several(parts: Sequence[Reduction]) -> Reducer:
    """Its accumulator has the members `part0`, `part1` and so on."""
    members = []
    for number, part in enumerate(parts):
        value, name = _member_dtypes(part)[-1], f"part{number}"
        ctype, operation = dtypes.value_ctype(value), _OPERATIONS.get(part.mode, "PLACE")
        if operation == "PLACE":
            members.append(f"DO({ctype}, {name}_key, 0, GREATEST)")
        neutral = {"SUM": "0", "PRODUCT": "1"}.get(operation)
        neutral = neutral or dtypes.limit(value, highest=operation != "GREATEST")
        operation = "FLOAT_SUM" if operation == "SUM" and value.kind == "f" else operation
        members.append(f"DO({ctype}, {name}, {neutral}, {operation})")
    size = parts[0].value.itemsize
    return Reducer(
        defines({"EACH_PART(DO)": " ".join(members)}) + include("reducers/several.cl"),
        size * len(members),
        dtypes.bits(size),
        any(part.reducer.fp64 for part in parts),
    )
