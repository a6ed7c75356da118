"""What ElementwiseKernel and ReductionKernel share: a definition, bound to a call's types."""

import functools
import re
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from syclprims._cache import BoundedCache
from syclprims._ir import dtypes
from syclprims._ir.jobs import Job
from syclprims._ir.problems import Problem
from syclprims._ir.specs import DeviceCaps, DType, Shape, broadcast_shapes
from syclprims._ir.views import View
from syclprims._runtime.compiler.includes import headers_of
from syclprims._snippets import parameters, tokens
from syclprims._snippets.assertions import Assertions
from syclprims._snippets.element_pointers import require_no_steps
from syclprims._snippets.language import Generated, Language
from syclprims._snippets.parameters import Arguments, Kind, ScalarSlot
from syclprims._snippets.precision import Precision

Typed: TypeAlias = tuple[Arguments, Callable[..., Generated]]
"""The arguments, and `_generate` for them with a cache. It takes the caps, and then a layout."""
Specs: TypeAlias = Sequence[Any]
"""Each input's View, each output's Out, and then the View of each copy."""


class Binding(NamedTuple):
    """A definition with the kinds of its arguments known: all that a warm call needs.

    Attributes:
        job_of, elementwise: As in a Call. The inputs are those that are arrays.
        scalars: For each scalar, its place among the arguments and what packs it.
        copied: The outputs that are passed as further inputs too, and so are copied first.
    """

    job_of: Callable[..., Job[Problem]]
    elementwise: tuple[int, ...]
    scalars: tuple[tuple[int, ScalarSlot], ...]
    copied: list[int]

    def packed(self, arguments: Sequence[Any]) -> list[bytes]:
        return [pack(arguments[place]) for place, pack in self.scalars]


class Definition:
    """A kernel's parameters and snippets. A subclass lowers them to a job."""

    reads_copy_of: Collection[str] = ()

    def __init__(
        self,
        name: str,
        in_params: str,
        out_params: str,
        snippets: Mapping[str, str],
        reserved: Sequence[str],
    ) -> None:
        for label, text in {"in_params": in_params, "out_params": out_params, **snippets}.items():
            if "\0" in text:
                raise ValueError(f"{label} holds a NUL character; it must be plain text")
        if not re.fullmatch(r"[\w.-]+", name):
            raise ValueError(f"name is {name!r}; it must be one word, such as 'my_kernel'")
        self.name = name
        self.inputs = parameters.parse(in_params, "in_params")
        self.outputs = parameters.parse(out_params, "out_params")
        if not self.outputs:
            raise ValueError("out_params is empty; it must declare an output, such as 'T y'")
        parameters.require_distinct((*self.inputs, *self.outputs), reserved)
        self.snippets = {label: tokens.without_comments(text) for label, text in snippets.items()}
        self._bindings: BoundedCache[Hashable, Binding] = BoundedCache(256)

    @functools.cached_property
    def headers(self) -> str:
        """The text of all that the snippets include."""
        found = headers_of("\n".join(self.snippets.values()), "") or {}
        return "\n".join(map(tokens.without_comments, found.values()))

    @functools.cached_property
    def text(self) -> str:
        """All of the user's that the compiler reads."""
        return "\n".join([self.headers, *self.snippets.values()])

    @functools.cached_property
    def assertions(self) -> Assertions:
        return Assertions(self.name, self.text)

    @functools.cached_property
    def atomic_targets(self) -> list[str]:
        """The raw arrays that an atomic could change."""
        if not tokens.has_atomics(self.text):
            return []
        inputs = [p for p in self.inputs if tokens.takes_address_in(self.text, p.name)]
        return [p.name for p in (*inputs, *self.outputs) if p.raw]

    def binding(self, kinds: tuple[Kind, ...], fp64: bool) -> Binding:
        """`kinds` has an entry for each input and each output."""
        key = (kinds, fp64)
        return self._bindings.get(key) or self._bindings.put(key, self._bind(kinds, fp64))

    def _bind(self, kinds: tuple[Kind, ...], fp64: bool) -> Binding:
        bound, types = parameters.bind((*self.inputs, *self.outputs), kinds, fp64)
        arguments = Arguments(bound[: len(self.inputs)], bound[len(self.inputs) :], types)
        inputs = sum(not p.is_scalar for p in arguments.inputs)
        given = zip(self.outputs, kinds[len(self.inputs) :], strict=True)
        copied = [k for k, (p, kind) in enumerate(given) if kind and p.name in self.reads_copy_of]

        @functools.lru_cache(maxsize=64)
        def generate(caps: DeviceCaps, *layout: Any) -> Generated:
            code = ";".join(text for label, text in self.snippets.items() if label != "preamble")
            definitions = f"{self.headers}\n{self.snippets['preamble']}"
            require_no_steps(self.name, definitions, code, arguments, dict(layout[0]))
            accumulated = self._accumulated(arguments, caps)
            precision = Precision(self.name, self.snippets, self.headers, arguments, accumulated)
            return precision.choose(
                functools.partial(self._generate, arguments, caps, layout), caps
            )

        def job_of(caps: DeviceCaps, *rest: Any) -> Job[Problem]:
            for p in bound:
                dtypes.require_supported(p.dtype, caps, p.name)
            views, outs = rest[:inputs], rest[inputs + len(copied) :][: len(self.outputs)]
            specs = [*views, *outs, *rest[inputs : inputs + len(copied)]]
            return self._job(caps, (arguments, generate), specs, *rest[len(specs) :])

        for p in bound:
            if p.is_scalar and p.dtype not in dtypes.C_NAMES:
                raise TypeError(f"{p.name} is a {p.dtype}, which no device has; pass a float")
        scalars = [(k, ScalarSlot(p.name, p.dtype)) for k, p in enumerate(bound) if p.is_scalar]
        return Binding(job_of, self._elementwise(arguments), tuple(scalars), copied)

    def _elementwise(self, arguments: Arguments) -> tuple[int, ...]:
        return ()

    def _accumulated(self, arguments: Arguments, caps: DeviceCaps) -> Sequence[DType]:
        """The dtypes of the numbers in a reduction's accumulator."""
        return ()

    def _generate(
        self, arguments: Arguments, caps: DeviceCaps, layout: Any, language: Language
    ) -> Generated:
        """`layout` is the raw arrays' layouts, and whatever else but an extent they depend on."""
        raise NotImplementedError

    def _job(self, caps: DeviceCaps, typed: Typed, specs: Specs, *options: Any) -> Job[Problem]:
        raise NotImplementedError


def common_shape(arrays: Mapping[str, View]) -> Shape:
    shape = broadcast_shapes([array.shape for array in arrays.values()])
    if shape is None:
        listed = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise ValueError(
            f"the shapes can't be broadcast together: {listed}; "
            "aligned to the right, extents must be equal or 1"
        )
    return shape
