"""Walks all that a call can reach, and describes it as a key.

Pure code comes by a value only from its arguments, its constants, its cells, the globals that it
names, the attributes that it names, the items of containers, and listed functions. So two calls
with equal keys do the same. The walk runs none of the program's code.
"""

import enum
import struct
from abc import ABC, ABCMeta, get_cache_token
from argparse import Namespace
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, EnumType, IntEnum, ReprEnum, StrEnum
from functools import cached_property, partial
from operator import is_
from types import (
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, Generic, NamedTuple, Protocol
from weakref import ref

import dpnp
import numpy as np

from syclprims._custom.arguments import Local
from syclprims._dpnp import fuse
from syclprims._dpnp.replay import listed
from syclprims._dpnp.replay.listed import ATTRIBUTE_USED_BY, LISTED
from syclprims._dpnp.replay.names import Names
from syclprims._dpnp.replay.scans import CONSTRUCTS, IDENTITY, STORE, TEXT, Scan, scan_of
from syclprims._explanation import WhyNotReplayed
from syclprims._ir.dtypes import NUMPY_SCALARS
from syclprims._runtime.lines import is_foreign, program_line
from syclprims._runtime.sycl.places import DEVICE_CLASSES, queue_under
from syclprims._tracing.refusals import Unreplayable

MOST_VALUES = 1 << 14
EXACT = {bool, bytes, int, str, type(None)}
"""Two equal values of one of these types mean the same."""

_PLAIN_BASES = {object, tuple, ABC, Generic, Protocol}
_BASES_OF_ENUMS = {Enum, IntEnum, ReprEnum, StrEnum, int, str}
_PLAIN_METACLASSES = {type, ABCMeta, EnumType, type(Protocol)}
_LIBRARIES = {"dpctl", "dpnp", "numpy", "syclprims"}
_FIELD = type(vars(NamedTuple("Pair", [("field", int)]))["field"])
_IS_BUILT_IN = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
_MISSING = object()
_bits, _two_bits = struct.Struct("d").pack, struct.Struct("2d").pack


class Refused(Exception):
    """A walk has ended after `value_count` values."""

    def __init__(self, why: WhyNotReplayed, value_count: int) -> None:
        super().__init__(why)
        self.why, self.value_count = why, value_count


def atom_key(value: Any) -> Any:
    """That of a value which is immutable and has no parts. For any other it is None."""
    if (kind := type(value)) in EXACT:
        return kind, value
    if kind is float or kind is complex:
        return kind, _two_bits(value.real, value.imag)
    if kind in NUMPY_SCALARS:
        return kind, value.tobytes()
    if kind is range:
        return kind, value.start, value.stop, value.step
    is_dtype = issubclass(kind, np.dtype) and value.isbuiltin == 1
    return (np.dtype, value.char) if is_dtype else None


class Reach:
    """What one call reaches, if its code uses no attribute but those of `names`.

    Attributes:
        values: Each, as often as it was met. The first is the function.
        arrays: Each dpnp array, once. The key doesn't describe them.
        numbers: By `id`, where each value that isn't a number or a string was first met.
        needed: The attributes that its code does use.
    """

    def __init__(self, function: Any, args: Any, kwargs: Mapping[str, Any], names: Names) -> None:
        self.values = values = [function, *args, *kwargs.values()]
        key: list[Any] = [len(args), *kwargs, None]
        self.key = key
        arrays: list[Any] = []
        numbers: dict[int, int] = {}
        self.arrays, self.numbers = arrays, numbers
        self.needed: set[str] = set()
        self._names = names
        self._scans: list[Scan] = []
        self._labels = [""] * len(values)
        self._in_classes: list[int] = []
        self._classes: dict[type, tuple[int, list[Any]]] = {}
        for self._at, value in enumerate(values):  # which grows
            if (kind := type(value)) in EXACT:
                key += kind, value
                if kind is str and "%" in value:
                    self.needed.add(TEXT)
            elif kind is float:
                key.append(_bits(value))
            elif (first := numbers.setdefault(id(value), self._at)) != self._at:
                key.append(first)
            elif kind is _ndarray:
                key.append(kind)
                arrays.append(value)
            elif id(value) in LISTED or value is _MISSING:
                key.append((id(value),))
                if id(value) in ATTRIBUTE_USED_BY:
                    self.needed.add(ATTRIBUTE_USED_BY[id(value)])
            else:
                key.append(kind if kind in _OPENERS else None)
                try:
                    _OPENERS.get(kind, Reach._open_other)(self, value)
                except Unreplayable as refusal:
                    raise Refused(
                        self._blaming(self._at, "uses", str(refusal)), len(values)
                    ) from None
        if IDENTITY in names.used:
            firsts: dict[int, int] = {}
            key += map(firsts.setdefault, map(id, values), range(len(values)))

    def class_members(self) -> set[str]:
        """The names of those that were followed and that the program's classes define."""
        return {self._labels[k] for k in self._in_classes if not _is_of_a_dataclass(self.values[k])}

    def _add(self, parts: Iterable[Any], labels: Iterable[str] | None = None) -> None:
        """They are described in their turn."""
        self.values += parts
        added = len(self.values) - len(self._labels)
        self._labels += [self._labels[self._at]] * added if labels is None else labels
        self.key.append(added)
        if len(self.values) > MOST_VALUES:
            raise Unreplayable(f"which leads to over {MOST_VALUES} values")

    def _add_members(self, members: Mapping[str, Any]) -> None:
        followed = self._names.followed
        found = {name: value for name, value in members.copy().items() if name in followed}  # type: ignore[attr-defined]
        self.key += found
        self._add(found.values(), found)

    def _open_sequence(self, value: Any) -> None:
        if len(value) > MOST_VALUES:
            raise Unreplayable(f"which has over {MOST_VALUES} items")
        self._add(value)

    def _open_dict(self, value: Any) -> None:
        self._open_sequence(value)
        self._add(value.values())

    def _open_ordered_dict(self, value: Any) -> None:
        self._open_dict(value)
        self._add((vars(value),))

    def _open_default_dict(self, value: Any) -> None:
        self._open_dict(value)
        self._add((value.default_factory,))

    def _open_function(self, function: Any) -> None:
        if id(function.__globals__) in listed.OUR_OPERATIONS:
            self.key.append(ref(function))
            return
        if function.__code__ is fuse.FUSED_CODE:
            self._open_fused(function)
        elif _is_of_a_dataclass(function):
            self._open_generated(function)
        else:
            self._open_code(function)
        if function.__dict__:
            self._add_members(vars(function))

    def _open_fused(self, fused: Any) -> None:
        function, strict = fuse.unwrapped(fused)
        self.key.append(strict)
        self._add((function,))

    def _open_generated(self, function: Any) -> None:
        """Only a dataclass's `__init__` calls anything. The others compare or hash its fields."""
        self.key.append(ref(function))
        if function.__name__ == "__init__":
            factories = [x for x in map(_contents, function.__closure__ or ()) if x is not object]
            self._add((function.__defaults__, function.__kwdefaults__, *factories))
            self.needed |= {"__post_init__", STORE}

    def _open_classmethod(self, method: Any) -> None:
        self.needed.add(CONSTRUCTS)
        self._add((method.__func__,))

    def _open_cached_property(self, member: Any) -> None:
        """A call that runs it changes the instance, and so isn't kept, unless that is a new one."""
        self._add((member.attrname, member.func if self._names.constructs else None))

    def _open_code(self, function: Any) -> None:
        self._scans.append(scan := scan_of(function.__code__))
        if scan.refusal:
            raise Refused(scan.refusal, len(self.values))
        self.key.append(scan)
        self.needed |= scan.attributes
        if scan.paths:
            self._add(*zip(*[self._global(function, path) for path in scan.paths], strict=True))
        if function.__defaults__ or function.__kwdefaults__:
            self._add((function.__defaults__, function.__kwdefaults__))
        if function.__closure__:
            contents, names = [*map(_contents, function.__closure__)], scan.code.co_freevars
            if "__class__" in names and not scan.names_class:  # `super()` makes none of it
                self._open_class(contents[place := names.index("__class__")])
                contents[place] = None
            self._add(contents, names)

    def _global(self, function: Any, path: tuple[str, ...]) -> tuple[Any, str]:
        """And its label. It follows a path through modules, and the rest are plain attributes."""
        if type(scope := function.__globals__) is not dict:
            raise Unreplayable("whose globals are not a plain dict")
        if (value := scope.get(path[0], _MISSING)) is _MISSING:
            value = function.__builtins__.get(path[0], _MISSING)
        for depth in range(1, len(path)):
            if type(value) is not ModuleType or path[depth] not in vars(value):
                self.needed.update(path[depth:])
                return value, ".".join(path[:depth])
            value = vars(value)[path[depth]]
        return value, ".".join(path)

    def _open_module(self, module: Any) -> None:
        members = vars(module)
        if "__getattr__" in members and module is not np:  # which only imports its submodules
            raise Unreplayable("a module with a `__getattr__`")
        names = [name for name in self._names.named if name in members]
        self.key += ref(module), *names
        self._add(map(members.get, names), names)

    def _open_class(self, cls: type) -> list[Any]:
        """It gives the descriptors of the slots that are followed."""
        # A dataclass uses all its fields to be made, or to be compared with a second instance.
        has_mutable_hash = getattr(vars(cls).get("__dataclass_params__"), "unsafe_hash", False)
        if cls in self._classes or self._names.constructs or has_mutable_hash:
            self.needed.update(getattr(cls, "__dataclass_fields__", ()))
        if known := self._classes.get(cls):
            self.key.append(known[0])
            return known[1]
        slots: list[Any] = []
        self._classes[cls] = len(self._classes), slots
        if type(cls) not in _PLAIN_METACLASSES:
            raise Unreplayable(f"as its class has the metaclass {type(cls).__name__}")
        for base in cls.__mro__:
            if base in _PLAIN_BASES or (type(cls) is EnumType and base in _BASES_OF_ENUMS):
                continue
            if (
                base.__flags__ & _IS_BUILT_IN
                or str(base.__module__).partition(".")[0] in _LIBRARIES
            ):
                raise Unreplayable(f"as the class {cls.__name__} can't be guarded")
            start = len(self.values)
            self.key.append(ref(base))
            self._add_members(vars(base))
            slots += [x for x in self.values[start:] if type(x) is MemberDescriptorType]
            self._in_classes += range(start, len(self.values))
        if isinstance(cls, EnumType):  # a lookup by value, or a loop, may give any member
            members: Iterable[Any] = cls.__members__.values()
            self._add([part for x in members for part in (x, x.value)])
        elif type(cls) is not type:
            self.key.append(get_cache_token())
        return slots

    def _open_other(self, value: Any) -> None:
        if key := atom_key(value):
            self.key.append(key)
        elif issubclass(cls := type(value), type):
            if value.__flags__ & _IS_BUILT_IN:
                raise Unreplayable("which may have an effect")
            if cls is not EnumType:
                self.needed.add(CONSTRUCTS)
            self._open_class(value)
        elif listed.is_our_kernel(cls):
            self.key.append(ref(value))
            self._add_members(vars(value))
        elif cls.__flags__ & _IS_BUILT_IN and callable(value):
            raise Unreplayable("which may have an effect")
        else:
            self._open_instance(value, cls)

    def _open_instance(self, value: Any, cls: type) -> None:
        slots = self._open_class(cls)
        if slots:
            self._add([_in_slot(x, value) for x in slots], [x.__name__ for x in slots])
        if cls.__dictoffset__:
            self._add_members(object.__getattribute__(value, "__dict__"))
        if issubclass(cls, tuple):
            self._add(tuple.__iter__(value))
        if type(cls) is EnumType:
            self.key.append(value.name)
        if TEXT in self._names.used:  # its `repr` may have its address
            self.key.append(id(value))

    def _open_queue(self, owner: Any) -> None:
        self.key += (queue := queue_under(owner)).target, queue.identity

    def _blaming(self, at: int, verb: str, rest: str = "") -> WhyNotReplayed:
        """It names the value at a place, and the first line that may lead to it."""
        label = self._labels[at]
        subject = f"`{label}`" if label else "an argument" if at else "a callable"
        return self.doubt(f"it {verb} {subject}{', ' * bool(rest)}{rest}", label.partition(".")[0])

    def doubt(self, reason: str, name: str = "") -> WhyNotReplayed:
        """At the first use of a name, or else at the start of the function."""
        scans = [scan for scan in self._scans if name in scan.lines] or self._scans
        if not scans:
            return WhyNotReplayed("<unknown>", 0, reason)
        code = scans[0].code
        return WhyNotReplayed(
            code.co_filename, scans[0].lines.get(name, code.co_firstlineno), reason
        )

    def change_to(self, later: "Reach") -> WhyNotReplayed | None:
        """What the call has changed, given a walk from after it."""
        same = [*map(is_, self.values, later.values)]
        if all(same) and self.key == later.key:
            return None
        longer = max(self, later, key=lambda reach: len(reach.values))
        return longer._blaming(min([*same, False].index(False), len(longer.values) - 1), "changes")


def reach_of(function: Any, args: Any, kwargs: Any, names: Names) -> tuple[Reach, Names]:
    """It walks again until `names` has all that the code uses. It may raise Refused."""
    while True:
        try:
            reach = Reach(function, args, kwargs, names)
        except TypeError as error:
            if is_foreign(error):
                raise
            why = WhyNotReplayed(*program_line(), f"it reaches a class that is odd ({error})")
            raise Refused(why, 0) from None
        if reach.needed <= names.used:
            return reach, names
        for name in sorted(filter(listed.is_unsafe, reach.needed)):
            why = reach.doubt(f"it uses `.{name}`, which may have an effect", name)
            raise Refused(why, len(reach.values))
        names = Names(names.used | reach.needed)


def _is_of_a_dataclass(member: Any) -> bool:
    """Whether `dataclass` wrote it."""
    return type(member) is FunctionType and member.__code__.co_qualname.startswith("__create_fn__.")


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _in_slot(slot: Any, instance: object) -> Any:
    try:
        return slot.__get__(instance)
    except AttributeError:
        return _MISSING


def _by_parts(*names: str) -> Callable[[Reach, Any], None]:
    return lambda reach, value: reach._add([getattr(value, name) for name in names])


_ndarray = dpnp.ndarray
_OPENERS: dict[type, Callable[[Reach, Any], None]] = {
    tuple: Reach._open_sequence,
    list: Reach._open_sequence,
    frozenset: Reach._open_sequence,
    set: Reach._open_sequence,
    dict: Reach._open_dict,
    OrderedDict: Reach._open_ordered_dict,
    defaultdict: Reach._open_default_dict,
    SimpleNamespace: _by_parts("__dict__"),
    Namespace: _by_parts("__dict__"),
    FunctionType: Reach._open_function,
    fuse.FusedObject: Reach._open_fused,
    ModuleType: Reach._open_module,
    MethodType: _by_parts("__func__", "__self__"),
    partial: _by_parts("func", "args", "keywords", "__dict__"),
    property: _by_parts("fget", "fset"),
    enum.property: _by_parts("fget"),
    cached_property: Reach._open_cached_property,
    staticmethod: _by_parts("__func__"),
    classmethod: Reach._open_classmethod,
    slice: _by_parts("start", "stop", "step"),
    Local: _by_parts("nbytes"),
    MemberDescriptorType: _by_parts(),
    _FIELD: _by_parts(),
    **dict.fromkeys(DEVICE_CLASSES[-2:], Reach._open_queue),
}
