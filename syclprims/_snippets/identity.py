"""A ReductionKernel's identity, for an accumulator of integers that may be unable to hold it."""

import re

from syclprims._ir.dtypes import BOOL, limit
from syclprims._ir.expressions import Apply, Expr, Member, Opaque, Where
from syclprims._ir.ufuncs import ufunc
from syclprims._snippets.accumulator import Accumulator
from syclprims._snippets.user_code import UserCode, Value

_INFINITY = re.compile(r"(-\s*)?\b(?:INFINITY|CUDART_INF_F|HUGE_VALF?)\b")
# The second member is the identity clamped to the type's range, and the first is it wrapped round.
# A float has no wrapped form. Nor has a bool, for which the first member is its truth.
_BOTH_WAYS = """({{ __auto_type _given = +({{}});
    const {0} _clamped = convert_{0}_sat(_given);
    ({0}2)((__typeof__(_given))0.5f != 0 ? _clamped : ({0})_given, _clamped); }})"""
_BOTH_TRUTHS = "({ __auto_type _given = +({}); (uchar2)(_given != 0, _given > 0); })"


def with_limits(identity: str, accumulator: Accumulator) -> str:
    """If all parts of the accumulator are integers of one type, infinities become its limits."""
    dtype, *others = set(accumulator.parts)
    if others or dtype.kind in "fc":
        return identity
    return _INFINITY.sub(lambda match: limit(dtype, highest=not match[1]), identity)


def identity_of(code: UserCode, accumulator: Accumulator, seen: Value) -> Expr:
    """The result of `acc_t identity(void)`, which snippets see as `seen`. It may call `merge`."""
    dtype, ctype = accumulator.dtype, accumulator.ctype
    if dtype is None or dtype.kind in "fc":
        exact = any(part.kind not in "fc" for part in accumulator.parts)
        return code.expression("identity", [], seen, exact=exact)
    # Out of range, 2**63 - 1 must clamp to serve `min`, and -1 must wrap to serve `&`.
    # The one to take is that which leaves the other unchanged.
    template = _BOTH_TRUTHS if dtype == BOOL else _BOTH_WAYS.format(ctype)
    both = code.expression("identity", [], Value("", Opaque(f"{ctype}2"), ""), within=template)
    wrapped, clamped = Member(both, "x", dtype), Member(both, "y", dtype)
    is_neutral = ufunc("equal", Apply("merge", dtype, wrapped, clamped), clamped)
    return Where(is_neutral, wrapped, clamped)
