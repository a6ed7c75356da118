"""Wraps each of a user's snippets in a function of its own, which a Snippet node calls.

The functions come first in a program, so a snippet can't see or clash with the kernel's names.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from syclprims._ir import dtypes
from syclprims._ir.dtypes import BOOL, INT64
from syclprims._ir.expressions import (
    Expr,
    Load,
    Member,
    Opaque,
    Outputs,
    Scalar,
    Snippet,
    Type,
    Variable,
    ctype_of,
)
from syclprims._ir.functors import Functor, Functors
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._snippets import dialect, tokens
from syclprims._snippets.parameters import Argument, Arguments
from syclprims._snippets.raw_arrays import RawLayout
from syclprims._snippets.snippet_costs import cost_of

WRAPPER = "#define _WRAPPER _INLINE"
"""How the functions that wrap the snippets are declared."""

_SIZE = re.compile(r"\b(_ind|_in_ind|_out_ind)\s*\.\s*size\s*\(\s*\)")
# These run with each element, as if it had one of CuPy's threads to itself.
_AROUND = ("loop_prep", "after_loop")
_INEXACT_CONVERSIONS = ("constant-conversion", "literal-conversion", "float-overflow-conversion")


def snippet_ctype(dtype: DType) -> str:
    """The type that a snippet sees."""
    if dtype.kind == "c":
        return f"_complex_{dtypes.value_ctype(dtypes.real_part(dtype))}"
    return "bool" if dtype == BOOL else dtypes.value_ctype(dtype)


class Value(NamedTuple):
    """A snippet's variable, as it passes between a functor and the snippet's function.

    Attributes:
        type: What the functor has it as.
        seen_as: The C type that the snippet has it as.
        source: Its value, if the functor passes one.
        initializer: Its value otherwise. It may use the variables before it.
        converters: C that turns `{}` into what the snippet has, and C that turns it back.
    """

    name: str
    type: Type
    seen_as: str
    source: Expr | None = None
    initializer: str = "{0}"
    converters: tuple[str, str] = ("{}", "{}")

    @classmethod
    def zero(cls, name: str, dtype: DType) -> "Value":
        return cls(name, dtype, snippet_ctype(dtype))

    @classmethod
    def of(cls, name: str, source: Expr) -> "Value":
        return cls(name, source.dtype, snippet_ctype(source.dtype), source)

    @property
    def ctype(self) -> str:
        return ctype_of(self.type)

    @property
    def is_complex(self) -> bool:
        return self.seen_as.startswith("_complex_")

    def passed(self, name: str, parameter: str) -> "Value":
        """A variable of this type, whose value is that of a functor's `parameter`."""
        return self._replace(name=name, source=Variable(parameter, self.type))

    def entering(self, expression: str) -> str:
        if self.is_complex:
            return f"_to_complex({expression})"
        return self.converters[0].format(expression)

    def leaving(self, expression: str) -> str:
        if self.is_complex:
            return f"_to_{self.ctype}({expression})"
        return self.converters[1].format(expression)

    def declaration(self, qualifier: str) -> str:
        value = self.entering(f"_given_{self.name}") if self.source else self.initializer
        return f"{self.seen_as} {qualifier}{self.name} = {value};"


def loaded(argument: Argument, prefix: str = "array") -> Value:
    """A scalar, or the element of the operand that `prefix` and the argument's slot name."""
    if argument.is_scalar:
        return Value.of(argument.name, Scalar(f"scalar{argument.slot}", argument.dtype))
    return Value.of(argument.name, Load(f"{prefix}{argument.slot}", argument.dtype))


class UserCode:
    """Collects the `user_code`, `scalars` and `constants` of one set of functors.

    A subclass is a language. `options` are what its programs are built with. If `wide`, literals
    and maths functions of integers are doubles, as in CUDA, and otherwise floats. `asserts` says
    whether `assert` is checked.
    """

    options = ""

    def __init__(
        self,
        name: str,
        snippets: Mapping[str, str],
        arguments: Arguments,
        caps: DeviceCaps,
        accumulated: Sequence[DType] = (),
        *,
        asserts: bool,
        wide: bool,
    ) -> None:
        for label, text in snippets.items():
            tokens.require_balanced(text, f"<{name} {label}>")
        parameters = [*arguments.inputs, *arguments.outputs]
        every = [*(p.dtype for p in parameters), *accumulated]
        self._caps = caps
        self._asserts, self._wide = asserts, wide
        self._parameters = parameters
        self._snippets = {
            label: self._respelled(_SIZE.sub(r"\1_size", dialect.respelled(text, wide)))
            for label, text in snippets.items()
        }
        self._complex = any(dtype.kind == "c" for dtype in every) or bool(
            re.search(r"_complex_|\bcomplex\s*<|\bpolar\b", self._everything)
        )
        self._name = name
        self._types = {letter: snippet_ctype(dtype) for letter, dtype in arguments.types.items()}
        self._reduce_type = ""
        self._extensions = ["cl_khr_fp64"] * self._wide
        self._functions: dict[str, str] = {}
        self.scalars = tuple(f"scalar{p.slot}" for p in parameters if p.is_scalar)
        self.constants: tuple[str, ...] = ()

    def mentions(self, name: str) -> bool:
        return any(name in tokens.tokens(text) for text in self._snippets.values())

    def numbers(self, names: Iterable[str], type: Type = INT64) -> list[Value]:
        """Numbers that the snippets read. They are arguments, so that shapes share programs."""
        values = [Value(name, type, ctype_of(type), Scalar(name, type)) for name in names]
        self.constants += tuple(value.name for value in values)
        return values

    def sizes(self, *names: str) -> list[Value]:
        """What stands for `name.size()`, for each indexer that a snippet asks it of."""
        return self.numbers(filter(self.mentions, (f"{name}_size" for name in names)))

    def raw(self, p: Argument, layout: RawLayout, writable: bool = False) -> list[Value]:
        """The variables by which a snippet subscripts an array."""
        raise NotImplementedError

    def indexer(self, coordinates: Sequence[Expr]) -> list[Value]:
        """The variables behind `_ind.get()`."""
        return []

    def accumulator(self, plain: Value, members: Sequence[DType]) -> Value:
        """How snippets see `plain`, a value of the reduce_type, and name it `_type_reduce`."""
        self._reduce_type = plain.seen_as
        return plain

    def expression(
        self,
        label: str,
        inputs: Sequence[Value],
        result: Value,
        *,
        within: str = "({})",
        exact: bool = False,
    ) -> Snippet:
        """Defines a function for the expression `label`, and returns a call of it.

        The expression takes the place of `{}` in `within`. If `exact`, a constant that is changed
        by a conversion is an error.
        """
        body = within.replace("{}", f"\n{self._located(label).rstrip('; ')}\n")
        body = f"(bool){body}" if result.seen_as == "bool" else body
        call = self._define(label, result.type, inputs, [], "", result.leaving(body))
        if exact:
            errors = [f'error "-W{warning}"' for warning in _INEXACT_CONVERSIONS]
            pragmas = "".join(f"#pragma clang diagnostic {each}\n" for each in ("push", *errors))
            self._functions[label] = (
                f"{pragmas}{self._functions[label]}#pragma clang diagnostic pop"
            )
        return call

    def statements(
        self, label: str, inputs: Sequence[Value], outputs: Mapping[int, Value]
    ) -> Outputs:
        """Defines a function for the statements `label`, which assign to `outputs`, by slot."""
        values = list(outputs.values())
        fields = " ".join(f"{value.ctype} _{slot};" for slot, value in outputs.items())
        struct = f"struct {{ {fields or 'char _none;'} }}"
        self._functions["results_t"] = f"typedef {struct} _results_t;\n"
        results = ", ".join(value.leaving(value.name) for value in values) or "0"
        body = self._one_step(self._located(label))
        if around := [name for name in _AROUND if name in self._snippets]:
            before, after = (f"\n{self._located(x)};\n" if x in around else "" for x in _AROUND)
            body = f"{{{before}{body}{after}}}"
        call = self._define(
            label, Opaque("_results_t"), inputs, values, body, f"(_results_t){{{results}}}"
        )
        members = {f"array{k}": Member(call, f"_{k}", value.type) for k, value in outputs.items()}
        return Outputs(members, effects=[call])

    def _located(self, label: str) -> str:
        return f'#line 1 "<{self._name} {label}>"\n{self._snippets[label].rstrip()}'

    def _define(
        self,
        label: str,
        returns: Type,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        body: str,
        result: str,
    ) -> Snippet:
        inputs = [*inputs, *self._hidden_inputs(label)]
        passed = [value for value in (*inputs, *outputs) if value.source]
        lines = [v.declaration("const ") for v in inputs] + [v.declaration("") for v in outputs]
        parameters = ", ".join(f"{value.ctype} _given_{value.name}" for value in passed) or "void"
        self._functions[label] = (
            f'#line 1 "<{self._name} parameters>"\n'
            f"_WRAPPER {ctype_of(returns)} _{label}({parameters})\n{{\n"
            + "".join(f"    {line}\n" for line in (*lines, body, f"return {result};"))
            + "}\n"
        )
        inlined = dialect.inlined_names(self._types) - set(
            tokens.declared_names(self._snippets["preamble"])
        )
        code = "\n".join(self._snippets.get(name, "") for name in (label, *_AROUND))
        is_plain = tokens.is_plain(code, self._snippets["preamble"], inlined)
        return Snippet(f"_{label}", returns, [v.source for v in passed if v.source], is_plain)

    def functors(self, element: Functor, **others: Any) -> Functors:
        """Those whose `map` is `element`. Every snippet must have been defined by now."""
        return Functors(
            element,
            scalars=self.scalars,
            constants=self.constants,
            user_code=self._text(),
            options=self.options,
            user_cost=cost_of(self._everything),
            **others,
        )

    def _text(self) -> str:
        """The whole of the user's code. Its macros and its names end with it."""
        raise NotImplementedError

    def _respelled(self, text: str) -> str:
        raise NotImplementedError

    def _hidden_inputs(self, label: str) -> list[Value]:
        """What the language's own macros need in the function for `label`."""
        return []

    def _one_step(self, statements: str) -> str:
        """Wraps an element's statements, so that they can end early."""
        return f"do {{\n{statements};\n}} while (0);"

    def _start(self) -> list[str]:
        return [
            f'#line 1 "<{self._name} definitions>"',
            *(f"#pragma OPENCL EXTENSION {name} : enable" for name in self._extensions),
            f"#define _INLINE {dialect.INLINE}",
            WRAPPER,
        ]

    def _under(self, macros: Mapping[str, str], *before_preamble: str) -> list[str]:
        """The placeholders, the preamble and the snippets, with `macros` defined only for them."""
        scoped = dict.fromkeys([*macros, *tokens.macros_of(self._everything)])
        return [
            *(f"typedef {ctype} {letter};" for letter, ctype in self._types.items()),
            *(f'#pragma push_macro("{name}")' for name in scoped),
            *(f"#undef {name}\n#define {name}{body}" for name, body in macros.items()),
            *before_preamble,
            self._located("preamble") + "\n",
            f'#line 1 "<{self._name} reduce_type>"',
            f"typedef {self._reduce_type} _type_reduce;" if self._reduce_type else "",
            *self._functions.values(),
            *(f'#pragma pop_macro("{name}")' for name in scoped),
            '#line 1 "<settings>"',
        ]

    @property
    def _everything(self) -> str:
        return "\n".join(self._snippets.values())
