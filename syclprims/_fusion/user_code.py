"""Wraps each of a user's snippets in a function of its own, which a Snippet node calls.

The functions come first in a program, so a snippet can't see or clash with the kernel's names.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from syclprims._errors import DeviceError
from syclprims._fusion import dialect, tokens
from syclprims._fusion.dialect import Doubles
from syclprims._fusion.parameters import Argument, Arguments
from syclprims._fusion.precision import doubles_of
from syclprims._fusion.raw_arrays import position_in_view
from syclprims._ir import dtypes
from syclprims._ir.dtypes import BOOL, FLOAT16, INT64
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
from syclprims._ir.specs import DeviceCaps, DType

_SIZE_METHOD = re.compile(r"\b_?(\w+)\s*\.\s*size\s*\(\s*\)")
_INEXACT_CONVERSIONS = ("constant-conversion", "literal-conversion", "float-overflow-conversion")
_STRUCT_TAG = re.compile(r"\bstruct\s+(\w+)\s*\{")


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
        source: Its value, or None for an output that starts as zero.
    """

    name: str
    type: Type
    seen_as: str
    source: Expr | None = None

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

    def entering(self, expression: str) -> str:
        return f"_to_complex({expression})" if self.is_complex else expression

    def leaving(self, expression: str) -> str:
        return f"_to_{self.ctype}({expression})" if self.is_complex else expression


def loaded(argument: Argument, prefix: str = "array") -> Value:
    """A scalar, or the element of the operand that `prefix` and the argument's slot name."""
    if argument.is_scalar:
        return Value.of(argument.name, Scalar(f"scalar{argument.slot}", argument.dtype))
    return Value.of(argument.name, Load(f"{prefix}{argument.slot}", argument.dtype))


class UserCode:
    """Collects the `user_code`, `scalars` and `constants` of one set of functors."""

    def __init__(
        self,
        name: str,
        snippets: Mapping[str, str],
        arguments: Arguments,
        caps: DeviceCaps,
        accumulated: Sequence[DType] = (),
    ) -> None:
        for label, text in snippets.items():
            tokens.require_balanced(text, f"<{name} {label}>")
        parameters = [*arguments.inputs, *arguments.outputs]
        every = [*(p.dtype for p in parameters), *accumulated]
        self._caps = caps
        self._doubles = doubles_of(name, snippets, arguments, accumulated, caps)
        self._wide = self._doubles is not Doubles.NONE
        self._snippets = {
            label: _SIZE_METHOD.sub(r"_\1_size", dialect.respelled(text, self._doubles))
            for label, text in snippets.items()
        }
        self._complex = any(dtype.kind == "c" for dtype in every) or any(
            "_complex_" in text for text in self._snippets.values()
        )
        self._name = name
        self._types = {letter: snippet_ctype(dtype) for letter, dtype in arguments.types.items()}
        self._late_types: dict[str, str] = {}
        self._extensions = ["cl_khr_fp64"] * self._wide
        self._functions: dict[str, str] = {}
        self._macros: dict[str, str] = {}
        self.scalars = tuple(f"scalar{p.slot}" for p in parameters if p.is_scalar)
        self.constants: tuple[str, ...] = ()

    def mentions(self, name: str) -> bool:
        return any(name in tokens.tokens(text) for text in self._snippets.values())

    def name_type(self, name: str, ctype: str) -> None:
        """A typedef that follows the preamble."""
        self._late_types[name] = ctype

    def _constants(self, names: Iterable[str]) -> list[Value]:
        """Numbers that the snippets read. They are arguments, so that shapes share programs."""
        values = [Value.of(name, Scalar(name, INT64)) for name in names]
        self.constants += tuple(value.name for value in values)
        return values

    def sizes(self, *names: str) -> list[Value]:
        """What stands for `name.size()`, for each name that a snippet asks it of."""
        return self._constants(filter(self.mentions, (f"_{name}_size" for name in names)))

    def raw(self, p: Argument, rank: int, writable: bool = False) -> list[Value]:
        """The variables by which a snippet subscripts an array. `rank` is as in RawArrays."""
        if p.dtype == FLOAT16 and writable:
            if not self._caps.fp16:
                raise DeviceError(f"{p.name} is a raw float16 output, and the device has no fp16")
            self._extensions.append("cl_khr_fp16")
        item = "half" if p.dtype == FLOAT16 else snippet_ctype(p.dtype)
        seen_as = f"global {'' if writable else 'const '}{item} *"
        position, constants = position_in_view(p.name, rank) if rank else ("(_k)", [])
        # A view's pointer gets another name, so a use that we can't redirect fails to compile.
        name = f"_{p.name}_start"
        if p.dtype == FLOAT16 and not writable:
            self._redirect(p.name, f"vload_half({position}, {name})")
        elif rank:
            self._redirect(p.name, f"{name}[{position}]")
        else:
            name = p.name
        pointer = Variable(f"c.array{p.slot}", Opaque("global void *"))
        return [
            Value(name, pointer.type, seen_as, pointer),
            *self.sizes(p.name),
            *self._constants(constants),
        ]

    def _redirect(self, name: str, element: str) -> None:
        """Makes each `name[k]` into `element`."""
        self._macros[f"_{name}_at"] = f"(_k) {element}"
        seeing = {"operation", "map_expr"} | ({"post_map_expr"} if name != "a" else set())
        for label in seeing & self._snippets.keys():
            self._snippets[label] = tokens.subscripts_as_calls(
                self._snippets[label], name, f"_{name}_at"
            )
            if tokens.uses_variable(self._snippets[label], name):
                raise ValueError(
                    f"{label} uses the raw array {name} as a pointer, so it must be "
                    "C-contiguous and not float16; copy it, or only subscript it"
                )
        self._snippets["preamble"] = tokens.in_macros_that_capture(
            self._snippets["preamble"],
            name,
            lambda macro: tokens.subscripts_as_calls(macro, name, f"_{name}_at"),
        )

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
        self._functions["results"] = f"typedef struct {{ {fields or 'char _none;'} }} _results_t;\n"
        results = ", ".join(value.leaving(value.name) for value in values) or "0"
        body = f"do {{\n{self._located(label)};\n}} while (0);"  # so that `continue` ends it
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
        passed = [value for value in (*inputs, *outputs) if value.source]
        lines = [
            f"{v.seen_as} const {v.name} = {v.entering(f'_given_{v.name}')};" for v in inputs
        ] + [
            f"{v.seen_as} {v.name} = {v.entering(f'_given_{v.name}') if v.source else '{0}'};"
            for v in outputs
        ]
        parameters = ", ".join(f"{value.ctype} _given_{value.name}" for value in passed) or "void"
        self._functions[label] = (
            f'#line 1 "<{self._name} parameters>"\n'
            f"_INLINE {ctype_of(returns)} _{label}({parameters})\n{{\n"
            + "".join(f"    {line}\n" for line in (*lines, body, f"return {result};"))
            + "}\n"
        )
        inlined = dialect.inlined_names(self._types) - set(
            tokens.declared_names(self._snippets["preamble"])
        )
        is_plain = tokens.is_plain(self._snippets[label], self._snippets["preamble"], inlined)
        return Snippet(f"_{label}", returns, [v.source for v in passed if v.source], is_plain)

    def text(self) -> str:
        """The whole of the user's code. Its macros end with it, and its names get a prefix."""
        preamble, everything = self._snippets["preamble"], "\n".join(self._snippets.values())
        declared, own_macros = tokens.declared_names(preamble), tokens.macros_of(everything)
        used = set(tokens.tokens(everything)) - {*declared, *own_macros}
        types = self._types | self._late_types
        constructors = {
            name: types.get(name, "") in declared or "_complex_" in types.get(name, name)
            for name in (*types, *dialect.CAST_TYPES)
            if name in used and re.search(rf"\b{name}\s*\(", everything)
        }
        macros = dialect.macros(used, self._doubles, self._complex, constructors) | self._macros
        # None of our names at file scope is one letter long, and `.x` has to keep its meaning.
        macros |= {name: f" user_{name}" for name in declared if len(name) > 1}
        scoped = dict.fromkeys([*macros, *own_macros])
        lines = [
            f'#line 1 "<{self._name} definitions>"',
            *(f"#pragma OPENCL EXTENSION {name} : enable" for name in self._extensions),
            f"#define _INLINE {dialect.INLINE}",
            dialect.functions(used, self._wide, self._complex),
            *(f"typedef {ctype} {letter};" for letter, ctype in self._types.items()),
            *(f'#pragma push_macro("{name}")' for name in scoped),
            *(f"#undef {name}\n#define {name}{body}" for name, body in macros.items()),
            *(f"typedef struct {tag} {tag};" for tag in _STRUCT_TAG.findall(preamble)),  # as in C++
            self._located("preamble") + "\n",
            f'#line 1 "<{self._name} reduce_type>"',
            *(f"typedef {ctype} {name};" for name, ctype in self._late_types.items()),
            *self._functions.values(),
            *(f'#pragma pop_macro("{name}")' for name in scoped),
            '#line 1 "<settings>"',
        ]
        return "\n".join(filter(None, lines))
