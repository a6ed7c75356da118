"""Which attributes a call may take from an object: those that its code names, and others."""

from collections.abc import Iterable

from syclprims._dpnp.replay.scans import CONSTRUCTS, STORE, TEXT

_OPERATORS = "add and divmod floordiv lshift matmul mod mul or pow rshift sub truediv xor"
_PROTOCOLS = """abs array array_function array_interface array_priority array_struct array_ufunc
    array_wrap bool buffer call ceil class_getitem complex contains delitem dlpack float floor get
    getattr getattribute getitem hash index int invert iter len length_hint missing neg next pos
    reversed round setitem trunc"""
ARITHMETIC = {f"__{side}{name}__" for name in _OPERATORS.split() for side in ("", "r", "i")}
COMPARISONS = {f"__{name}__" for name in ("eq", "ge", "gt", "le", "lt", "ne")}
_IMPLIED = {
    TEXT: {"__format__", "__repr__", "__str__"},
    STORE: {"__set__", "__setattr__"},
    CONSTRUCTS: {"__del__", "__init__", "__new__"},
}
# Python and the libraries look for these, whatever the code names.
_ALWAYS = {*ARITHMETIC, *COMPARISONS, *[f"__{name}__" for name in _PROTOCOLS.split()]}
_ALWAYS |= {"_missing_", "dtype", "keys", "ndim", "shape", "size"}


class Names:
    """The attributes that a call's code may take from any value.

    Attributes:
        named: Those that it names, in order.
        constructs: Whether it may get hold of a class, and so call that.
        followed: With those that it implies.
    """

    def __init__(self, used: Iterable[str] = ()) -> None:
        self.used = frozenset(used)
        self.named = sorted(self.used)
        self.constructs = not self.used.isdisjoint([CONSTRUCTS, "__class__"])
        implied = [_IMPLIED.get(name, ()) for name in (*self.used, *[CONSTRUCTS] * self.constructs)]
        self.followed = _ALWAYS.union(self.used, *implied)
