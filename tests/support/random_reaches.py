"""Seeded random functions, each with a change to something that it can reach.

A function has a few terms. Each uses a *leaf*, which it finds from a *root* through some *holders*.
The change gives one leaf its second value, in place if any holder on the way is mutable.
"""

import argparse
import collections
import dataclasses
import enum
import functools
import random
from types import MethodType, ModuleType, SimpleNamespace

import dpnp
import numpy as np
from support.outcomes import attempt, form_of
from support.replays import counting

import syclprims as sp


def _function(source, **scope):
    exec(source, scope)
    return scope["f"]


def _class(source, **scope):
    exec(source, scope := scope | {"__name__": "program"})
    return scope["C"]


def _attribute(make, access="{}.a", owner=lambda holder: holder):
    def put(holder, value):
        setattr(owner(holder), "a", value)  # noqa: B010 (it may be a class)
        return holder

    return access, lambda value: put(make(), value), put


def _item(make, key, access):
    def put(holder, value):
        holder[key] = value
        return holder

    return access, lambda value: put(make(), value), put


def _rebuilt(make, access):
    return access, make, lambda _, value: make(value)


def _global_of(make, access, function=lambda holder: holder):
    """`make` gives something whose `function` returns its global `a`."""

    def put(holder, value):
        function(holder).__globals__["a"] = value
        return holder

    return access, lambda value: put(make(), value), put


def _member(source, access, name="m"):
    def function(holder):
        found = vars(type(holder).__mro__[-2])[name]
        return getattr(found, "fget", None) or getattr(found, "__func__", found)

    return _global_of(lambda: _class(source)(), access, function)


def _changed_by(change, make, access):
    """The holder has both values from the start, and `change` makes it give the second."""
    return access, make, lambda holder, value: (change(holder, value), holder)[1]


def _cell(value):
    return lambda: value


def _set_class(holder, value):
    holder.__class__ = type("C", (), {"a": staticmethod(_cell(value))})


def _set_code(function, value):
    function.__globals__["b"] = value
    function.__code__ = _function("def f(): return b").__code__


_Frozen = dataclasses.make_dataclass("_Frozen", ["a"], frozen=True)
_Pair = collections.namedtuple("_Pair", "z a")
_plain = functools.partial(_class, "class C: pass")
HOLDERS = {
    "attribute": _attribute(lambda: _plain()()),
    "slot": _attribute(lambda: _class("class C: __slots__ = ('a',)")()),
    "namespace": _attribute(SimpleNamespace),
    "module": _attribute(lambda: ModuleType("settings")),
    "function's attribute": _attribute(lambda: _function("def f(): pass")),
    "fused object": _attribute(lambda: sp.fuse(_class("class C:\n def __call__(s): pass")())),
    "list": _item(lambda: [0, 0], 1, "{}[1]"),
    "dict": _item(dict, "k", "{}['k']"),
    "ordered dict": _item(collections.OrderedDict, "k", "{}['k']"),
    "arguments": _attribute(argparse.Namespace),
    "frozen dataclass": _rebuilt(_Frozen, "{}.a"),
    "dataclass's factory": _global_of(
        lambda: dataclasses.make_dataclass(
            "C",
            [("made", object, dataclasses.field(default_factory=_function("def f(): return a")))],
            frozen=True,
        ),
        "{}().made",
        lambda cls: dataclasses.fields(cls)[0].default_factory,
    ),
    "dataclass's setter": _global_of(
        lambda: type(
            "C",
            (dataclasses.make_dataclass("B", ["made", "field"]),),
            {"field": property(None, _function("def f(s, _): s.made.append(a)"))},
        ),
        "{}([], 0).made[0]",
        lambda cls: cls.field.fset,
    ),
    "default's factory": _global_of(
        lambda: collections.defaultdict(_function("def f(): return a")),
        "{}.copy()[0]",
        lambda holder: holder.default_factory,
    ),
    "own class": _global_of(
        lambda: object.__new__(_class("class C:\n def __init__(s): s.made = a")),
        "{}.__class__().made",
        lambda holder: type(holder).__init__,
    ),
    "list's length": _changed_by(list.append, lambda value: [value], "{}[-1]"),
    "tuple": _rebuilt(lambda value: (0, value), "{}[1]"),
    "named tuple": _rebuilt(lambda value: _Pair(0, value), "{}.a"),
    "slice": _rebuilt(lambda value: slice(0, value), "{}.stop"),
    "partial": _rebuilt(lambda value: functools.partial(_pick, value), "{}()"),
    "partial's keyword": _rebuilt(lambda value: functools.partial(_pick, value=value), "{}()"),
    "bound method": _rebuilt(lambda value: MethodType(_first, [value]), "{}()"),
    "helper's global": _global_of(lambda: _function("def f(): return a"), "{}()"),
    "inner function's global": _global_of(
        lambda: _function("def f(): return (lambda: a)()"), "{}()"
    ),
    "fused helper": _global_of(
        lambda: sp.fuse(_function("def f(): return a")), "{}()", lambda f: f.__wrapped__
    ),
    "cell": _changed_by(
        lambda f, value: setattr(f.__closure__[0], "cell_contents", value), _cell, "{}()"
    ),
    "default": _changed_by(
        lambda f, value: setattr(f, "__defaults__", (value,)),
        lambda value: _function("def f(a=a): return a", a=value),
        "{}()",
    ),
    "keyword's default": _changed_by(
        lambda f, value: f.__kwdefaults__.update(a=value),
        lambda value: _function("def f(*, a=a): return a", a=value),
        "{}()",
    ),
    "code": _changed_by(_set_code, lambda value: _function("def f(): return a", a=value), "{}()"),
    "class": _changed_by(
        _set_class, lambda value: type("C", (), {"a": staticmethod(_cell(value))})(), "{}.a()"
    ),
    "shadowing attribute": _changed_by(
        lambda holder, value: setattr(holder, "a", _cell(value)),
        lambda value: type("C", (), {"a": staticmethod(_cell(value))})(),
        "{}.a()",
    ),
    "cached property": _attribute(
        lambda: _class("class C:\n @lazy\n def a(s): print()", lazy=functools.cached_property)()
    ),
    "new instance's cached property": _global_of(
        lambda: _class("class C:\n @lazy\n def m(s): return a", lazy=functools.cached_property),
        "{}().m",
        lambda cls: cls.m.func,
    ),
    "enum's value": (
        "[*{}][0].value[0]",
        lambda value: enum.Enum("Mode", {"only": [value]}),
        lambda holder, value: (holder.only.value.__setitem__(0, value), holder)[1],
    ),
    "method": _member("class C:\n def m(s): return a", "{}.m()"),
    "property": _member("class C:\n @property\n def m(s): return a", "{}.m"),
    "classmethod": _member("class C:\n @classmethod\n def m(c): return a", "{}.m()"),
    "staticmethod": _member("class C:\n @staticmethod\n def m(): return a", "{}.m()"),
    "base's method": _member(
        "class B:\n def m(s): return a\nclass C(B):\n def m(s): return super().m()", "{}.m()"
    ),
    "__call__": _member("class C:\n def __call__(s): return a", "{}()", "__call__"),
    "__getitem__": _member("class C:\n def __getitem__(s, k): return a", "{}[0]", "__getitem__"),
    "__getattr__": _member("class C:\n def __getattr__(s, k): return a", "{}.b", "__getattr__"),
    "operator": _member("class C:\n def __radd__(s, k): return a", "(0 + {})", "__radd__"),
    "constructor": _global_of(
        lambda: _class("class C:\n def __init__(s): s.made = a"), "{}().made", lambda c: c.__init__
    ),
}


def _pick(value):
    return value


def _first(items):
    return items[0]


def _with_one_code(text):
    return lambda: (_function("def f(x): return x + 1"), _function(f"def f(x): return {text}"))


def _views(*keys, dtype="f4"):
    """They lie well within a larger array, so that a stale replay stays within that too."""
    return lambda: [_whole(dtype)[key] for key in keys]


def _whole(dtype="f4", **where):
    return dpnp.arange(256, dtype=dtype, **where)[64:]


def _read_only():
    frozen = _whole()[:8]
    frozen.flags.writable = False
    return _whole()[:8], frozen


def _overlapping(first, second):
    """A target and a source, which starts at each of these places in the target's array."""

    def pairs():
        whole, other = _whole(), _whole()
        sources = [other[:64] if at is None else whole[at : at + 64] for at in (first, second)]
        return [(whole[40:104], source) for source in sources]

    return pairs


def _named(**attributes):
    return type("C", (), attributes)


def _rehashed():
    key = dataclasses.make_dataclass("Key", ["a"], unsafe_hash=True)(1)
    pair = key, {key: None}
    return pair, _Later(lambda: (_with(key, "a", 2), pair)[1])


_SHIFT = "dpnp.negative({0}[1], out={0}[0])"
_SHOWN = _class("class C:\n def __str__(s): return s.text\n def sum(s, **_): return len(s.text)")
_KIND = _named()
LEAVES = {
    "float": ("x * {}", lambda: (0.5, 0.75)),
    "sign of zero": ("dpnp.copysign(x + 1, {})", lambda: (0.0, -0.0)),
    "int": ("x[{}:]", lambda: (1, 2)),
    "int to bool": ("(x > 3) + {}", lambda: (1, True)),
    "int to float": ("(x > 3) + {}", lambda: (1, 1.0)),
    "complex": ("x * {}", lambda: (1j, 2j)),
    "NumPy scalar": ("x * {}", lambda: (np.float32(2), np.float32(3))),
    "NumPy scalar's type": ("(x > 3) + {}", lambda: (np.int16(0), np.uint16(0))),
    "string": ("x + len({})", lambda: ("a", "bc")),
    "None": ("x + ({} is None)", lambda: (None, ())),
    "range": ("x + sum({})", lambda: (range(0, 6, 2), range(0, 6, 3))),
    "frozenset": ("x + (1 in {})", lambda: (frozenset([1]), frozenset([2]))),
    "dict's key": ("x + [*{}][0]", lambda: ({1: 0}, {2: 0})),
    "nesting": ("x + len({}[0])", lambda: ([[1, 1], [1]], [[1], [1, 1]])),
    "attribute's name": ("x + {0}.p - {0}.q", lambda: _with_one_of("p", "q")),
    "keyword": ("x + (lambda p=0, q=0: p)(**{})", lambda: ({"p": 1}, {"q": 1})),
    "dtype": ("x.astype({})", lambda: (np.dtype("i2"), np.dtype("i4"))),
    "library's function": ("{}(x)", lambda: (dpnp.negative, dpnp.square)),
    "our operation": ("{}(x)", lambda: (sp.sum, sp.max)),
    "our kernel": ("{}(x)", lambda: (_kernel("y = x + 1"), _kernel("y = x + 2"))),
    "helper": ("{}(x)", _with_one_code("x + 2")),
    "strictness": ("{}(x)", lambda: [sp.fuse(_product, strict=each) for each in (False, True)]),
    "class's identity": ("x + isinstance({}, KIND)", lambda: (_KIND(), _named()())),
    "enum": ("x + len({}.name)", lambda: [*enum.IntEnum("Mode", "a bc")]),
    "same list": ("x + ({0}[0] is {0}[1])", lambda: ([[]] * 2, [[], []])),
    "same number": ("x + ({0}[0] is {0}[1])", lambda: ([1e3] * 2, [1e3, float("1e3")])),
    "text": ('x + len(f"{{{}}}")', lambda: [_shown(text) for text in ("a", "bc")]),
    "format": ("x + len({0}[0] % {0}[1])", lambda: _in_turn(_shown("a"), "bc", "%s")),
    "NumPy's use of a method": ("x + np.sum({}[1])", lambda: _in_turn(_shown("a"), "bc", "")),
    "equal fields": ("x + ({0}[0] == {0}[1])", lambda: [(_Frozen(0), _Frozen(k)) for k in (0, 1)]),
    "a key's hash": ("x + ({0}[0] in {0}[1])", _rehashed),
    "set": ("x + (1 in {})", lambda: ({1}, {2})),
    "values": ("x + {}", lambda: (_whole()[:8], (_whole() * 2)[64:72])),
    "shape": ("{} * 2", _views(slice(8), slice(9))),
    "strides": ("{} * 2", _views(slice(8), slice(0, 16, 2))),
    "offset": ("{} * 2", _views(slice(8), slice(16, 24))),
    "array's dtype": ("{} * 2", lambda: (_whole()[:8], _whole("i4")[:8])),
    "USM type": ("{} * 2", lambda: (_whole()[:8], _whole(usm_type="shared")[:8])),
    "writability": ("dpnp.add(x, 1, out={})", _read_only),
    "same array": ("x + ({0}[0] is {0}[1])", lambda: ([_whole()] * 2, [(w := _whole()), w[:]])),
    "overlap": (_SHIFT, _overlapping(None, 16)),
    "overlap's offset": (_SHIFT, _overlapping(112, 16)),
    "index": ("x[{}[1]] * 2", lambda: (_whole("i4") % 8, (_whole("i4") + 1) % 8)),
}


def _with_one_of(first, second):
    cls = _named(p=0, q=0)
    return [_with(cls(), name, 1) for name in (first, second)]


def _with(instance, name, value):
    setattr(instance, name, value)
    return instance


def _in_turn(shown, later_text, beside):
    """One object in both values. The second is made as the change comes."""
    return (beside, shown), _Later(lambda: (beside, _with(shown, "text", later_text)))


class _Later(functools.partial):
    pass


def _shown(text):
    return _with(_SHOWN(), "text", text)


@functools.cache
def _kernel(operation):
    return sp.ElementwiseKernel("T x", "T y", operation)


def _product(x):
    square = dpnp.ones((200, 200), dtype="f4") * x[1]
    return (square @ square)[0]


ROOTS = ("argument", "keyword", "global", "builtin", "module's attribute", "cell", "default")


class Term:
    """Two of them with one seed are alike, and share nothing that is written."""

    def __init__(self, name, root, holders, leaf):
        self.name, self.root, self._holders = name, root, [HOLDERS[each] for each in holders]
        use, values = LEAVES[leaf]
        value, self._second = values()
        self._chain = []
        for _, make, _ in self._holders:
            self._chain.append(value := make(value))
        self.value = value
        path = f"settings.{name}" if root == "module's attribute" else name
        for access, _, _ in reversed(self._holders):
            path = access.format(path)
        self.source = use.format(path)

    def change(self):
        value = self._second() if type(self._second) is _Later else self._second
        for holder, (_, _, put) in zip(self._chain, self._holders, strict=True):
            if (value := put(holder, value)) is holder:
                return
        self.value = value


class Reaching:
    """The seeds up to COVERING use every root, holder and leaf for the term that changes."""

    def __init__(self, seed):
        pick = random.Random(seed)
        holders, leaves = [*HOLDERS], [*LEAVES]
        if seed < len(ROOTS):
            ways = [(ROOTS[seed], [], "float")]
        elif seed < len(ROOTS) + len(holders):
            ways = [("argument", [holders[seed - len(ROOTS)]], "float")]
        elif seed < COVERING:
            ways = [(pick.choice(ROOTS), [], leaves[seed - len(ROOTS) - len(holders)])]
        else:
            ways = [
                (
                    pick.choice(ROOTS),
                    pick.choices(holders, k=pick.randrange(4)),
                    pick.choice(leaves),
                )
                for _ in range(pick.randint(1, 3))
            ]
        self.terms = terms = [Term(f"v{k}", *way) for k, way in enumerate(ways)]
        self._x, self._builtins = dpnp.arange(8, dtype="f4"), dict(__builtins__)
        self._scope = {"dpnp": dpnp, "np": np, "KIND": _KIND, "settings": ModuleType("settings")}
        self._scope["__builtins__"] = self._builtins

        def names(*roots):
            return [term.name for term in terms if term.root in roots]

        parameters = ", ".join(["x", *names("argument"), *names("keyword"), *names("default")])
        self.source = (
            f"def outer({', '.join(names('cell'))}):\n"
            f"    def f({parameters}):\n"
            f"        return [{', '.join(term.source for term in terms)}]\n"
            f"    return f"
        )
        exec(self.source, self._scope)
        self.function = self._scope["outer"](*names("cell"))
        self.source += f"\n# {ways}"

    def call(self, function):
        """Puts each term's value at its root, and gives all that can be seen of the call."""
        args, kwargs, defaults = [], {}, []
        cells = dict(
            zip(self.function.__code__.co_freevars, self.function.__closure__ or (), strict=True)
        )
        holders = {"keyword": kwargs, "global": self._scope, "builtin": self._builtins}
        holders["module's attribute"] = vars(self._scope["settings"])
        for term in self.terms:
            if term.root in holders:
                holders[term.root][term.name] = term.value
            elif term.root == "cell":
                cells[term.name].cell_contents = term.value
            else:
                (args if term.root == "argument" else defaults).append(term.value)
        self.function.__defaults__ = tuple(defaults)
        results = attempt(lambda: function(self._x, *args, **kwargs))
        if isinstance(results, str):
            return results.partition(":")[0]
        return form_of(results), [each.asnumpy().tobytes() for each in results]


COVERING = len(ROOTS) + len(HOLDERS) + len(LEAVES)


def check(seed, is_nested=False):
    """Whether the calls before the change were replayed. All must give what the plain ones do."""
    ours, plain = Reaching(seed), Reaching(seed)
    fused = inner = sp.fuse(ours.function)
    if is_nested:
        calls = []
        fused = sp.fuse(lambda *args, **kwargs: calls.append(1) or inner(*args, **kwargs))
    # The plain function has no strictness.
    theirs = plain.function
    if "strictness" in plain.source:
        theirs = sp.fuse(lambda *args, **kwargs: print(end="") or plain.function(*args, **kwargs))
    with counting() as replays:
        for _ in range(4):
            assert ours.call(fused) == plain.call(theirs), ours.source
    ours.terms[0].change()
    plain.terms[0].change()
    for _ in range(4):
        assert ours.call(fused) == plain.call(theirs), ours.source
    return bool(replays.call_count)
