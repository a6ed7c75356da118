"""fuse: the decorator that runs a dpnp function as few kernels."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, overload

from syclprims.selector import Explanation

P = ParamSpec("P")
R = TypeVar("R")


@overload
def fuse(function: Callable[P, R], /, *, strict: bool = False) -> Callable[P, R]: ...
@overload
def fuse(*, strict: bool = False) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def fuse(function: Any = None, /, *, strict: bool = False) -> Any:
    """Makes a function that uses dpnp run as a few generated kernels.

    The function's Python runs on every call, and its dpnp calls are recorded instead of run. They
    are launched when a value is needed, or when it returns. It gives the same values to within
    rounding, and the same dtypes, shapes, writes, views and errors. What can't fuse, dpnp runs.

    Args:
        function: Any code that uses dpnp, with whatever it calls.
        strict: Whether a call that can't fuse raises FusionError.

    Examples:
        >>> @sp.fuse
        ... def distances(x, y):
        ...     return dpnp.sqrt(((x[:, None] - y) ** 2).sum(axis=-1))
        >>> x = dpnp.array([[0, 0], [3, 4]], dtype="f4")
        >>> print(distances(x, x)[0], len(sp.explain(distances, x, x).launches))
        [0. 5.] 1
    """
    if function is None:
        return functools.partial(fuse, strict=strict)
    if not callable(function):
        raise TypeError(f"function is {function!r}; write @sp.fuse or @sp.fuse(strict=True)")

    @functools.wraps(function)
    def fused(*args: Any, **kwargs: Any) -> Any:
        return _calls().run_fused(function, args, kwargs, strict)

    def explain(*args: Any, **kwargs: Any) -> Explanation:
        explanation: Explanation = _calls().explain_fused(function, args, kwargs)
        return explanation

    vars(fused).update(_explain=explain, _describe=None)
    return fused


@functools.cache
def _calls() -> Any:
    """Importing it loads dpnp, and sets the hooks."""
    from syclprims._dpnp import calls

    return calls
