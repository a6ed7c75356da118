"""Lowers a ReductionKernel: its snippets are the prologue, the reducer and the epilogue."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from syclprims._ir import dtypes, reducers
from syclprims._ir.dtypes import BOOL, INT64
from syclprims._ir.expressions import Expr, LateLoad, Position, Scalar
from syclprims._ir.functors import ELEMENT_PARAMETERS, FINISH_PARAMETERS, Functor, Reducer
from syclprims._ir.jobs import Job
from syclprims._ir.problems import Operand, Problem, ReduceProblem, Role
from syclprims._ir.sources import defines, include
from syclprims._ir.specs import DeviceCaps, DType, Shape
from syclprims._ir.views import View
from syclprims._ops.checks import broadcast_view
from syclprims._ops.reduced_shape import ReducedShape
from syclprims._snippets import tokens
from syclprims._snippets.accumulator import Accumulator, accumulator_of
from syclprims._snippets.definition import Definition, Specs, Typed, common_shape
from syclprims._snippets.identity import identity_of, with_limits
from syclprims._snippets.language import Generated, Language
from syclprims._snippets.parameters import Argument, Arguments
from syclprims._snippets.raw_arrays import RawArrays
from syclprims._snippets.user_code import UserCode, Value, loaded

_MAGNITUDE_MODES = ("l1", *reducers.SQUARING_MODES)


class _Combining(NamedTuple):
    """What lies between map_expr and post_map_expr.

    Attributes:
        lifted: The accumulator of one element.
        result: post_map_expr's `a`.
        count_dtype: That of the constant `element_count`, if `result` reads it.
    """

    reducer: Reducer
    lifted: Expr
    result: Value
    count_dtype: DType | None = None


class Reducing(Definition):
    def __init__(
        self,
        in_params: str,
        out_params: str,
        map_expr: str,
        reduce_expr: str,
        post_map_expr: str | None,
        identity: str | None,
        name: str,
        reduce_type: str | None,
        preamble: str,
    ) -> None:
        snippets = {"preamble": preamble, "map_expr": map_expr, "reduce_expr": reduce_expr}
        for label, text in {"post_map_expr": post_map_expr, "identity": identity}.items():
            snippets |= {} if text is None else {label: text}
        super().__init__(name, in_params, out_params, snippets, reserved=[])
        self._reduce_type = reduce_type
        words = tokens.tokens("\n".join(self.snippets.values()))
        self._counters = [name for name in ("_J", "_i") if name in words or "_j" in words]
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
        finish, preamble = self.snippets["post_map_expr"], self.snippets["preamble"]
        # A kernel may store an output twice, and would then update it twice. So it reads a copy.
        self.reads_copy_of = {
            p.name for p in self.outputs if not tokens.overwrites(p.name, finish, preamble)
        }

    def _require_own_reducer(self, reduce_expr: str) -> None:
        if "identity" not in self.snippets:
            raise ValueError(
                f"reduce_expr is {reduce_expr!r}; it must come with an identity, such as '0', "
                f"or be one of {', '.join(reducers.MODES)}"
            )
        for label in ("reduce_expr", "identity"):
            words = tokens.tokens(self.snippets[label])
            triples = zip(["", *words], words, [*words[1:], ""], strict=False)
            variables = {word for before, word, after in triples if before != "." and after != "("}
            for p in self.inputs:
                if p.name in variables - {"a", "b"}:
                    raise ValueError(
                        f"{label} uses the parameter {p.name}, which only map_expr and "
                        "post_map_expr can see; apply it in one of those"
                    )

    def _accumulator(self, arguments: Arguments, caps: DeviceCaps) -> Accumulator:
        """What map_expr is converted to."""
        if self._reduce_type is not None:
            result = accumulator_of(self._reduce_type, arguments.types, self.snippets["preamble"])
            for part in result.parts:
                dtypes.require_supported(part, caps, "reduce_type")
            return result
        dtype, given = arguments.outputs[0].dtype, [p.dtype for p in arguments.inputs]
        if self._mode in ("all", "any"):
            dtype = BOOL
        elif self._mode in reducers.POSITION_MODES:  # the output says nothing of the values
            floats = [each for each in given if each.kind in "fc"]
            dtype = np.result_type(*(floats or [*given, np.dtype(np.int32)]))
            dtypes.require_supported(dtype, caps, "the inputs' common type")
        elif self._mode in _MAGNITUDE_MODES and any(each.kind == "c" for each in given):
            dtype = np.result_type(dtype, np.complex64)
        return Accumulator.of(dtype)

    def _accumulated(self, arguments: Arguments, caps: DeviceCaps) -> Sequence[DType]:
        return self._accumulator(arguments, caps).parts

    def _job(self, caps: DeviceCaps, typed: Typed, specs: Specs, *options: Any) -> Job[Problem]:
        arguments, generate = typed
        sources = [p for p in arguments.inputs if p.is_broadcast]
        if not sources:
            raise ValueError(f"{self.name} has nothing to reduce; pass an array that isn't raw")
        shapes = ReducedShape(common_shape({p.name: specs[p.slot] for p in sources}), *options)
        targets = [specs[p.slot].view(p.dtype, shapes.result) for p in arguments.outputs]
        raw = RawArrays(arguments.inputs, specs)
        updated = [
            p for p in arguments.outputs if p.name in self.reads_copy_of and specs[p.slot].given
        ]
        olds = specs[len(specs) - len(updated) :]
        step_bits = max(31, reducers.step_bits(shapes.steps))
        functors, count_dtype = generate(
            caps, raw.layouts, step_bits, tuple([p.slot for p in updated])
        )
        shapes.require_elements(self._mode or "")

        sizes = {"_in_ind_size": math.prod(shapes.shape), "_out_ind_size": math.prod(shapes.result)}
        constants = raw.constants(functors, **sizes)
        if count_dtype is not None:
            constants += dtypes.scalar_slot(shapes.steps, count_dtype)
        walked = self._readers(sources, specs, shapes)
        results = [(f"old{p.slot}", Role.LATE_INPUT) for p in updated]
        results += [(f"array{p.slot}", Role.OUTPUT) for p in arguments.outputs]
        for (name, role), view in zip(results, [*olds, *targets], strict=True):
            walked.append((Operand.of(name, role, view), shapes.spread(view).strides))
        problem = ReduceProblem.over(
            *shapes.loops(*(strides for _, strides in walked)),
            [operand for operand, _ in walked],
            dtype=sources[0].dtype,
            functors=functors,
            buffers=raw.buffers + self.assertions.buffers,
            constants=constants,
        )
        return Job(problem, tuple(targets), checks_inline=bool(self.assertions))

    def _readers(
        self, sources: Sequence[Argument], specs: Specs, shapes: ReducedShape
    ) -> list[tuple[Operand, Shape]]:
        """The inputs and counters, each with its strides."""
        readers = []
        for p in sources:
            source = Operand.of(f"array{p.slot}", Role.INPUT, specs[p.slot])
            readers.append((source, broadcast_view(specs[p.slot], shapes.shape).strides))
        if "_J" in self._counters or self._mode in reducers.POSITION_MODES:
            readers.append((Operand("ordinal", Role.COUNTER), shapes.ordinals.strides))
        if "_i" in self._counters:
            numbering = View.contiguous(0, INT64, shapes.result)
            readers.append((Operand("output", Role.COUNTER), shapes.spread(numbering).strides))
        return readers

    def _generate(
        self, arguments: Arguments, caps: DeviceCaps, layout: Any, language: Language
    ) -> Generated:
        raw_layouts, step_bits, old_slots = layout
        accumulator = self._accumulator(arguments, caps)
        snippets = self.snippets.copy()
        if "identity" in snippets:
            snippets["identity"] = with_limits(snippets["identity"], accumulator)
        self.assertions.require_reportable(snippets, self.headers, accumulator.is_struct)
        asserts = bool(self.assertions)
        code = language(self.name, snippets, arguments, caps, accumulator.parts, asserts=asserts)
        a = code.accumulator(accumulator.seen, accumulator.parts)
        shared = code.sizes("_in_ind")
        shared += code.numbers(["_out_ind_size"]) if code.mentions("_j") else code.sizes("_out_ind")
        for p in arguments.inputs:
            if not p.is_broadcast:
                shared += code.raw(p, dict(raw_layouts)[p.name]) if p.raw else [loaded(p)]

        seen = [*shared, *(loaded(p) for p in arguments.inputs if p.is_broadcast)]
        counters = {"_J": Position("ordinal"), "_i": Position("output")}
        seen += [Value.of(name, counters[name]) for name in self._counters]
        if code.mentions("_j"):
            seen.append(Value("_j", INT64, "long", initializer="_J * _out_ind_size + _i"))
        mapped = reducers.shielded(code.expression("map_expr", seen, a), caps)

        if self._mode:
            combining = _by_mode(self._mode, accumulator, mapped, step_bits, caps)
        else:
            combining = self._by_snippets(code, accumulator, a, mapped)
        results = {p.slot: Value.zero(p.name, p.dtype) for p in arguments.outputs}
        for p in [p for p in arguments.outputs if p.slot in old_slots]:
            results[p.slot] = Value.of(p.name, LateLoad(f"old{p.slot}", p.dtype))
        seen = [combining.result, *(value for value in shared if value.name != "a")]
        finished = code.statements("post_map_expr", seen, results)
        code.numbers(["element_count"] * bool(self._mode))
        functors = code.functors(
            Functor("map", ELEMENT_PARAMETERS, combining.lifted),
            finish=Functor("finish", FINISH_PARAMETERS, finished),
            reducer=combining.reducer,
        )
        return Generated(functors, combining.count_dtype)

    def _by_snippets(
        self, code: UserCode, accumulator: Accumulator, seen: Value, mapped: Expr
    ) -> _Combining:
        settings = {"ACC_T": seen.ctype, "ACC_BYTES": accumulator.size}
        text = defines(settings | {"COMPENSATED": "" if self._compensates(accumulator) else None})
        text += include("reducers/user.cl")
        if not self._compensates(accumulator):
            pair = [seen.passed("a", "a"), seen.passed("b", "b")]
            merged = code.expression("reduce_expr", pair, seen)
            text += Functor("merge", "acc_t a, acc_t b", merged).render()
        text += Functor("identity", "void", identity_of(code, accumulator, seen)).render()
        fp64 = any(map(dtypes.needs_fp64, accumulator.parts))
        reducer = Reducer(text, accumulator.size, accumulator.member, fp64)
        return _Combining(reducer, mapped, seen.passed("a", "acc"))

    def _compensates(self, accumulator: Accumulator) -> bool:
        """Whether reduce_expr is a sum of floats, which is then done as the built-in one is."""
        words = [word for word in tokens.tokens(self.snippets["reduce_expr"]) if word not in "();"]
        adds = words in (["a", "+", "b"], ["b", "+", "a"])
        return adds and not accumulator.is_struct and accumulator.parts[0].kind in "fc"


def _by_mode(
    mode: str, accumulator: Accumulator, mapped: Expr, step_bits: int, caps: DeviceCaps
) -> _Combining:
    if accumulator.dtype is None:
        raise ValueError(f"reduce_type is {accumulator.seen_as}; for {mode}, it must be one number")
    if mode in reducers.SPREAD_MODES:  # its count is a float, and the exact variance needs more
        step_bits = reducers.ANY_STEP_BITS
    reduction = reducers.reduction_for(mode, accumulator.dtype, None, step_bits, caps)
    ordinal = Position("ordinal") if mode in reducers.POSITION_MODES else None
    lifted = reduction.lifted(reduction.prepared(mapped), ordinal)
    result = reduction.contracted(Scalar("element_count", reduction.count_dtype))
    return _Combining(reduction.reducer, lifted, Value.of("a", result), reduction.count_dtype)
