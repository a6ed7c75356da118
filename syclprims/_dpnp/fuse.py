"""fuse: the decorator that runs a dpnp function as few kernels."""

import copy
import functools
import operator
import os
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, overload

from syclprims._dpnp.replay.history import History

if TYPE_CHECKING:
    from syclprims._tracing.recorder import Strictness

P = ParamSpec("P")
R = TypeVar("R")


@overload
def fuse(
    function: Callable[P, R], /, *, strict: bool = False, allow: Iterable[str] = ()
) -> Callable[P, R]: ...
@overload
def fuse(
    *, strict: bool = False, allow: Iterable[str] = ()
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def fuse(function: Any = None, /, *, strict: bool = False, allow: Iterable[str] = ()) -> Any:
    """Makes a function that uses dpnp run as a few generated kernels.

    Its dpnp calls are recorded instead of run, and launched when a value is needed or when it
    returns. It gives the same values to within rounding, and the same dtypes, shapes, writes, views
    and errors. What can't fuse, dpnp runs. A call that is sure to record the same as earlier ones
    skips the Python, and replays their launches. With `SYCLPRIMS_FUSE=0` in the environment, the
    plain function is called.

    Args:
        function: Any code that uses dpnp, with whatever it calls.
        strict: Whether a call that can't fuse raises FusionError.
        allow: With `strict`, the calls that may stay dpnp's. Each is a function's name as `explain`
            lists it, such as "matmul", or a submodule's, such as "random".

    Examples:
        >>> @sp.fuse
        ... def distances(x, y):
        ...     return dpnp.sqrt(((x[:, None] - y) ** 2).sum(axis=-1))
        >>> x = dpnp.array([[0, 0], [3, 4]], dtype="f4")
        >>> print(distances(x, x)[0], len(sp.explain(distances, x, x).launches))
        [0. 5.] 1
    """
    is_many = isinstance(allow, Iterable) and not isinstance(allow, str)
    names: list[Any] = [*allow] if is_many else [allow]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f'allow is {allow!r}; it must be names, such as ("matmul", "random")')
    again = functools.partial(fuse, strict=strict, allow=names)
    strictness = (frozenset([name.removeprefix("dpnp.") for name in names]),) * bool(strict)
    if function is None:
        return again
    if isinstance(function, staticmethod | classmethod):
        return type(function)(again(function.__func__))
    if not callable(function):
        raise TypeError(f"function is {function!r}; write @sp.fuse or @sp.fuse(strict=True)")
    if not isinstance(function, FunctionType):
        return FusedObject(function, strictness)

    fused = functools.update_wrapper(_fused(function, strictness, History()), function)
    vars(fused).update(_describe=None, _explain=None)  # `explain` runs it, whatever it wraps
    return fused


def _fused(function: Any, strict: "Strictness", history: History) -> Any:
    def fused(*args: Any, **kwargs: Any) -> Any:
        if is_switched_off():
            return function(*args, **kwargs)
        return _calls().run_fused(function, args, kwargs, strict, history)

    return fused


FUSED_CODE = _fused(None, (), History()).__code__


def unwrapped(value: Any) -> tuple[Any, "Strictness"]:
    """What `fuse` was given, for what it returned."""
    if type(value) is FusedObject:
        return value.__wrapped__, value._strictness
    function, _, strict = [cell.cell_contents for cell in value.__closure__]
    return function, strict


def is_switched_off() -> bool:
    return os.environ.get("SYCLPRIMS_FUSE") == "0"


class FusedObject:
    """A callable with state of its own, such as a model. Its attributes are the original's."""

    __slots__ = ("__weakref__", "__wrapped__", "_replay_history", "_strictness")
    __wrapped__: Any
    _strictness: "Strictness"
    _replay_history: History
    _describe = _explain = None

    def __init__(
        self, original: Callable[..., Any], strict: "Strictness", history: History | None = None
    ) -> None:
        object.__setattr__(self, "_replay_history", history or History())
        object.__setattr__(self, "__wrapped__", original)
        object.__setattr__(self, "_strictness", strict)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_switched_off():
            return self.__wrapped__(*args, **kwargs)
        return _calls().run_fused(
            self.__wrapped__, args, kwargs, self._strictness, self._replay_history
        )

    def __getattribute__(self, name: str) -> Any:
        if name in _OWN_ATTRIBUTES:
            return object.__getattribute__(self, name)
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.__wrapped__, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self.__wrapped__, name)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """As a class's attribute, it binds if the original does."""
        bind = getattr(type(self.__wrapped__), "__get__", None)
        return (
            FusedObject(
                bind(self.__wrapped__, instance, owner), self._strictness, self._replay_history
            )
            if bind
            else self
        )

    def __reduce_ex__(self, protocol: object) -> Any:
        return FusedObject, (self.__wrapped__, self._strictness)

    def __copy__(self) -> "FusedObject":
        return FusedObject(copy.copy(self.__wrapped__), self._strictness)

    def __deepcopy__(self, memo: dict[int, Any]) -> "FusedObject":
        return FusedObject(copy.deepcopy(self.__wrapped__, memo), self._strictness)

    def __repr__(self) -> str:
        return f"fuse({self.__wrapped__!r})"


_OWN_ATTRIBUTES = {"__call__", "__class__", "__deepcopy__", "__reduce_ex__", "__wrapped__"}
_OWN_ATTRIBUTES |= {"_describe", "_explain", "_replay_history", "_strictness"}


def _forward(*functions: Callable[..., Any]) -> None:
    """Python looks for a method such as `__len__` on the class, and so past `__getattribute__`."""
    for function in functions:

        def method(self: FusedObject, *args: Any, function: Any = function) -> Any:
            return function(self.__wrapped__, *args)

        setattr(FusedObject, f"__{function.__name__}__", method)


_forward(bool, dir, iter, len, operator.contains)
_forward(operator.getitem, operator.setitem, operator.delitem)


@functools.cache
def _calls() -> Any:
    """Importing it loads dpnp, and sets the hooks."""
    from syclprims._dpnp import calls

    return calls
