"""Turns the arguments of a fused kernel into a Call."""

import functools
import itertools
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import dpnp

from syclprims._core.problems import Job
from syclprims._core.specs import ArraySpec, DeviceCaps
from syclprims._ops.call import Call
from syclprims._problems.fused import Definition
from syclprims._problems.fused_notation import Kind
from syclprims._runtime.arrays import ARRAY_TYPES, Array, UsmArray, shares_memory, usm_array
from syclprims._runtime.includes import has_includes
from syclprims._runtime.stream import stream_of

Outs: TypeAlias = Array | Sequence[Array | None] | None


@functools.lru_cache(maxsize=256)
def _shared_definition(kind: Callable[..., Definition], *texts: str | None) -> Definition | None:
    return None if any(has_includes(text) for text in texts if text) else kind(*texts)


def definition_of(kind: Callable[..., Definition], *texts: str | None) -> Definition:
    """Kernels with the same text share their plans, so one may be declared where it is called.

    Those that include a header don't, as it may have been edited.
    """
    return _shared_definition(kind, *texts) or kind(*texts)


def with_defines(preamble: Any, options: Any) -> Any:
    """`preamble`, after a #define for each of CuPy's compiler `options`."""
    lines = []
    for option in options.split() if isinstance(options, str) else options:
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
    if out is None and len(args) == count:
        outs: tuple[Any, ...] = (None,) * len(definition.outputs)
    else:
        outs = _outs(definition, args, out)

    inputs = []
    kinds: list[Kind] = []
    for value in args[:count]:
        if isinstance(value, ARRAY_TYPES):
            inputs.append(array := usm_array(value, "an input"))
            kinds.append(array.dtype.str)
        else:
            kinds.append(type(value))
    given = []
    for parameter, value in zip(definition.outputs, outs, strict=True):
        if value is not None:
            given.append(value := usm_array(value, parameter.name))
        kinds.append(None if value is None else value.dtype.str)
    if len(given) > 1:
        _require_apart(given)

    placed = inputs or given
    anchor = placed[0] if placed else dpnp.empty(0, dtype="u1").get_array()
    binding = definition.binding(tuple(kinds), stream_of(anchor.sycl_queue).caps.fp64)
    scalars = binding.packed(args) if binding.scalars else b""
    if not placed:
        return Call(_job_of_no_array, (anchor,), outs, (binding, options), kernel, scalars)
    return Call(
        binding.job_of, tuple(inputs), outs, options, kernel, scalars, None, binding.in_step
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


def _require_apart(outs: Sequence[UsmArray]) -> None:
    """Interleaved views are fine."""
    if any(itertools.starmap(shares_memory, itertools.combinations(outs, 2))):
        raise ValueError("two outputs share memory; pass a separate array for each")


def _job_of_no_array(caps: DeviceCaps, anchor: ArraySpec, *rest: Any) -> Job:
    """A call with only `size=` runs where dpnp puts a new array, which takes the first slot."""
    *outs, binding, options = rest
    job: Job = binding.job_of(caps, *outs, *options)
    problem = job.problem
    operands, buffers = (
        tuple(replace(each, slot=each.slot + 1) for each in group)
        for group in (problem.operands, problem.buffers)
    )
    return Job(replace(problem, operands=operands, buffers=buffers), 1, job.outputs)
