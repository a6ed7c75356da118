"""What the decompositions share.

A decomposition takes its function's arguments and runs as the program's own code does, so it may
wait for a value. It declines as a handler does, and dpnp then gets the call. So it takes no
argument that dpnp would refuse, and writes to the program's arrays only in its last step.
"""

import warnings
from collections.abc import Callable
from typing import Any

import dpnp

from syclprims._dpnp import hooks
from syclprims._dpnp.handlers import operands
from syclprims._dpnp.handlers.operands import Handler
from syclprims._runtime.lines import program_depth
from syclprims._runtime.sycl.places import Place, place_of
from syclprims._tracing.placeholders import current_data
from syclprims._tracing.refusals import Declined, Unfusable
from syclprims._tracing.state import thread


def decomposes(*keys: Any) -> Callable[[Handler], Handler]:
    """Each key is as a handler's. If a function has a handler too, that is tried first."""

    def hook(decomposition: Handler) -> Handler:
        hooks.decompositions.update(dict.fromkeys(keys, decomposition))
        return decomposition

    return hook


def recorded(handler: Callable[..., Any], *args: Any) -> Any:
    """The result of a handler that no function of dpnp's leads to."""
    assert thread.recorder is not None
    result = thread.recorder.record(handler, args, {})
    if type(result) is Declined:
        raise Unfusable(result.reason)
    return result


def place_of_array(array: Any) -> Place:
    return place_of(current_data(array))


def require_arrays(*values: object) -> None:
    """They must be on one queue."""
    for value in values:
        if not isinstance(value, dpnp.ndarray):
            raise Unfusable(f"it has a {type(value).__name__} where only a dpnp.ndarray fuses")
    if len({place_of_array(value).queue for value in values}) > 1:
        raise ValueError("the queues differ")


def require_real(*arrays: Any) -> None:
    require_arrays(*arrays)
    if any(array.dtype.kind == "c" for array in arrays):
        raise Unfusable("it fuses only for real values")


def require_flags(*values: object) -> None:
    if not all(type(value) is bool for value in values):
        raise TypeError("an option is no bool")


def axes_of(array: Any, axis: Any) -> tuple[int, ...]:
    """Those of a reduction, which must have elements."""
    if not (array.ndim and array.size):
        raise Unfusable("it fuses only for an array with axes and elements")
    given = range(array.ndim) if axis is None else operands.as_shape(axis)
    axes = tuple([range(array.ndim)[each] for each in given])
    if not axes or len(set(axes)) < len(axes) or isinstance(axis, list):
        raise ValueError("the axes must be an int, or a tuple of distinct ones")
    return axes


def warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=program_depth())
