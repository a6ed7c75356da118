"""The answer that every library must give for a workload."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from syclprims._tools.bench.workload import Workload


def expected(workload: Workload, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """NumPy's answer, in double precision where there is rounding."""
    if workload.rounds:
        arrays = [
            a.astype(np.result_type(a, np.float64)) if a.dtype.kind in "fc" else a for a in arrays
        ]
    return np.asarray(workload.with_numpy_api(np, workload.viewed(arrays)))


def require_right(workload: Workload, got: NDArray[Any], want: NDArray[Any]) -> None:
    if got.shape != want.shape:
        right = False
    elif got.dtype.kind in "fc" and workload.rounds:
        precision = np.finfo(got.dtype)
        with np.errstate(over="ignore"):
            rounded = want.astype(got.dtype)
        tolerance = max(2 * float(precision.eps), workload.tolerance)
        scale = float(np.abs(want).max()) if workload.cancels else 0
        floor = float(precision.tiny) + workload.tolerance * scale
        right = bool(np.allclose(got, rounded, rtol=tolerance, atol=floor))
    else:
        right = bool(np.array_equal(got, want))
    if not right:
        raise ArithmeticError(f"{workload}: the result differs from NumPy's")
