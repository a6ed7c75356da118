"""Each workload as a call of syclprims."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import syclprims as sp
from syclprims._bench.peers import SAXPY_FACTOR
from syclprims._bench.workloads import SNIPPETS, Workload


@functools.cache
def _fused(operation: str) -> Callable[..., Any]:
    kind: Any = sp.ElementwiseKernel if operation == "saxpy" else sp.ReductionKernel
    kernel: Callable[..., Any] = kind(*SNIPPETS[operation], name=operation)
    return kernel


def our_call(
    workload: Workload, arrays: Sequence[Any]
) -> tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]:
    """The operation, its arguments and its keywords."""
    x, other, name = arrays[0], arrays[-1], workload.operation
    match name:
        case "gather" | "gather_elements":
            return getattr(sp, name), (x, other, workload.indexed_axis), {}
        case "bag":
            return sp.gather_reduce, (x, other), {}
        case "tile" | "broadcast" | "permute":
            return getattr(sp, name), (x, workload.argument), {}
        case "saxpy":
            return _fused(name), (SAXPY_FACTOR, x, other), {}
        case "distances":
            return _fused(name), (x[:, None, :], other[None, :, :]), {"axis": -1}
        case "fused_sum":
            return _fused(name), (x,), {"axis": workload.axis}
    return sp.contract, (x, name, workload.axis), {}
