"""ElementwiseKernel: a user's statements as the functor of a map."""

import functools
import math
import re
from collections.abc import Sequence
from typing import Any, SupportsIndex

from syclprims._dispatch.calls import Call
from syclprims._dispatch.tracers import recordable
from syclprims._ir import loops
from syclprims._ir.dtypes import Element
from syclprims._ir.expressions import Position
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor
from syclprims._ir.jobs import Job
from syclprims._ir.problems import MapProblem, Operand, Problem, Role
from syclprims._ir.specs import DeviceCaps, Shape, c_strides
from syclprims._ops.checks import broadcast_view
from syclprims._ops.options import as_int, as_name
from syclprims._snippets import tokens
from syclprims._snippets.calling import Outs, SnippetKernel, describe, with_defines
from syclprims._snippets.definition import Definition, Specs, Typed, common_shape
from syclprims._snippets.language import Generated, Language
from syclprims._snippets.parameters import Arguments
from syclprims._snippets.raw_arrays import RawArrays
from syclprims._snippets.user_code import Value, loaded

# With only raw arrays it is the one operand, and the kernels size their work by its element.
_COUNTER = Operand("counter", Role.COUNTER, element=Element("index_t", 4))
_INDEXER = re.compile(r"\b_ind\b(?!\s*\.\s*size\b)")


class ElementwiseKernel(SnippetKernel):
    """Runs a snippet of C for each element of its broadcast arguments, in one launch.

    The arguments are those of `cupy.ElementwiseKernel`.

    Args:
        in_params: Such as "float32 x, T y, raw T table". One letter stands for any dtype, and a
            `raw` array is not broadcast: the snippet subscripts it. Each takes an array or, unless
            it is raw, a number.
        out_params: The same for the outputs.
        operation: Statements that assign to the outputs. `i` is the element's number in C order,
            and `_ind.size()` the number of elements.
        name: For the compiler's messages.
        reduce_dims: Ignored: axes are merged wherever they can be.
        preamble: Functions, types and macros for `operation`.
        no_return: Whether a call returns None.
        return_tuple: Whether a call returns a tuple even of one output.
        options: Definitions, each "-DNAME" or "-DNAME=value".
        loop_prep: Statements before `operation`, which sees what they declare.
        after_loop: Statements after it. Both run for each element, as if it had a thread to itself.

    Examples:
        >>> leaky = sp.ElementwiseKernel("T x, T slope", "T y", "y = x < 0 ? x * slope : x")
        >>> print(leaky(dpnp.asarray([-4, 2], dtype="f4"), 0.25))
        [-1.  2.]
    """

    __module__ = "syclprims"

    def __init__(
        self,
        in_params: str,
        out_params: str,
        operation: str,
        name: str = "kernel",
        reduce_dims: bool = True,
        preamble: str = "",
        no_return: bool = False,
        return_tuple: bool = False,
        *,
        options: Sequence[str] = (),
        loop_prep: str = "",
        after_loop: str = "",
    ) -> None:
        self._define(
            ElementwiseDefinition,
            as_name(in_params, "in_params"),
            as_name(out_params, "out_params"),
            as_name(operation, "operation"),
            as_name(name, "name"),
            with_defines(as_name(preamble, "preamble"), options),
            as_name(loop_prep, "loop_prep"),
            as_name(after_loop, "after_loop"),
        )
        self._no_return, self._return_tuple = no_return, return_tuple or self.nout > 1

    @recordable
    def __call__(
        self,
        *args: Any,
        out: Outs = None,
        size: SupportsIndex | None = None,
        kernel: str | None = None,
        block_size: int | None = None,
    ) -> Any:
        """Returns the output, or a tuple if there are several.

        Args:
            *args: The inputs, and then all of the outputs or none.
            out: The output, or a tuple with an array or None for each.
            size: How many times to run the snippet, if every array is raw.
            kernel: The name of a kernel to force.
            block_size: Ignored: the selector sizes the groups.
        """
        call = self._describe(*args, out=out, size=size, kernel=kernel)
        results = self._definition.assertions.run(call)
        if self._no_return:
            return None
        return tuple(results) if self._return_tuple else results[0]

    def _describe(
        self,
        *args: Any,
        out: Outs = None,
        size: SupportsIndex | None = None,
        kernel: str | None = None,
        block_size: int | None = None,
    ) -> Call:
        options = (None if size is None else as_int(size, "size"),)
        return describe(self._definition, args, out, options, kernel)

    def __reduce__(self) -> tuple[Any, ...]:
        *first, preamble, loop_prep, after_loop = self._texts
        make = functools.partial(type(self), loop_prep=loop_prep, after_loop=after_loop)
        return make, (*first, True, preamble, self._no_return, self._return_tuple)


class ElementwiseDefinition(Definition):
    def __init__(
        self,
        in_params: str,
        out_params: str,
        operation: str,
        name: str,
        preamble: str,
        loop_prep: str,
        after_loop: str,
    ) -> None:
        statements = {"loop_prep": loop_prep, "operation": operation, "after_loop": after_loop}
        snippets = {label: text for label, text in statements.items() if text}
        snippets |= {"preamble": preamble, "operation": operation}
        super().__init__(name, in_params, out_params, snippets, reserved=["i"])
        operation = ";".join(self.snippets[label] for label in statements if label in snippets)
        preamble = self.snippets["preamble"]
        # If we load an old value that doesn't matter after all, the compiler drops the load.
        self._reads_old = {
            p.name for p in self.outputs if not tokens.overwrites(p.name, operation, preamble)
        }
        self._scatters = any(
            p.raw and tokens.only_scatters(p.name, operation) for p in self.outputs
        )
        self._reads_i = "i" in tokens.tokens(f"{preamble}\n{operation}")
        self._reads_coordinates = bool(_INDEXER.search(f"{preamble}\n{operation}"))

    def _elementwise(self, arguments: Arguments) -> tuple[int, ...]:
        if any(p.raw for p in arguments.outputs):
            return ()
        return tuple(p.slot for p in arguments.inputs if p.is_broadcast)

    def _job(self, caps: DeviceCaps, typed: Typed, specs: Specs, *options: Any) -> Job[Problem]:
        arguments, generate = typed
        inputs, outputs, (size,) = arguments.inputs, arguments.outputs, options
        shape = _loop_shape(arguments, specs, size)
        targets, writers, readers = [], [], []
        for p in outputs:
            given = specs[p.slot].given
            if p.raw and not given and size is None:
                raise ValueError(f"{p.name} is raw, so its size is unknown; pass it as an array")
            target = given if p.raw and given else specs[p.slot].view(p.dtype, shape)
            targets.append(target)
            if not p.raw:
                writers.append((Operand.of(f"array{p.slot}", Role.OUTPUT, target), target.strides))
                if given and p.name in self._reads_old:
                    readers.append((Operand.of(f"old{p.slot}", Role.INPUT, given), given.strides))
        sources = []
        for p in [p for p in inputs if p.is_broadcast]:
            view = broadcast_view(specs[p.slot], shape)
            sources.append((Operand.of(f"array{p.slot}", Role.INPUT, specs[p.slot]), view.strides))
        walked = [*writers, *sources, *readers]
        if self._reads_i or not writers:
            walked.insert(len(walked) if writers else 0, (_COUNTER, c_strides(shape)))
        coordinates = len(shape) if self._reads_coordinates else None
        for axis in range(coordinates or 0):
            counter = _COUNTER._replace(name=f"coordinate{axis}")
            walked.append((counter, tuple([int(k == axis) for k in range(len(shape))])))

        arrays = len(specs) - len(outputs)
        raw = RawArrays([*inputs, *outputs], [*specs[:arrays], *targets])
        old_slots = tuple([operand.slot for operand, _ in readers])
        functors = generate(caps, raw.layouts, old_slots, coordinates).functors
        problem = MapProblem.over(
            loops.axes_of(shape, *(strides for _, strides in walked)),
            [operand for operand, _ in walked],
            dtype=next(p.dtype for p in (*inputs, *outputs) if not p.is_scalar),
            functors=functors,
            buffers=raw.buffers + self.assertions.buffers,
            constants=raw.constants(functors, _ind_size=math.prod(shape)),
        )
        return Job(problem, tuple(targets), checks_inline=bool(self.assertions))

    def _generate(
        self, arguments: Arguments, caps: DeviceCaps, layout: Any, language: Language
    ) -> Generated:
        raw_layouts, old_slots, coordinates = dict(layout[0]), layout[1], layout[2]
        code = language(self.name, self.snippets, arguments, caps, asserts=bool(self.assertions))
        seen, results = code.sizes("_ind"), {}
        if coordinates is not None:
            seen += code.indexer([Position(f"coordinate{axis}") for axis in range(coordinates)])
        for p in arguments.inputs:
            seen += code.raw(p, raw_layouts[p.name]) if p.raw else [loaded(p)]
        for p in arguments.outputs:
            if p.raw:
                seen += code.raw(p, raw_layouts[p.name], writable=True)
            else:
                results[p.slot] = (
                    loaded(p, "old") if p.slot in old_slots else Value.zero(p.name, p.dtype)
                )
        if self._reads_i or not results:
            seen.append(Value.of("i", Position("counter")))
        functor = Functor("map", ELEMENT_PARAMETERS, code.statements("operation", seen, results))
        return Generated(code.functors(functor, scatters=self._scatters))


def _loop_shape(arguments: Arguments, specs: Specs, size: int | None) -> Shape:
    """As in CuPy and NumPy, the inputs also broadcast to the outputs that are given."""
    arrays = {
        p.name: spec
        for p in (*arguments.inputs, *arguments.outputs)
        if p.is_broadcast and (spec := getattr(specs[p.slot], "given", specs[p.slot]))
    }
    if size is None:
        if not arrays:
            raise ValueError("no array that isn't raw says how many steps to take; pass size=")
        return common_shape(arrays)
    if arrays:
        raise ValueError(
            f"size is {size}, but {next(iter(arrays))} is not raw, so its shape sets the loop's; "
            "leave size out"
        )
    if not 0 <= size < 2**62:
        raise ValueError(f"size is {size}; it must be from 0 to 2**62 - 1")
    return (size,)
