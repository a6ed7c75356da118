"""Several maps over the same loops as one instruction, whose values stay in registers.

Only functions that IEEE 754 or C defines exactly are joined, so a chain gives the bits that its
links would have given one by one.
"""

from typing import NamedTuple

from syclprims._ir import elementwise
from syclprims._ir.dtypes import BOOL, FLOAT16
from syclprims._ir.expressions import Expr
from syclprims._ir.specs import DType
from syclprims._ir.statements import COPY, AnyStatement, Kind, Op, Statement

CHAIN = "chain"
"""The name of a MAP whose `detail` is a Chain."""
UNIFORM, CONTIGUOUS, STRIDED = range(3)
"""How an operand moves along a row."""

_EXACT = {"add", "conjugate", "copy", "imag", "multiply", "negative", "real", "square", "subtract"}
_EXACT |= {"fold add", "positive", "power 2.0", "where"}
_EXACT_IF_REAL = {*_EXACT, *elementwise.CHAINED_POWERS.values(), "absolute", "average", "divide"}
_EXACT_IF_REAL |= {"equal", "greater", "greater_equal", "less", "less_equal", "not_equal"}
_EXACT_IF_REAL |= {"clip", "clip above", "clip below", "maximum", "minimum", "reciprocal", "sqrt"}
_EXACT_IF_REAL |= {"bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift"}
_EXACT_IF_REAL |= {"logical_and", "logical_not", "logical_or", "logical_xor", "right_shift"}


class ChainLink(NamedTuple):
    """An argument from 0 up is one of the chain's sources. `~k` is the result of link `k`."""

    op: Op
    result: DType
    arguments: tuple[int, ...]


class Chain(NamedTuple):
    """Its result is that of its last link.

    Attributes:
        walks: How the target and each source move along a row.
        width: The length of a row, if that is compiled in.
    """

    links: tuple[ChainLink, ...]
    walks: tuple[int, ...] = ()
    width: int = 0

    def expression(self, *sources: Expr) -> Expr:
        results: list[Expr] = []
        for op, dtype, arguments in self.links:
            values = [sources[k] if k >= 0 else results[~k] for k in arguments]
            results.append(elementwise.expression(op, dtype, False, *values))
        return results[-1]


def is_exact(statement: AnyStatement) -> bool:
    """Whether it may be a link. A copy of bools keeps bytes that a link would make 1."""
    if not isinstance(statement, Statement) or statement.op.kind is not Kind.MAP:
        return False
    op, target, sources = statement
    given = [each.dtype for each in sources]
    dtypes = [*given, *op.detail, target.dtype]
    kinds = {dtype.kind for dtype in dtypes}
    may_leave_range = not kinds.isdisjoint("fc") and any(
        x.kind in "iu" for x in dtypes[len(given) :]
    )
    if FLOAT16 in dtypes or may_leave_range or (op == COPY and given[0] == target.dtype == BOOL):
        return False
    return op.name in (_EXACT if "c" in kinds else _EXACT_IF_REAL)
