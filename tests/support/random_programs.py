"""Seeded random dpnp programs, and a check that `fuse` changes nothing in them.

A program is grown a line at a time, and each line is run in plain dpnp to learn its shapes. Its
data is not whole, yet its results are exact: most steps are rounded alike everywhere, and the
others are snapped to a grid, in lines that have no value near a boundary.
"""

import contextlib
import itertools
import random
import re
import traceback
import warnings
from unittest import mock

import dpnp
import numpy as np
from support.disturbances import at_signal_point, failing, interrupt, only_call
from support.fusing import interpreting
from support.outcomes import HAS_FP64, draw, form_of, sharing

import syclprims as sp
from syclprims._compiler import deferral, packing, rewrites
from syclprims._dispatch.executable import Executable
from syclprims._dispatch.plan_cache import plans
from syclprims._tracing import recorder, tape

_EXTENTS = (1, 2, 3, 4, 6, 8, 9, 16, 17, 33, 70)
_MOST_ELEMENTS = 40_000
_MODULES = {"dpnp": dpnp, "sp": sp, "np": np}
_NARROW = {np.dtype(each) for each in ("?", "i1", "u1", "f2", "f4")}
_FILE = "<random program>"
_REFUSED = (TypeError, ValueError, IndexError, OverflowError, ZeroDivisionError, Warning)


class Program:
    def __init__(self, seed, lines=14):
        self.random = random.Random(seed)
        self.dtypes = ["f4", "f4", "f4", "i4", "i8", "i1", "u1", "?", "f2", *["f8"] * HAS_FP64]
        extents = self.random.choices(_EXTENTS, k=3)
        numbers = np.random.default_rng(seed)
        self.usm_type = self.random.choice(["device", "device", "shared"])
        self.inputs = []
        for _ in range(3):
            shape = self.random.choice([extents[:2], extents[:2], extents[1:2], extents])
            self.inputs.append(draw(numbers, shape, self.dtype()))
        self.arrays = dict(zip(("a", "b", "c", "alias"), self.arguments(), strict=True))
        self.lines, self._names = [], (f"v{k}" for k in itertools.count())
        while len(self.lines) < lines:
            with contextlib.suppress(*_REFUSED):
                self._try(self.random.choices(*zip(*_KINDS.items(), strict=True))[0](self))
        made = [name for name in self.arrays if name.startswith("v")]
        results = made[-1:] + self.random.sample(made, min(len(made), self.random.randint(0, 3)))
        body = "".join(f"    {line}\n" for line in self.lines)
        ending = f"    results[:] = [{', '.join(results)}]\n    return results\n"
        self.source = f"def program(a, b, c, alias, results):\n{body}{ending}"

    def arguments(self):
        a, b, c = (dpnp.asarray(each, usm_type=self.usm_type) for each in self.inputs)
        return a, b, c, a[::-1]

    def function(self):
        scope = dict(_MODULES)
        exec(compile(self.source, _FILE, "exec"), scope)
        return scope["program"]

    def with_arguments_returned(self):
        """The program, whose results then also show its writes."""
        function = self.function()
        return lambda *arguments: [*function(*arguments, []), *arguments]

    def states(self):
        """The values of all arrays under plain dpnp, at the start and after each line."""
        scope = dict(zip(("a", "b", "c", "alias"), self.arguments(), strict=True))
        for line in ["pass", *self.lines]:
            exec(line, dict(_MODULES), scope)
            yield values_of(scope)

    def value_of(self, expression):
        return eval(expression, _MODULES | self.arrays)

    def _try(self, line):
        """A line that ends with "=" is a statement, and any other is a new array."""
        name = None if line.endswith("=") else next(self._names)
        line = line.removesuffix("=") if name is None else f"{name} = {line}"
        scope = _MODULES | self.arrays
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            exec(line, scope)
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
        return self.scalar()

    def scalar(self):
        real = round(self.random.uniform(-2, 2), 3)
        kinds = ["float16", "float32", "float64", "int8", "uint8", "int64", "uint64", "bool"]
        kind = self.random.choice(kinds)
        typed = f"np.{kind}({real if 'float' in kind else 2})"
        return self.random.choice(["2", "True", f"({real})", f"({real})", typed, typed])

    def computed(self, count):
        """A 0-d array that the program computes, from 0 to `count` - 1."""
        name = self.name()
        whole = self.random.choice([f"{name}.argmax()", f"({name} > 0).sum()"])
        return f"({whole} % {max(count, 1)})"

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
    x, y, z = name, p.random.choice([p.shaped(shape)] * 3 + [p.scalar()]), p.shaped(shape)
    return p.random.choice(
        [
            *(f"{x} {sign} {y}" for sign in ("+", "+", "-", "*", "*", "<", "==", "&")),
            *(f"{y} - {x}", f"-{x}", f"abs({x})", f"dpnp.square({x})", f"{x} // 2", f"{x} % 3"),
            *(f"dpnp.maximum({x}, {y})", _where(x, y, z)),
            *(f"dpnp.clip({x}, 0, 2)", f"{x}.copy()", f"dpnp.rint({x})"),
            *(f"abs({x}).astype('f4').astype('{p.dtype()}')", f"dpnp.nan_to_num({x})"),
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
    mode = p.random.choice(["sum", "max", "min", "any", "all", "argmax", "argmin"])
    if mode == "sum" and p.arrays[name].dtype.kind == "f":
        name = f"({name} * 4).astype('i4')"
    whole = f"{name}.{mode}({axis}, keepdims=True)"
    return p.random.choice([f"{name}.{mode}({axis})", whole, f"{name} - {whole}"])


def _rounded(p):
    """A step whose last bits may differ, snapped to sixteenths."""
    name, shape = p.pick()
    x = f"{name}.astype('f4')" if p.arrays[name].dtype.itemsize < 4 else name
    axis = p.random.choice([None, p.axis(shape), -1])
    rows = f"{x}.{p.random.choice(['sum', 'mean', 'var', 'std'])}({axis}"
    step = p.random.choice(
        [
            *(f"{rows})", f"{rows})", f"{x} - {rows}, keepdims=True)", f"{x}[{x} > 0].sum() * 1.0"),
            *(f"dpnp.tanh({x})", f"dpnp.exp(-abs({x}))", f"(abs({x}) + 0.5) ** -1.5"),
            f"{p.shaped(shape)} / (abs({x}) + 0.5)",
        ]
    )
    values = p.value_of(step).asnumpy()
    terms = p.arrays[name].size / max(values.size, 1) if " - " not in step else p.arrays[name].size
    margin = 1e-4 * (1 + abs(values)) + 1e-5 * terms
    if not np.all(abs(values * 16 % 1 - 0.5) > margin):
        raise ValueError("it could be snapped either way")
    return f"dpnp.rint(({step}) * 16) / 16"


def _with_computed_arguments(p):
    name, shape = p.pick()
    at, axis = p.computed(shape[0] if shape else 1), p.computed(len(shape))
    return p.random.choice(
        [
            *(f"{name}[:{at} + 1]", f"{name}[{at}:]", f"{name}[::{at} + 1]", f"{name}[{at}]"),
            *(f"{name}[{at}:] = 1=", f"{name}.max(axis={axis})", f"dpnp.flip({name}, {axis})"),
            *(f"dpnp.roll({name}, {at}, {axis})", f"dpnp.expand_dims({name}, {axis})"),
            *(f"dpnp.zeros({at} + 1, dtype='f4')", f"dpnp.split({name}, [{at}])[1]"),
        ]
    )


def _around_dpnp(p):
    """Setters, waits, and memory that is reached by other ways."""
    (name, shape), (target, _) = p.pick(), p.target()
    pair = f"{name}.astype('f4') + 1j"
    return p.random.choice(
        [
            *(f"{target}.real = 1=", f"{target}.flat[0] = 1=", f"{name}.sycl_queue.wait()="),
            f"[z * 2 for z in [{pair}] if setattr(z, 'imag', z.real + z.imag) is None][0].imag",
            f"[(z * 2, setattr(z, 'real', 0))[0] for z in [{pair}]][0].real",
            f"[(setattr(y, 'shape', -1), y)[1] for y in [{name}.copy()]][0]",
            *(f"{target}.get_array()[...] = 1=", f"dpnp.asarray({name}.get_array() > 0)"),
            *(f"dpnp.from_dlpack({name})", f"dpnp.asarray({name}.asnumpy())"),
            f"{name} + dpnp.asarray(np.linspace(0, 1, {shape[-1] if shape else 1}, dtype='f4'))",
        ]
    )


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
    named = [p.arrays[each].dtype for each in re.findall(r"\w+", line) if each in p.arrays]
    if named and p.arrays[name].dtype == "f2" and (set(named) - _NARROW or "64" in line):
        raise ValueError("dpnp rounds float64 to float16 twice")
    return f"{line}="


def _unfusable(p):
    name, _ = p.pick()
    target, _ = p.target()
    return p.random.choice(
        [
            *(f"dpnp.sort({name})", f"dpnp.cumsum({name} > 0, axis=-1)", f"{name}[{name} > 0]"),
            *(f"{name} + int(({name} > 0).any())", f"{target}.sort()=", f"sp.cumsum({name} > 0)"),
            *(f"dpnp.sort({name}, kind='radixsort')", f"{target}.sort(kind='radixsort')="),
            f"dpnp.putmask({target}, {target} > 1, dpnp.zeros_like({target}))=",
        ]
    )


_KINDS = {_arithmetic: 8, _stencil: 1, _view: 4, _reduction: 3, _assembly: 3, _write: 5}
_KINDS |= {_rounded: 3, _with_computed_arguments: 2, _around_dpnp: 2, _unfusable: 1}


@contextlib.contextmanager
def as_if_large(interpreted_steps):
    """Small programs then take the paths of large arrays and of long loops."""
    with (
        mock.patch.multiple(deferral, _LEAST_DEFERRED_BYTES=0, MOST_STORED=1),
        mock.patch.multiple(packing, _LEAST_STEPS=0, _LEAST_RUN=2, _LEAST_REUSE=2),
        mock.patch.object(rewrites, "_LEAST_OTHER_STEPS", 2),
        mock.patch.multiple(recorder, ROOM=96, _MOST_OVERRUN=96),
        mock.patch.object(tape, "ROOM", 96),
        interpreting(interpreted_steps),
    ):
        try:
            yield
        finally:
            plans.clear()


def values_of(scope):
    return {name: x.asnumpy() for name, x in scope.items() if isinstance(x, dpnp.ndarray)}


def _are_equal(values, state):
    return all(name in state and np.array_equal(x, state[name]) for name, x in values.items())


def check(program, disturbance=contextlib.nullcontext):
    """`disturbance` takes the arguments, and must change nothing."""
    function, arguments = program.with_arguments_returned(), program.arguments()
    plain = function(*program.arguments())
    with disturbance(arguments):
        first = sp.fuse(function)(*arguments)
    for fused in (first, sp.fuse(function)(*program.arguments())):  # which takes the shortcuts
        assert form_of(fused) == form_of(plain), program.source
        for got, wanted in zip(fused, plain, strict=True):
            np.testing.assert_array_equal(got.asnumpy(), wanted.asnumpy(), program.source)
        assert sharing(fused) == sharing(plain), program.source


def check_cut_short(program, disturbance):
    """If it raises, all arrays must be as they are before or after the line that it had reached."""
    arguments, results = program.arguments(), []
    scope = dict(zip(("a", "b", "c", "alias"), arguments, strict=True))
    lines = len(program.lines)
    try:
        with disturbance:
            sp.fuse(program.function())(*arguments, results)
    except (KeyboardInterrupt, sp.BuildError, ValueError) as error:
        # An assignment to a usm_ndarray turns any error into a ValueError.
        assert not isinstance(error, ValueError) or type(error.__context__) is sp.BuildError  # noqa: PT017
        lines *= bool(results)
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename == _FILE and frame.f_code.co_name == "program":
                scope, lines = frame.f_locals, min(max(line - 2, 0), len(program.lines))
    values, states = values_of(scope), [*program.states()][lines : lines + 2]
    assert any(_are_equal(values, state) for state in states), f"line {lines} of {program.source}"
    for result in results:
        assert any(np.array_equal(result.asnumpy(), each) for each in states[0].values())


def check_disturbed(program):
    """In one of four ways, at a random point."""
    pick, (way,) = program.random.randrange, program.random.choices(range(4))
    plans.clear()
    point = pick(pick(1, 12) ** 2 * 100)
    if way == 0:
        check_cut_short(program, at_signal_point(point, interrupt))
    elif way == 1:
        check_cut_short(program, failing("build", sp.BuildError, only_call(pick(4))))
    elif way == 2:
        check(program, lambda _: failing("allocate", MemoryError, _for_a_batch(only_call(pick(4)))))
    else:
        check(program, lambda arrays: at_signal_point(point, lambda: [*map(repr, arrays)]))


def _for_a_batch(when):
    """One of our own operations that runs out of memory just raises."""

    def is_due(*arguments):
        stack = traceback.walk_stack(None)
        return any(frame.f_code is Executable.allocate.__code__ for frame, _ in stack) and when()

    return is_due
