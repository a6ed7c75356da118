"""Lets `explain` run a fused function, and then undo its writes to the arrays that were there.

An array that the function has stored somewhere can't be taken back. The writes then stay too, or
the program would be left with half of a step.
"""

import gc
import operator
import sys
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import dpnp
import numpy as np
from numpy.typing import NDArray

from syclprims._explanation import Explanation
from syclprims._runtime.backend import Memory, Queue
from syclprims._runtime.sycl.backend import BACKEND
from syclprims._runtime.sycl.launches import drain_all
from syclprims._runtime.sycl.places import byte_range, place_of
from syclprims._tracing.hazards import launch_all
from syclprims._tracing.placeholders import Postponed, current_data, is_raw
from syclprims._tracing.runs import Run
from syclprims._tracing.state import unhooked

_CODE = (ModuleType, FunctionType, type)
_LIBRARIES = {"dpctl", "dpnp", "numpy", "syclprims", *sys.stdlib_module_names}
_ARRAYS = (dpnp.ndarray, dpnp.tensor.usm_ndarray)


class DryRun:
    """An observer. `first` explains the first kernel that was launched.

    Args:
        roots: The function and its arguments.
    """

    def __init__(self, roots: list[Any]) -> None:
        self._bound = _reachable(roots)
        # What was recorded or put off before is no part of this call, and mustn't be undone.
        for array in self._bound:
            while isinstance(data := current_data(array), Postponed):
                data.resolve()
        launch_all("it explains a call")
        self.first: Explanation | None = None
        self._roots = roots
        self._new: set[range] = set()
        self._old: dict[range, Memory] = {}
        self._saved: dict[range, tuple[Queue, Any, NDArray[Any]]] = {}
        for data in filter(is_raw, self._bound):  # no guard sees writes to these
            self.before_use(data, may_write=True)

    def before_use(self, data: Any, may_write: bool) -> None:
        memory = BACKEND.memory_of(data)
        addresses = byte_range(memory)
        if addresses not in self._new:
            self._old[addresses] = memory  # held, so that no new array gets its address
            if may_write and addresses not in self._saved:
                queue = place_of(data).queue
                self._saved[addresses] = queue, memory, unhooked(queue.snapshot, memory)

    def after_creation(self, data: Any) -> None:
        """It may be only a new view, but then its memory has been used before."""
        addresses = byte_range(BACKEND.memory_of(data))
        if addresses not in self._old:
            self._new.add(addresses)

    def after_batch(self, run: Run) -> None:
        self.first = self.first or run.explanation
        self._new.update(map(byte_range, run.made))

    def undo(self, has_returned: bool) -> bool:
        """Whether it could. If the function raised, its traceback holds its new arrays."""
        bound = _reachable(self._roots)
        if len(bound) != len(self._bound) or any(map(operator.is_not, bound, self._bound)):
            return False
        known = filter(is_raw, map(current_data, bound))
        if self._saved.keys() - {byte_range(BACKEND.memory_of(data)) for data in known}:
            return False  # what holds it wasn't found, so it may have been swapped for another
        if has_returned and self._has_escaped() and (gc.collect() == 0 or self._has_escaped()):
            return False
        for queue, memory, contents in reversed(self._saved.values()):
            queue.wait()
            memory.copy_from_host(contents)
        return True

    def _has_escaped(self) -> bool:
        drain_all()  # an unfinished kernel holds its arguments
        held = [each for each in gc.get_objects() if type(each) is dpnp.tensor.usm_ndarray]
        return any(byte_range(BACKEND.memory_of(data)) in self._new for data in held)


def _reachable(roots: list[Any]) -> list[Any]:
    """The arrays of both classes behind containers, attributes, and the names that code uses."""
    found, waiting = [], roots.copy()
    seen: dict[int, object] = {}  # it holds each, so that no later one gets its id
    while waiting:
        value = waiting.pop()
        if issubclass(type(value), _ARRAYS):
            found.append(value)
        elif id(value) not in seen:
            seen[id(value)] = value
            waiting += _held_by(value)
    return found


def _held_by(value: Any) -> list[Any]:
    """A library's modules, classes and globals are left out, as they lead to the whole heap."""
    kind = type(value)
    if kind is FunctionType:
        named = [] if _is_library(value.__globals__.get("__name__")) else _named_by(value)
        return [*named, value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
    if issubclass(kind, ModuleType):
        members = [] if _is_library(value.__name__) else [*vars(value).items()]
        return [x for name, x in members if name[:2] != "__" and not issubclass(type(x), _CODE)]
    if kind is FrameType or (issubclass(kind, type) and _is_library(value.__module__)):
        return []
    has_objects = issubclass(kind, np.ndarray) and value.dtype.hasobject
    return [has_objects and value.tolist(), *gc.get_referents(value)]


def _is_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _named_by(function: FunctionType) -> list[Any]:
    """The globals that it may use, and the members of the program's modules among them."""
    names = _names_in(function.__code__)
    named = [*map(function.__globals__.get, names)]
    for each in named:  # it grows, for `package.module.name`
        if type(each) is ModuleType and not _is_library(each.__name__):
            members = map(vars(each).get, names)
            named += [x for x in members if not any(x is other for other in named)]
    return named


def _names_in(code: CodeType) -> list[str]:
    inner = [each for each in code.co_consts if type(each) is CodeType]
    return [*code.co_names, *[name for each in inner for name in _names_in(each)]]
