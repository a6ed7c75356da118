"""explain: which kernel a call would run."""

from collections.abc import Callable
from typing import Any

from syclprims._dispatch.calls import Planner
from syclprims.selector import Explanation


def explain(operation: Callable[..., object], /, *args: Any, **kwargs: Any) -> Explanation:
    """Says which kernel `operation(*args, **kwargs)` would run, and why. It launches nothing.

    A fused function is the exception, since what it does may depend on its data. It is run, and
    then the arrays that it wrote to are restored, unless it has also stored an array where the
    program can reach it. The result's `undone` says which. Its other effects stay.

    Args:
        operation: A function of syclprims, one of your own kernels, or a fused function.
        *args: Its arguments.
        **kwargs: Its keywords.

    Examples:
        >>> why = sp.explain(sp.gather, dpnp.ones((100, 64), dtype="f4"), [3, 1], axis=0)
        >>> "map_general" in why.candidates
        True
    """
    if explain_call := getattr(operation, "_explain_call", None):  # it is fused, or wraps what is
        of_call: Explanation = explain_call(operation, args, kwargs)
        return of_call
    if describe := getattr(operation, "_describe", None):
        return Planner(describe(*args, **kwargs)).select().explanation
    if explain_itself := getattr(operation, "_explain", None):
        explanation: Explanation = explain_itself(*args, **kwargs)
        return explanation
    raise TypeError(f"operation is {operation!r}; it must be one of syclprims', such as sp.gather")
