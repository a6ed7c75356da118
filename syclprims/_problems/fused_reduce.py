"""A ReductionKernel as a reduction."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from syclprims._core import dtypes, reducers
from syclprims._core.dtypes import BOOL, INT64
from syclprims._core.problems import Job, Operand, ReduceProblem, Reducer, Role
from syclprims._core.specs import ArraySpec, DeviceCaps, Shape
from syclprims._problems import fused_reading as reading
from syclprims._problems.arguments import operand, result_spec
from syclprims._problems.contract import ReducedShape, count_constant, read_count
from syclprims._problems.fused import Definition, Signature, common_shape, spread_strides
from syclprims._problems.fused_accumulator import Accumulator, accumulator_of
from syclprims._problems.fused_code import UserCode, Value, loaded, stored_results
from syclprims._problems.fused_identity import identity_body, with_limits
from syclprims._problems.fused_notation import Bound

_MAGNITUDE_MODES = ("l1", "l2", "sum_square", *reducers.SPREAD_MODES)


class _Folding(NamedTuple):
    """What lies between map_expr and post_map_expr.

    Attributes:
        lifted: Statements that return an acc_t for one element.
        result: post_map_expr's `a`, which may read what `prelude` declares.
    """

    reducer: Reducer
    lifted: str
    result: Value
    prelude: str = ""
    constants: bytes = b""


class Reducing(Definition):
    def __init__(
        self,
        in_params: str,
        out_params: str,
        map_expr: str,
        reduce_expr: str,
        post_map_expr: str | None = None,
        identity: str | None = None,
        name: str = "reduce_kernel",
        reduce_type: str | None = None,
        preamble: str = "",
    ) -> None:
        snippets = {"preamble": preamble, "map_expr": map_expr, "reduce_expr": reduce_expr}
        for label, text in {"post_map_expr": post_map_expr, "identity": identity}.items():
            snippets |= {} if text is None else {label: text}
        super().__init__(name, in_params, out_params, snippets, reserved=[])
        self._reduce_type = reduce_type
        self._mode = reduce_expr.strip() if reduce_expr.strip() in reducers.MODES else None
        if self._mode:
            del self.snippets["reduce_expr"]
            if identity is not None:
                raise ValueError(
                    f"identity is {identity!r}, but {self._mode} has its own; leave it out"
                )
        else:
            self._require_own_reducer(reduce_expr)
        if post_map_expr is None:
            if len(self.outputs) > 1:
                raise ValueError("post_map_expr is missing; it must assign to each of the outputs")
            self.snippets["post_map_expr"] = f"{self.outputs[0].name} = a"
        for p in self.outputs:
            if p.raw or p.name == "a":
                raise ValueError(f"the output {p.name} can't be raw, or have the result's name, a")
            if reading.updates(p.name, self.snippets["post_map_expr"]):
                raise ValueError(
                    f"post_map_expr reads the output {p.name}, which a reduction only writes; "
                    f"assign to it first, as in '{p.name} = a'"
                )

    def _require_own_reducer(self, reduce_expr: str) -> None:
        if "identity" not in self.snippets:
            raise ValueError(
                f"reduce_expr is {reduce_expr!r}; it must come with an identity, such as '0', "
                f"or be one of {', '.join(reducers.MODES)}"
            )
        for label in ("reduce_expr", "identity"):
            words = reading.tokens(self.snippets[label])
            triples = zip(["", *words], words, [*words[1:], ""], strict=False)
            variables = {word for before, word, after in triples if before != "." and after != "("}
            for p in self.inputs:
                if p.name in variables - {"a", "b"}:
                    raise ValueError(
                        f"{label} uses the parameter {p.name}, which only map_expr and "
                        "post_map_expr can see; apply it in one of those"
                    )

    def job(
        self, caps: DeviceCaps, *arguments: Any, axis: Shape | None = None, keepdims: bool = False
    ) -> tuple[Job, bytes]:
        """The job and its scalars. Its slots are the inputs that are arrays, then the outputs."""
        return self._job_and_scalars(caps, arguments, axis, keepdims)

    def _accumulator(self, signature: Signature, caps: DeviceCaps) -> Accumulator:
        """What map_expr is converted to."""
        if self._reduce_type is not None:
            result = accumulator_of(self._reduce_type, signature.types, self.snippets["preamble"])
            for part in result.parts:
                dtypes.require_supported(part, caps, "reduce_type")
            return result
        dtype, given = signature.outputs[0].dtype, [p.dtype for p in signature.inputs]
        if self._mode in ("all", "any"):
            dtype = BOOL
        elif self._mode in reducers.POSITION_MODES:  # the output says nothing of the values
            floats = [each for each in given if each.kind in "fc"]
            dtype = np.result_type(*(floats or [*given, np.dtype(np.int32)]))
            dtypes.require_supported(dtype, caps, "the inputs' common type")
        elif self._mode in _MAGNITUDE_MODES and any(each.kind == "c" for each in given):
            dtype = np.result_type(dtype, np.complex64)
        return Accumulator.of(dtype)

    def _job(
        self, caps: DeviceCaps, signature: Signature, specs: Sequence[Any], *options: Any
    ) -> Job:
        inputs, outputs, _ = signature
        axis, keepdims = options
        streamed = [p for p in inputs if not (p.raw or p.is_scalar)]
        if not streamed:
            raise ValueError(f"{self.name} has nothing to reduce; pass an array that isn't raw")
        shape = common_shape({p.name: specs[p.slot] for p in streamed})
        shapes = ReducedShape(
            shape, None if not shape and axis in ((0,), (-1,)) else axis, keepdims
        )
        targets = [result_spec(p.dtype, shapes.result, specs[p.slot]) for p in outputs]

        accumulator = self._accumulator(signature, caps)
        snippets = self.snippets.copy()
        if "identity" in snippets:
            snippets["identity"] = with_limits(snippets["identity"], accumulator)
        code = UserCode(self.name, snippets, signature, caps, accumulator.parts)
        code.name_type("_type_reduce", accumulator.seen_as)
        shared = code.sizes(in_ind=math.prod(shape), out_ind=math.prod(shapes.result))
        for p in inputs:
            if p.raw or p.is_scalar:
                shared += code.raw(p, specs[p.slot]) if p.raw else [loaded(p)]

        walked = self._readers(streamed, specs, shapes, code)

        def mapped(prefix: str, ordinal: str) -> str:
            seen = [*shared, *(loaded(p, prefix) for p in streamed)]
            counters = {"_J": ordinal, "_i": "at.of[AT_output]"}
            seen += [Value.of(k, INT64, at) for k, at in counters.items() if code.mentions(k)]
            return code.expression("map_expr", seen, accumulator.named("a"))

        if self._mode:
            folding = _by_mode(self._mode, accumulator, mapped, shapes, caps)
        else:
            folding = self._by_snippets(code, accumulator, mapped("array", "at.of[AT_ordinal]"))
        seen = [folding.result, *(value for value in shared if value.name != "a")]
        finished = code.statements(
            "post_map_expr", seen, [Value.of(p.name, p.dtype) for p in outputs]
        )
        walked += [
            (operand(f"array{p.slot}", Role.OUTPUT, p.slot, target), shapes.output_strides(target))
            for p, target in zip(outputs, targets, strict=True)
        ]
        problem = ReduceProblem.over(
            *shapes.split(*(strides for _, strides in walked)),
            [each for each, _ in walked],
            family="reduce",
            dtype=streamed[0].dtype,
            reducer=folding.reducer,
            hooks=f"""
INLINE acc_t map(context_t c, inputs_t in, position_t at)
{{
    {folding.lifted}
}}""",
            finish=f"""
INLINE outputs_t finish(context_t c, acc_t acc)
{{
    {folding.prelude}
    const _results_t results = {finished};
    return {stored_results(outputs, "results")};
}}""",
            buffers=tuple(code.buffers),
            scalars=sum(p.is_scalar for p in inputs),
            constants=code.constants + folding.constants,
            user_code=code.text(),
        )
        return Job(problem, len(specs) - len(outputs), tuple(targets))

    def _readers(
        self, streamed: Sequence[Bound], specs: Sequence[Any], shapes: ReducedShape, code: UserCode
    ) -> list[tuple[Operand, Shape]]:
        """The inputs and counters, each with its strides."""
        readers = []
        for p in streamed:
            source = operand(f"array{p.slot}", Role.INPUT, p.slot, specs[p.slot])
            readers.append((source, spread_strides(specs[p.slot], shapes.shape)))
        if self._mode in reducers.SPREAD_MODES:
            readers += [
                (replace(source, name=f"pivot{source.slot}"), shapes.held_still(strides))
                for source, strides in readers
            ]
        if code.mentions("_J") or self._mode in reducers.POSITION_MODES:
            readers.append((Operand("ordinal", Role.COUNTER), shapes.ordinal_strides()))
        if code.mentions("_i"):
            numbering = ArraySpec.contiguous(INT64, shapes.result)
            readers.append((Operand("output", Role.COUNTER), shapes.output_strides(numbering)))
        return readers

    def _by_snippets(self, code: UserCode, accumulator: Accumulator, mapped: str) -> _Folding:
        a, b = accumulator.named("a", "a"), accumulator.named("b", "b")
        words = [word for word in reading.tokens(self.snippets["reduce_expr"]) if word not in "();"]
        adds = words in (["a", "+", "b"], ["b", "+", "a"]) and not accumulator.is_struct
        compensated = adds and accumulator.parts[0].kind in "fc"
        merged = "a + b" if compensated else code.expression("reduce_expr", [a, b], a)
        reducer = f"""{"#define COMPENSATED" * compensated}
typedef {accumulator.ctype} acc_t;
_Static_assert(sizeof(acc_t) == {accumulator.size}, "reduce_type must have C's usual layout");
INLINE acc_t merge(acc_t a, acc_t b) {{ return {merged}; }}
INLINE acc_t identity(void) {{ {identity_body(code, accumulator)} }}
"""
        return _Folding(
            Reducer(reducer, accumulator.size, accumulator.plane),
            f"return {mapped};",
            accumulator.named("a", "acc"),
        )


def _by_mode(
    mode: str,
    accumulator: Accumulator,
    mapped: Callable[[str, str], str],
    shapes: ReducedShape,
    caps: DeviceCaps,
) -> _Folding:
    """`mapped` gives C for map_expr's value, from the operands of a prefix and an ordinal."""
    dtype = accumulator.dtype
    if dtype is None:
        raise ValueError(f"reduce_type is {accumulator.seen_as}; for {mode}, it must be one number")
    reduction = reducers.reduction_for(mode, dtype, None, shapes.steps, caps)
    shapes.require_elements(mode)
    lines = [f"const {accumulator.ctype} value = {mapped('array', 'at.of[AT_ordinal]')};"]
    value = reduction.cast("value", dtype)
    if mode in reducers.SPREAD_MODES:  # measured from the first element, as contract does
        lines.append(f"const {accumulator.ctype} pivot = {mapped('pivot', '0')};")
        value += f" - {reduction.cast('pivot', dtype)}"
    lines.append(
        f"return lift({value}, {'at.of[AT_ordinal]' if mode in reducers.POSITION_MODES else 0});"
    )
    return _Folding(
        reduction.reducer,
        "\n    ".join(lines),
        Value.of("a", reduction.result, reduction.finish()),
        read_count(reduction),
        count_constant(reduction, shapes.steps),
    )
