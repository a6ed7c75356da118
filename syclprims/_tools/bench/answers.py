"""The answer that every library must give for a workload."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from syclprims._tools.bench.workload import Workload

_DOUBLE_TOLERANCE = 1e-10


def expected(workload: Workload, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """NumPy's answer, in double precision where there is rounding."""
    if workload.rounds:
        arrays = [
            a.astype(np.result_type(a, np.float64)) if a.dtype.kind in "fc" else a for a in arrays
        ]
    return np.asarray(workload.with_numpy_api(np, workload.viewed(arrays)))


def require_right(workload: Workload, got: NDArray[Any], want: NDArray[Any]) -> None:
    if got.shape != want.shape:
        raise ArithmeticError(f"{workload}: the result has shape {got.shape}, not {want.shape}")
    right = got == want
    if got.dtype.kind in "fc" and workload.rounds:
        precision = np.finfo(got.dtype)
        with np.errstate(over="ignore"):
            rounded = want.astype(got.dtype)
        tolerance = workload.tolerance if precision.bits < 64 else _DOUBLE_TOLERANCE
        floor = float(precision.tiny) + tolerance * (
            float(np.abs(want).max()) if workload.cancels else 0
        )
        right = np.isclose(got, rounded, max(2 * float(precision.eps), tolerance), floor)
    require_all(right, got, want, f"{workload}: ")


def require_all(
    right: NDArray[Any], got: NDArray[Any], want: NDArray[Any], label: str = ""
) -> None:
    if not right.all():
        first = tuple(map(int, np.unravel_index(np.argmin(right), right.shape)))
        raise ArithmeticError(
            f"{label}the result differs from NumPy's. {np.count_nonzero(~right)} of {got.size} "
            f"elements are wrong; at {first} it gave {got[first]}, and NumPy {want[first]}"
        )
