"""Seeded random dpnp programs, and a check that `fuse` changes nothing in them.

Values stay small whole numbers, so results are exact in any order and in every dtype. A program is
grown a line at a time, and each line is run in plain dpnp to learn its shapes.
"""

import contextlib
import itertools
import random
import warnings
from unittest import mock

import dpnp
import numpy as np

import syclprims as sp
from syclprims._compiler import deferral, packing, rewrites
from syclprims._dispatch.call import forget_plans
from syclprims._tracing import recorder

_EXTENTS = (1, 2, 3, 4, 6, 8, 9, 16, 17, 33, 70)
_MOST_ELEMENTS = 40_000


class Program:
    def __init__(self, seed, lines=14):
        self.random = random.Random(seed)
        fp64 = dpnp.ones(0).dtype == np.float64
        self.dtypes = ["f4", "f4", "f4", "i4", "i8", "i1", "u1", "?", "f2", *["f8"] * fp64]
        extents = self.random.choices(_EXTENTS, k=3)
        numbers = np.random.default_rng(seed)
        self.inputs = []
        for _ in range(3):
            dtype = self.dtype()
            shape = self.random.choice([extents[:2], extents[:2], extents[1:2], extents])
            self.inputs.append(numbers.integers(-3 * (dtype != "u1"), 4, shape).astype(dtype))
        self.arrays = dict(zip(("a", "b", "c", "alias"), self.arguments(), strict=True))
        self.lines, self._names = [], (f"v{k}" for k in itertools.count())
        while len(self.lines) < lines:
            self._try(self.random.choices(*zip(*_KINDS.items(), strict=True))[0](self))
        made = [name for name in self.arrays if name.startswith("v")]
        results = made[-1:] + self.random.sample(made, min(len(made), self.random.randint(0, 3)))
        body = "".join(f"    {line}\n" for line in self.lines)
        self.source = f"def program(a, b, c, alias):\n{body}    return [{', '.join(results)}]\n"

    def arguments(self):
        a, b, c = map(dpnp.asarray, self.inputs)
        return a, b, c, a[::-1]

    def with_arguments_returned(self):
        """The program, whose results then also show its writes."""
        scope = {"dpnp": dpnp, "sp": sp, "np": np}
        exec(self.source, scope)
        return lambda *arguments: [*scope["program"](*arguments), *arguments]

    def _try(self, line):
        """A line that ends with "=" is a statement, and any other is a new array."""
        name = None if line.endswith("=") else next(self._names)
        line = line.removesuffix("=") if name is None else f"{name} = {line}"
        scope = {"dpnp": dpnp, "sp": sp, "np": np, **self.arrays}
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                exec(line, scope)
        except (TypeError, ValueError, IndexError, OverflowError, ZeroDivisionError, Warning):
            return
        if name and scope[name].size > _MOST_ELEMENTS:
            return
        self.lines.append(line)
        if name:
            self.arrays[name] = scope[name]
        for each, array in self.arrays.items():
            if array.size and np.abs(array.asnumpy().astype(float)).max() > 12:
                self._bound(each)

    def _bound(self, name):
        line = f"{name}[...] = {name} % 5"
        exec(line, self.arrays.copy())
        self.lines.append(line)

    def dtype(self):
        return self.random.choice(self.dtypes)

    def name(self):
        """Recent arrays are likelier, so that chains form."""
        names = list(self.arrays)
        return self.random.choice(names[-3:] if self.random.random() < 0.6 else names)

    def pick(self):
        name = self.name()
        return name, self.arrays[name].shape

    def axis(self, shape):
        return self.random.randrange(-len(shape), len(shape)) if shape else 0

    def key(self, shape):
        choices = [
            ":",
            ":",
            ":",
            "1:",
            ":-1",
            "1:-1",
            "2:",
            ":-2",
            "::2",
            "1::2",
            "::-1",
            "0",
            "-1",
        ]
        return ", ".join(self.random.choices(choices, k=len(shape))) or "..."

    def shaped(self, shape):
        """An expression that broadcasts to `shape`: an array, a slice of one, or a scalar."""
        for _ in range(30):
            name, own = self.pick()
            text = self.random.choice(
                [name, name, f"{name}[{self.key(own)}]", f"{name}[..., None]"]
            )
            try:
                found = eval(text, self.arrays.copy()).shape
                if np.broadcast_shapes(found, shape) == shape:
                    return text
            except (ValueError, IndexError):
                continue
        return self.random.choice(["2", "-1.0", "True", "3.0", "np.float32(2)"])

    def target(self):
        """Never a broadcast view, as which write would win there is undefined."""
        name, shape = self.pick()
        array = self.arrays[name]
        if any(n > 1 and not stride for n, stride in zip(shape, array.strides, strict=True)):
            name, shape = "b", self.arrays["b"].shape
        text = self.random.choice([f"{name}[...]", f"{name}[{self.key(shape)}]"])
        try:
            return text, eval(text, self.arrays.copy()).shape
        except IndexError:
            return f"{name}[...]", shape


def _arithmetic(p):
    name, shape = p.pick()
    x, y, z = name, p.shaped(shape), p.shaped(shape)
    return p.random.choice(
        [
            *(f"{x} {sign} {y}" for sign in ("+", "+", "-", "*", "*", "<", "==", "&")),
            *(f"{y} - {x}", f"-{x}", f"abs({x})", f"{x} ** 2", f"{x} // 2", f"{x} % 3"),
            *(f"dpnp.maximum({x}, {y})", _where(x, y, z)),
            *(f"dpnp.clip({x}, 0, 2)", f"abs({x}).astype('{p.dtype()}')", f"{x}.copy()"),
            f"{x}[..., None] * {p.name()}.ravel()[:9]",
        ]
    )


def _where(x, y, z):
    """dpnp's own result is wrong for some reversed views, unless its order is C."""
    return f"dpnp.where({x} > 0, {y}, {z}, order='C')"


def _stencil(p):
    name, shape = p.pick()
    before = ":, " * p.random.randrange(len(shape) or 1)
    return f"{name}[{before}2:] - {name}[{before}:-2] + {name}[{before}1:-1]"


def _view(p):
    name, shape = p.pick()
    return p.random.choice(
        [
            *(f"{name}[{p.key(shape)}]", f"{name}[{p.key(shape)}]", f"{name}.transpose()"),
            *(f"{name}.reshape(-1)", f"{name}.reshape(-1, {p.random.choice(_EXTENTS)})"),
            *(f"{name}.ravel()", f"{name}[:, None]", f"dpnp.flip({name}, {p.axis(shape)})"),
            *(f"dpnp.moveaxis({name}, 0, -1)", f"dpnp.broadcast_to({name}, (2, *{shape}))"),
        ]
    )


def _reduction(p):
    name, shape = p.pick()
    axis = p.random.choice([None, p.axis(shape), p.axis(shape), -1])
    mode = p.random.choice(["sum", "sum", "max", "min", "any", "all", "argmax", "argmin"])
    if mode == "sum" and p.arrays[name].dtype == "f2":
        name += ".astype('f4')"
    whole = f"{name}.{mode}({axis}, keepdims=True)"
    return p.random.choice([f"{name}.{mode}({axis})", whole, f"{name} - {whole}"])


def _assembly(p):
    name, shape = p.pick()
    axis, index = p.axis(shape), f"{p.name()}.astype('i4').ravel()[:5]"
    return p.random.choice(
        [
            f"dpnp.roll({name}, {p.random.choice([1, -1, 5])}, {axis})",
            f"dpnp.roll({name}, (1, -1), (0, -1))",
            f"dpnp.concatenate([{name}, {name}[{p.key(shape)}]], axis={axis})",
            f"dpnp.concatenate([{name}[-1:], {name}, {name}[:1]])",
            *(f"dpnp.stack([{name}, {name} + 1], axis={axis})", f"dpnp.pad({name}, 1)"),
            *(f"dpnp.tile({name}, (2, 2))", f"dpnp.repeat({name}, 2, {axis})"),
            *(f"{name}[{index}]", f"dpnp.take({name}, {index}, axis={axis})"),
            *(f"sp.gather({name}, {index}, {axis}, mode='wrap')", f"sp.tile({name}, 2)"),
            *(f"dpnp.zeros_like({name})", f"dpnp.full({shape}, 2, dtype='{p.dtype()}')"),
            *(f"dpnp.arange({shape[-1] if shape else 1}) % 4", f"dpnp.tril({name})"),
        ]
    )


def _write(p):
    target, shape = p.target()
    x, y = p.shaped(shape), p.shaped(shape)
    name = target.partition("[")[0]
    line = p.random.choice(
        [
            *(f"{target} = abs({x})", f"{target} = abs({x} + {y})", f"{target} = 1"),
            *(f"{target} += {x}", f"{target} *= {x}", f"{target} -= {x} * {y}"),
            *(f"dpnp.add({x}, {y}, out={target})", f"{name}[{name} < 0] = 2"),
            *(f"{name}[{name} > 1] -= 1", f"{name}[{name} > 0] = {name}[{name} > 0] * 2"),
        ]
    )
    return f"{line}="


def _unfusable(p):
    name, _ = p.pick()
    target, _ = p.target()
    return p.random.choice(
        [
            *(f"dpnp.sort({name})", f"dpnp.cumsum({name} > 0, axis=-1)", f"{name}[{name} > 0]"),
            *(f"{name} + int(({name} > 0).any())", f"{target}.sort()=", f"sp.cumsum({name} > 0)"),
            f"dpnp.putmask({target}, {target} > 1, dpnp.zeros_like({target}))=",
        ]
    )


_KINDS = {_arithmetic: 8, _stencil: 1, _view: 4, _reduction: 3, _assembly: 3, _write: 5}
_KINDS |= {_unfusable: 1}


@contextlib.contextmanager
def as_if_large():
    """Small programs then take the paths of large arrays and of long loops."""
    with (
        mock.patch.object(deferral, "_LEAST_DEFERRED_BYTES", 0),
        mock.patch.multiple(packing, _LEAST_STEPS=0, _LEAST_RUN=2, _LEAST_REUSE=2),
        mock.patch.object(rewrites, "_LEAST_OTHER_STEPS", 2),
        mock.patch.multiple(recorder, _USUAL_BATCH=6, _LONGEST_BATCH=12),
    ):
        try:
            yield
        finally:
            forget_plans()


def sharing(arrays):
    """For each array, the first one that has the same allocation."""
    bases = [array.get_array().usm_data._pointer if array.size else None for array in arrays]
    return [base and bases.index(base) for base in bases]


def check(program):
    function = program.with_arguments_returned()
    plain, fused = function(*program.arguments()), sp.fuse(function)(*program.arguments())
    for got, wanted in zip(fused, plain, strict=True):
        assert type(got) is dpnp.ndarray
        np.testing.assert_array_equal(got.asnumpy(), wanted.asnumpy(), program.source, strict=True)
    assert sharing(fused) == sharing(plain), program.source
