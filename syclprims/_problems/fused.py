"""What fused maps and reductions share: a definition, and its binding to a call's types."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from syclprims._core import dtypes
from syclprims._core.cache import BoundedCache
from syclprims._core.problems import Job
from syclprims._core.specs import ArraySpec, DeviceCaps, DType, Shape
from syclprims._problems import fused_notation as notation
from syclprims._problems.fused_notation import Bound, Kind, ScalarSlot
from syclprims._problems.fused_reading import without_comments


class Signature(NamedTuple):
    inputs: list[Bound]
    outputs: list[Bound]
    types: dict[str, DType]


class Binding(NamedTuple):
    """A definition with the kinds of its arguments known: all that a warm call needs.

    Attributes:
        job_of: Takes caps, the spec of each input that is an array, the spec or None of each
            output, and the call's options.
        scalars: For each scalar, its place among the arguments and what packs it.
        in_step: As in a Call.
    """

    job_of: Callable[..., Job]
    scalars: tuple[tuple[int, ScalarSlot], ...]
    in_step: tuple[int, ...]

    def packed(self, arguments: Sequence[Any]) -> bytes:
        return b"".join([pack(arguments[place]) for place, pack in self.scalars])


class Definition:
    """Parameters and snippets, read once."""

    def __init__(
        self,
        name: str,
        in_params: str,
        out_params: str,
        snippets: Mapping[str, str],
        reserved: Sequence[str],
    ) -> None:
        texts = {"name": name, "in_params": in_params, "out_params": out_params, **snippets}
        for label, text in texts.items():
            if not isinstance(text, str):
                raise TypeError(f"{label} is {text!r}; it must be a str")
            if "\0" in text:
                raise ValueError(f"{label} holds a NUL character; it must be plain text")
        if not re.fullmatch(r"[\w.-]+", name):
            raise ValueError(f"name is {name!r}; it must be one word, such as 'my_kernel'")
        self.name = name
        self.inputs = notation.parse(in_params, "in_params")
        self.outputs = notation.parse(out_params, "out_params")
        if not self.outputs:
            raise ValueError("out_params is empty; it must declare an output, such as 'T y'")
        notation.require_distinct((*self.inputs, *self.outputs), reserved)
        self.snippets = {label: without_comments(text) for label, text in snippets.items()}
        self._bindings: BoundedCache[Any, Binding] = BoundedCache(256)

    def binding(self, kinds: tuple[Kind, ...], fp64: bool) -> Binding:
        """`kinds` has an entry for each input and each output."""
        key = (kinds, fp64)
        return self._bindings.get(key) or self._bindings.put(key, self._bind(kinds, fp64))

    def _bind(self, kinds: tuple[Kind, ...], fp64: bool) -> Binding:
        bound, types = notation.bind((*self.inputs, *self.outputs), kinds, fp64)
        signature = Signature(bound[: len(self.inputs)], bound[len(self.inputs) :], types)
        arrays = sum(not p.is_scalar for p in bound)

        def job_of(caps: DeviceCaps, *rest: Any) -> Job:
            for p in bound:
                dtypes.require_supported(p.dtype, caps, p.name)
            return self._job(caps, signature, rest[:arrays], *rest[arrays:])

        for p in bound:
            if p.is_scalar and p.dtype.name not in notation.DTYPE_NAMES:
                raise TypeError(f"{p.name} is a {p.dtype}, which no device has; pass a float")
        scalars = [(k, ScalarSlot(p.name, p.dtype)) for k, p in enumerate(bound) if p.is_scalar]
        return Binding(job_of, tuple(scalars), self._in_step(signature))

    def _in_step(self, signature: Signature) -> tuple[int, ...]:
        return ()

    def _job(
        self, caps: DeviceCaps, signature: Signature, specs: Sequence[Any], *options: Any
    ) -> Job:
        raise NotImplementedError

    def _job_and_scalars(
        self, caps: DeviceCaps, arguments: Sequence[Any], *options: Any
    ) -> tuple[Job, bytes]:
        """Without a device: `arguments` are specs and numbers, and outputs may be left out."""
        given, outs = arguments[: len(self.inputs)], list(arguments[len(self.inputs) :])
        outs += [None] * (len(self.outputs) - len(outs))
        kinds = [a.dtype.str if isinstance(a, ArraySpec) else type(a) for a in given]
        binding = self.binding((*kinds, *(out and out.dtype.str for out in outs)), caps.fp64)
        specs = [a for a in given if isinstance(a, ArraySpec)]
        return binding.job_of(caps, *specs, *outs, *options), binding.packed(given)


def common_shape(arrays: Mapping[str, ArraySpec]) -> Shape:
    """NumPy's broadcasting, at ranks past those that `numpy.broadcast_shapes` takes."""
    ndim = max(array.ndim for array in arrays.values())
    shapes = [(1,) * (ndim - array.ndim) + array.shape for array in arrays.values()]
    extents = [set(column) - {1} or {1} for column in zip(*shapes, strict=True)]
    if any(len(choices) > 1 for choices in extents):
        listed = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise ValueError(
            f"the shapes can't be broadcast together: {listed}; "
            "aligned to the right, extents must be equal or 1"
        )
    return tuple(choices.pop() for choices in extents)


def spread_strides(array: ArraySpec, shape: Shape) -> Shape:
    """The strides of `array` broadcast to `shape`."""
    own = tuple(step * (n != 1) for n, step in zip(array.shape, array.strides, strict=True))
    return (0,) * (len(shape) - array.ndim) + own
