"""What a call returned, as a recipe that makes it afresh."""

from collections.abc import Callable
from typing import Any

import dpnp

from syclprims._dpnp.replay.listed import LISTED
from syclprims._dpnp.replay.reach import MOST_VALUES, Reach, atom_key
from syclprims._runtime.sycl.places import array_holding
from syclprims._tracing.refusals import Unreplayable

_CONSTANT, _REACHED, _ARRAY, _CONTAINER, _INSTANCE = range(5)
_CONTAINERS: dict[type, Callable[[list[Any]], Any]] = {
    tuple: tuple,
    list: list,
    dict: lambda parts: dict(zip(parts[: len(parts) // 2], parts[len(parts) // 2 :], strict=True)),
    slice: lambda parts: slice(*parts),
}


class Results:
    """Each node comes after its parts, and names them by number. The last is the whole.

    Args:
        position_of: It says where an array is, as something with a `slot`.

    Attributes:
        slots: Those that its arrays are in.
        digest: Equal for equal recipes.
    """

    def __init__(self, value: Any, reach: Reach, position_of: Callable[[Any], Any]) -> None:
        self._nodes: list[tuple[int, Any, Any]] = []
        try:
            self._add(value, reach, position_of, {})
        except RecursionError:
            raise Unreplayable("it returns a container that holds itself") from None
        self.slots = {what.slot for how, what, _ in self._nodes if how == _ARRAY}
        self.digest = hash(tuple([x[:2] if x[0] == _CONSTANT else x for x in self._nodes]))

    def _add(self, value: Any, reach: Reach, position_of: Any, numbers: dict[int, int]) -> int:
        """The number of its node. `numbers` has those of the values so far, by `id`."""

        def add(part: Any) -> int:
            return self._add(part, reach, position_of, numbers)

        if id(value) in numbers:
            return numbers[id(value)]
        kind = type(value)
        node: tuple[int, Any, Any]
        if (key := atom_key(value)) or id(value) in LISTED:
            node = _CONSTANT, key or id(value), value
        elif id(value) in reach.numbers:
            node = _REACHED, reach.numbers[id(value)], ()
        elif kind is dpnp.ndarray:
            node = _ARRAY, position_of(value), ()
        elif kind in _CONTAINERS:
            node = _CONTAINER, kind, tuple(map(add, _parts_of(value)))
        elif id(kind) in reach.numbers and _is_plain(kind):
            items = tuple(map(add, tuple.__iter__(value))) if isinstance(value, tuple) else None
            members = add(vars(value)) if kind.__dictoffset__ else None
            node = _INSTANCE, reach.numbers[id(kind)], (items, members)
        else:
            raise Unreplayable(f"it returns a {kind.__name__}")
        if len(self._nodes) == MOST_VALUES:
            raise Unreplayable(f"it returns over {MOST_VALUES} values")
        self._nodes.append(node)
        return numbers.setdefault(id(value), len(self._nodes) - 1)

    def __len__(self) -> int:
        return len(self._nodes)

    def made(self, reached: list[Any], *whereabouts: Any) -> Any:
        """`whereabouts` is what a position takes to give its array's data."""
        made: list[Any] = []
        for how, what, parts in self._nodes:
            if how == _ARRAY:
                made.append(array_holding(what.over(*whereabouts)))
            elif how == _CONSTANT:
                made.append(parts)
            elif how == _REACHED:
                made.append(reached[what])
            elif how == _CONTAINER:
                made.append(_CONTAINERS[what]([*map(made.__getitem__, parts)]))
            else:
                made.append(_instance(reached[what], made, *parts))
        return made[-1]


def _parts_of(value: Any) -> Any:
    if type(value) is slice:
        return value.start, value.stop, value.step
    return (*value, *value.values()) if type(value) is dict else value


def _is_plain(cls: Any) -> bool:
    """Whether an instance is no more than a tuple and a `__dict__`."""
    has_slots = any(vars(base).get("__slots__") for base in cls.__mro__)
    is_simple = cls.__new__ is object.__new__ or issubclass(cls, tuple)
    return id(cls) not in LISTED and is_simple and not has_slots and not hasattr(cls, "__del__")


def _instance(cls: Any, made: list[Any], items: Any, members: int | None) -> Any:
    new = object.__new__(cls) if items is None else tuple.__new__(cls, map(made.__getitem__, items))
    if members is not None:
        vars(new).update(made[members])
    return new
