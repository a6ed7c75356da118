"""Turns the arguments of a snippet kernel into a Call."""

import functools
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from syclprims._dispatch.calls import Call
from syclprims._runtime.arrays import UNWRAPPERS, as_array, queue_of
from syclprims._runtime.atomics import require_atomic_memory
from syclprims._runtime.backend import Array
from syclprims._runtime.compiler.includes import has_includes
from syclprims._runtime.overlap import require_apart
from syclprims._snippets.definition import Definition
from syclprims._snippets.parameters import Kind

Outs: TypeAlias = Array | Sequence[Array | None] | None


@functools.lru_cache(maxsize=256)
def _shared_definition(kind: Callable[..., Definition], *texts: str | None) -> Definition | None:
    return None if any(has_includes(text) for text in texts if text) else kind(*texts)


class SnippetKernel:
    """What ElementwiseKernel and ReductionKernel share."""

    def _define(self, kind: Callable[..., Definition], *texts: Any) -> None:
        """Kernels with the same text share their plans, so one may be declared where it is called.

        Those that include a header don't, as it may have been edited.
        """
        self._texts = texts
        self._definition = definition = _shared_definition(kind, *texts) or kind(*texts)
        self.name = definition.name
        self.nin, self.nout = len(definition.inputs), len(definition.outputs)

    def __repr__(self) -> str:
        return "<{} {}: ({}) -> ({})>".format(type(self).__name__, self.name, *self._texts)


def with_defines(preamble: Any, options: Any) -> Any:
    """`preamble`, after a #define for each of CuPy's compiler `options`."""
    lines = []
    for option in options.split() if isinstance(options, str) else options:
        if re.fullmatch(r"--?(std=c\+\+\d\d|use_fast_math)", str(option)):
            continue  # the result is the same, or more accurate
        if not (match := re.fullmatch(r"-D ?(\w+)(?:=(.*))?", str(option))):
            raise ValueError(f"options has {option!r}; only -DNAME and -DNAME=value are taken")
        lines.append(f"#define {match[1]} {1 if match[2] is None else match[2]}\n")
    return f"{''.join(lines)}#line 1\n{preamble}" if lines else preamble


def describe(
    definition: Definition,
    args: tuple[Any, ...],
    out: Outs,
    options: tuple[Hashable, ...],
    kernel: str | None,
) -> Call:
    count = len(definition.inputs)
    inputs, given = [], []
    kinds: list[Kind] = []
    for value in args[:count]:
        if unwrap := UNWRAPPERS[type(value)]:
            inputs.append(array := unwrap(value))
            kinds.append(array.dtype.str)
        else:
            kinds.append(type(value))
    if out is None and len(args) == count:
        outs: tuple[Any, ...] = (None,) * len(definition.outputs)
        kinds += outs
    else:
        outs = _outs(definition, args, out)
        for parameter, value in zip(definition.outputs, outs, strict=True):
            if value is not None:
                given.append(value := as_array(value, parameter.name))
            kinds.append(None if value is None else value.dtype.str)
        if len(given) > 1:
            require_apart(given)

    queue = queue_of(inputs[:1] or given)
    binding = definition.binding(tuple(kinds), queue.caps.fp64)
    if definition.atomic_targets:
        parameters = (*definition.inputs, *definition.outputs)
        for p, value in zip(parameters, (*args[:count], *outs), strict=True):
            if p.name in definition.atomic_targets:
                arrays = [*inputs, *given] if value is None else [as_array(value, p.name)]
                require_atomic_memory(queue, arrays, p.name)
    for k in binding.copied:
        inputs.append(as_array(outs[k], "out"))
    scalars = binding.packed(args) if binding.scalars else ()
    fault = definition.assertions.raise_fault
    return Call(
        binding.job_of, tuple(inputs), outs, options, kernel, scalars, fault, binding.elementwise
    )


def _outs(definition: Definition, args: tuple[Any, ...], out: Outs) -> tuple[Any, ...]:
    inputs, outputs = definition.inputs, definition.outputs
    if len(args) not in (len(inputs), len(inputs) + len(outputs)):
        names = [", ".join(p.name for p in each) for each in (inputs, inputs + outputs)]
        raise TypeError(
            f"{definition.name} takes ({names[0]}) or ({names[1]}), "
            f"but the number of arguments is {len(args)}"
        )
    if out is None:
        return args[len(inputs) :]
    if len(args) > len(inputs):
        raise TypeError("outputs are given both by position and as out=; pass them once")
    outs = tuple(out) if isinstance(out, tuple | list) else (out,)
    if len(outs) != len(outputs):
        names = [p.name for p in outputs]
        raise ValueError(
            f"out has {len(outs)} entries; it must have one for each of {', '.join(names)}"
        )
    return outs
