"""How a scatter or a segment reduction combines the updates that land in one place."""

import functools
from dataclasses import dataclass

from syclprims._ir import dtypes
from syclprims._ir.bag_problem import BAG_FINISH_PARAMETERS, POOL_PARAMETERS
from syclprims._ir.dtypes import FLOAT16, INT64
from syclprims._ir.expressions import (
    ACCUMULATOR,
    Apply,
    Constant,
    Expr,
    Opaque,
    Outputs,
    Select,
    Stored,
    Variable,
    Where,
    cast,
)
from syclprims._ir.functors import Functor, Functors, Reducer
from syclprims._ir.reducers import ANY_STEP_BITS, Reduction, reduction_for
from syclprims._ir.sources import defines, include
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._ir.ufuncs import ufunc

REDUCTIONS = ("sum", "prod", "mean", "max", "min")
SIZE = Variable("size", INT64)
"""In an epilogue, the number of entries that went into `acc`."""
_ACC = Variable("acc", ACCUMULATOR)


@dataclass(frozen=True, eq=False)
class Combination:
    """The functors that bag/common.cl describes, and what kernels may assume of them.

    Attributes:
        mode: One of REDUCTIONS, or None if the last update wins. Then there is no `reduction`.
        has_old: Whether the epilogue takes the target's earlier value.
        needs_size: If not, it needs only to know whether `acc` has left the identity.
        is_stepwise: Whether applying the updates to the target one at a time gives the same result.
    """

    mode: str | None
    reduction: Reduction | None
    functors: Functors
    updates: DType
    result: DType
    has_old: bool
    needs_size: bool
    is_stepwise: bool


def encoded(value: Expr) -> Expr:
    """A number as memory holds it."""
    return Apply("to_half", Opaque("ushort"), value) if value.dtype == FLOAT16 else value


@functools.lru_cache(maxsize=256)
def for_scatter(
    mode: str | None, include_self: bool, target: DType, updates: DType, caps: DeviceCaps
) -> Combination:
    old, element = Variable("old", ACCUMULATOR), Stored("element", updates)
    if mode is None:
        reduction, stored = None, dtypes.stored(target)
        code = defines({"ACC_T": stored.ctype}) + include("reducers/last.cl")
        reducer = Reducer(code, stored.size, stored, dtypes.needs_fp64(target))
        moved = Variable("element", ACCUMULATOR)
        value = moved if updates == target else encoded(cast(element, target))
        result: Expr = _ACC
    else:
        wraps = target.kind in "biu"
        working = target if wraps else dtypes.common(caps, target, updates)
        reduction = reduction_for(mode, working, working, ANY_STEP_BITS, caps)
        reducer, value = reduction.reducer, reduction.lifted(reduction.prepared(element))
        size = ufunc("add", SIZE, Constant(include_self, INT64))
        own = reduction.lifted(reduction.prepared(Stored("old", target)))
        acc = Apply("merge", reduction.value, own, _ACC) if include_self else None
        result = encoded(cast(reduction.finished(cast(size, reduction.count_dtype), acc), target))
    outputs = Outputs({"target": Select(SIZE, result, old, "target_t")})
    functors = Functors(
        Functor("map", POOL_PARAMETERS, value),
        Functor("finish", f"{BAG_FINISH_PARAMETERS}, old_t old", outputs),
        reducer,
    )
    is_exact = mode in ("max", "min") or target.kind in "biu"
    return Combination(
        mode,
        reduction,
        functors,
        updates,
        target,
        has_old=True,
        needs_size=mode in (None, "mean") or not include_self,
        is_stepwise=mode is None or (include_self and is_exact),
    )


@functools.lru_cache(maxsize=256)
def for_segments(mode: str, source: DType, step_bits: int, caps: DeviceCaps) -> Combination:
    reduction = reduction_for(mode, source, None, step_bits, caps)
    value = reduction.lifted(reduction.prepared(Stored("element", source)))
    finish = Functor("finish", BAG_FINISH_PARAMETERS, Outputs({"target": pooled(reduction)}))
    functors = Functors(Functor("map", POOL_PARAMETERS, value), finish, reduction.reducer)
    needs_size = mode not in ("sum", "prod")
    return Combination(
        mode, reduction, functors, source, reduction.result, False, needs_size, False
    )


def pooled(reduction: Reduction, size: Expr = SIZE, acc: Expr | None = None) -> Expr:
    """The result of a bag. An empty one gives 0, or 1 for a product."""
    result = reduction.finished(cast(size, reduction.count_dtype), acc)
    return Where(size, result, Constant(reduction.mode == "prod", reduction.result))
