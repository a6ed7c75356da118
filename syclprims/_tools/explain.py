"""explain: which kernels a call would run."""

from collections.abc import Callable
from typing import Any

from syclprims._dispatch.calls import Planner
from syclprims._explanation import Explanation


def explain(operation: Callable[..., object], /, *args: Any, **kwargs: Any) -> Explanation:
    """Says which kernels `operation(*args, **kwargs)` would run, and why.

    For one of our operations or your own kernels, it launches nothing. Any other callable is run as
    if it were fused, since what it does may depend on its data. The dpnp arrays that it wrote to
    are then restored, unless it has also stored an array where the program can reach it. The
    result's `undone` says which. Its other effects stay.

    Args:
        operation: A function of syclprims, one of your own kernels, or code that uses dpnp.
        *args: Its arguments.
        **kwargs: Its keywords.

    Examples:
        >>> why = sp.explain(sp.gather, dpnp.ones((100, 64), dtype="f4"), [3, 1], axis=0)
        >>> "map_general" in why.candidates
        True
        >>> len(sp.explain(lambda x: dpnp.exp(-x * x), dpnp.ones(10**5)).launches)
        1
    """
    if not callable(operation):
        raise TypeError(f"operation is {operation!r}; it must be a function, such as sp.gather")
    if describe := getattr(operation, "_describe", None):
        return Planner(describe(*args, **kwargs)).select().explanation
    if explain_itself := getattr(operation, "_explain", None):
        explanation: Explanation = explain_itself(*args, **kwargs)
        return explanation
    from syclprims._dpnp.explaining import explain_function  # it imports dpnp

    return explain_function(operation, args, kwargs)
