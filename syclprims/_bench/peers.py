"""Each workload as users of other libraries write it, and the answer that all must give."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from syclprims._bench.workloads import Workload

SAXPY_FACTOR = 2.5
# Without fusion the distances need a temporary, which this keeps to a few hundred megabytes.
_DISTANCE_ELEMENTS = 1 << 26


def _axis(workload: Workload) -> Any:
    axis = workload.axis
    return axis[0] if axis and len(axis) == 1 else axis


def _composed(xp: Any, mode: str, x: Any, **axis: Any) -> Any:
    match mode:
        case "l1":
            return xp.sum(abs(x), **axis)
        case "sum_square":
            return xp.sum(x * x, **axis)
        case "l2":
            return xp.sqrt(xp.sum(x * x, **axis))
        case "log_sum":
            return xp.log(xp.sum(x, **axis))
        case "log_sum_exp":
            return xp.log(xp.sum(xp.exp(x), **axis))
    return getattr(xp, mode.removeprefix("fused_"))(x, **axis)


def with_numpy_api(xp: Any, workload: Workload, arrays: Sequence[Any]) -> Any:
    """In NumPy, dpnp or CuPy."""
    x, other, argument = arrays[0], arrays[-1], workload.argument
    match workload.operation:
        case "gather":
            return xp.take(x, other, axis=workload.indexed_axis)
        case "gather_elements":
            return xp.take_along_axis(x, other, axis=workload.indexed_axis)
        case "bag":
            return xp.take(x, other, axis=0).sum(axis=1)
        case "tile":
            return xp.tile(x, argument)
        case "broadcast":
            return xp.broadcast_to(x, argument).copy(order="C")
        case "permute":
            return x.transpose(argument).copy(order="C")
        case "saxpy":
            return SAXPY_FACTOR * x + other
        case "distances":
            rows = max(1, _DISTANCE_ELEMENTS // other.size)
            blocks = [
                abs(x[first : first + rows, None] - other).sum(axis=-1)
                for first in range(0, len(x), rows)
            ]
            return xp.concatenate(blocks)
    return _composed(xp, workload.operation, x, axis=_axis(workload))


def with_torch(torch: Any, workload: Workload, arrays: Sequence[Any]) -> Any:
    x, other, argument, axis = arrays[0], arrays[-1], workload.argument, _axis(workload)
    dim = {} if axis is None else {"dim": axis}
    match workload.operation:
        case "gather":
            along = workload.indexed_axis % x.ndim
            taken = torch.index_select(x, along, other.view(-1))
            return taken.view(*x.shape[:along], *other.shape, *x.shape[along + 1 :])
        case "gather_elements":
            return torch.gather(x, workload.indexed_axis, other)
        case "bag":
            return torch.nn.functional.embedding_bag(other, x, mode="sum")
        case "tile":
            return torch.tile(x, argument)
        case "broadcast":
            return x.expand(argument).contiguous()
        case "permute":
            return x.permute(argument).contiguous()
        case "saxpy":
            return torch.add(other, x, alpha=SAXPY_FACTOR)
        case "distances":
            return torch.cdist(x, other, p=1)
        case "max" | "min":
            return getattr(torch, f"a{workload.operation}")(x, **dim)
        case "var" | "std":
            return getattr(torch, workload.operation)(x, correction=0, **dim)
        case "log_sum_exp" if dim:
            return torch.logsumexp(x, **dim)
    return _composed(torch, workload.operation, x, **dim)


def _rounds(workload: Workload) -> bool:
    moves = ("gather", "gather_elements", "tile", "broadcast", "permute")
    return workload.dtype.kind in "fc" and workload.operation not in moves


def expected(workload: Workload, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """NumPy's answer, in double precision where there is rounding."""
    if _rounds(workload):
        arrays = [
            a.astype(np.result_type(a, np.float64)) if a.dtype.kind in "fc" else a for a in arrays
        ]
    return np.asarray(with_numpy_api(np, workload, arrays))


def require_right(workload: Workload, got: NDArray[Any], want: NDArray[Any]) -> None:
    if got.shape != want.shape:
        right = False
    elif got.dtype.kind in "fc" and (_rounds(workload) or workload.dtype.kind not in "fc"):
        precision = np.finfo(got.dtype)
        with np.errstate(over="ignore"):
            rounded = want.astype(got.dtype)
        tolerance = max(2 * float(precision.eps), 1e-5)
        right = bool(np.allclose(got, rounded, rtol=tolerance, atol=float(precision.tiny)))
    else:
        right = bool(np.array_equal(got, want))
    if not right:
        raise ArithmeticError(f"{workload}: the result differs from NumPy's")
