"""Puts each of a user's snippets in a function of its own, out of reach of the kernels' names."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from syclprims._core import dtypes, loops
from syclprims._core.dtypes import BOOL, FLOAT16, INT64
from syclprims._core.problems import Operand, Role
from syclprims._core.specs import ArraySpec, DeviceCaps, DType
from syclprims._errors import DeviceError
from syclprims._problems import fused_dialect as dialect
from syclprims._problems import fused_reading as reading
from syclprims._problems.arguments import operand
from syclprims._problems.fused import Signature
from syclprims._problems.fused_dialect import Doubles
from syclprims._problems.fused_notation import Bound
from syclprims._problems.fused_precision import doubles_of

_SIZE_METHOD = re.compile(r"\b_?(\w+)\s*\.\s*size\s*\(\s*\)")
_INEXACT_CONVERSIONS = ("constant-conversion", "literal-conversion", "float-overflow-conversion")
_STRUCT_TAG = re.compile(r"\bstruct\s+(\w+)\s*\{")


def snippet_ctype(dtype: DType) -> str:
    """The type that a snippet sees."""
    if dtype.kind == "c":
        return f"_complex_{dtypes.value_ctype(dtypes.real_part(dtype))}"
    return "bool" if dtype == BOOL else dtypes.value_ctype(dtype)


class Value(NamedTuple):
    """A snippet's variable, as it crosses between a hook and the snippet's function.

    Attributes:
        ctype: What the hook has it as.
        seen_as: What the snippet has it as.
        source: C for it in the hook, or "" for an output that starts as zero.
    """

    name: str
    ctype: str
    seen_as: str
    source: str = ""

    @classmethod
    def of(cls, name: str, dtype: DType, source: str = "") -> "Value":
        return cls(name, dtypes.value_ctype(dtype), snippet_ctype(dtype), source)

    @property
    def is_complex(self) -> bool:
        return self.seen_as.startswith("_complex_")

    def entering(self, expression: str) -> str:
        return f"_to_complex({expression})" if self.is_complex else expression

    def leaving(self, expression: str) -> str:
        return f"_to_{self.ctype}({expression})" if self.is_complex else expression


def loaded(parameter: Bound, prefix: str = "array") -> Value:
    """A scalar, or the element of the operand that `prefix` and the parameter's slot name."""
    stored = f"in.{prefix}{parameter.slot}"
    if parameter.is_scalar:
        stored = _scalar(dtypes.stored(parameter.dtype).ctype, parameter.slot)
    return Value.of(parameter.name, parameter.dtype, dtypes.decode(stored, parameter.dtype))


def _scalar(ctype: str, slot: int) -> str:
    return f"SCALAR({ctype}, c.bindings.scalar[{slot}])"


def stored_results(outputs: Sequence[Bound], results: str) -> str:
    """C for an outputs_t, from the variable that holds what a snippet's function returned."""
    fields = [dtypes.encode(f"{results}._{k}", p.dtype) for k, p in enumerate(outputs)]
    return f"(outputs_t){{{', '.join(fields) or 0}}}"


class UserCode:
    """Collects the `user_code`, `buffers` and `constants` of one problem."""

    def __init__(
        self,
        name: str,
        snippets: Mapping[str, str],
        signature: Signature,
        caps: DeviceCaps,
        accumulated: Sequence[DType] = (),
    ) -> None:
        for label, text in snippets.items():
            reading.require_balanced(text, f"<{name} {label}>")
        inputs, outputs, types = signature
        parameters = [*inputs, *outputs]
        every = [*(p.dtype for p in parameters), *accumulated]
        self._caps = caps
        self._doubles = doubles_of(name, snippets, signature, accumulated, caps)
        self._wide = self._doubles is not Doubles.NONE
        self._snippets = {
            label: _SIZE_METHOD.sub(r"_\1_size", dialect.respelled(text, self._doubles))
            for label, text in snippets.items()
        }
        self._complex = any(dtype.kind == "c" for dtype in every) or any(
            "_complex_" in text for text in self._snippets.values()
        )
        self._name, self._scalars = name, sum(p.is_scalar for p in parameters)
        self._types = {letter: snippet_ctype(dtype) for letter, dtype in types.items()}
        self._late_types: dict[str, str] = {}
        self._extensions = ["cl_khr_fp64"] * self._wide
        self._functions: dict[str, str] = {}
        self._macros: dict[str, str] = {}
        self.buffers: list[Operand] = []
        self.constants = b""

    def mentions(self, name: str) -> bool:
        return any(name in reading.tokens(text) for text in self._snippets.values())

    def name_type(self, name: str, ctype: str) -> None:
        """A typedef that follows the preamble."""
        self._late_types[name] = ctype

    def constant(self, name: str, number: int) -> Value:
        """A number that the snippets may read. It is an argument, so that shapes share programs."""
        slot = self._scalars + len(self.constants) // dtypes.SCALAR_BYTES
        self.constants += dtypes.scalar_slot(number, INT64)
        return Value.of(name, INT64, _scalar("long", slot))

    def sizes(self, **sizes: int) -> list[Value]:
        """What stands for `name.size()`, for each name that a snippet asks it of."""
        names = {f"_{name}_size": size for name, size in sizes.items()}
        return [self.constant(name, size) for name, size in names.items() if self.mentions(name)]

    def raw(self, p: Bound, array: ArraySpec, writable: bool = False) -> list[Value]:
        """The variables by which a snippet subscripts `array`, in C order whatever its strides."""
        self.buffers.append(operand(f"array{p.slot}", Role.BUFFER, p.slot, array))
        if p.dtype == FLOAT16 and writable:
            if not self._caps.fp16:
                raise DeviceError(f"{p.name} is a raw float16 output, and the device has no fp16")
            self._extensions.append("cl_khr_fp16")
        item = "half" if p.dtype == FLOAT16 else snippet_ctype(p.dtype)
        pointer = f"global {'' if writable else 'const '}{item} *"
        values = self.sizes(**{p.name: array.size})
        place = self._place(p.name, array, values)
        # Under another name, a use of the pointer that can't be redirected doesn't compile.
        name = f"_{p.name}_start"
        if p.dtype == FLOAT16 and not writable:
            self._redirect(p.name, f"vload_half({place or '(_k)'}, {name})")
        elif place:
            self._redirect(p.name, f"{name}[{place}]")
        else:
            name = p.name
        return [Value(name, "global void *", pointer, f"c.array{p.slot}"), *values]

    def _place(self, name: str, array: ArraySpec, values: list[Value]) -> str:
        """C for where element `_k` of a view lies, or "" if at `_k`. Adds to `values`."""
        axes = loops.merged(loops.axes_of(array.shape, array.strides), 1)
        if array.size <= 1 or (len(axes) == 1 and axes[0].strides == (1,)):
            return ""
        steps = []
        for number, (extent, (stride,)) in enumerate(axes):
            values.append(step := self.constant(f"_{name}_stride{number}", stride))
            if number == len(axes) - 1:
                steps.append(f"_at + _n * {step.name};")
            else:
                values.append(size := self.constant(f"_{name}_extent{number}", extent))
                steps.append(f"_at += _n % {size.name} * {step.name}; _n /= {size.name};")
        return f"({{ long _n = (_k), _at = 0; {' '.join(steps)} }})"

    def _redirect(self, name: str, element: str) -> None:
        """Makes each `name[k]` into `element`."""
        self._macros[f"_{name}_at"] = f"(_k) {element}"
        seeing = {"operation", "map_expr"} | ({"post_map_expr"} if name != "a" else set())
        for label in seeing & self._snippets.keys():
            self._snippets[label] = reading.subscripts_as_calls(
                self._snippets[label], name, f"_{name}_at"
            )
            if reading.uses_variable(self._snippets[label], name):
                raise ValueError(
                    f"{label} uses the raw array {name} as a pointer, so it must be "
                    "C-contiguous and not float16; copy it, or only subscript it"
                )
        self._snippets["preamble"] = reading.in_macros_that_capture(
            self._snippets["preamble"],
            name,
            lambda macro: reading.subscripts_as_calls(macro, name, f"_{name}_at"),
        )

    def expression(
        self,
        label: str,
        inputs: Sequence[Value],
        result: Value,
        *,
        within: str = "({})",
        exact: bool = False,
    ) -> str:
        """Defines a function for the expression `label`, and returns C that calls it.

        The expression takes the place of `{}` in `within`. If `exact`, a constant that is changed
        by a conversion is an error.
        """
        body = within.replace("{}", f"\n{self._located(label).rstrip('; ')}\n")
        body = f"(bool){body}" if result.seen_as == "bool" else body
        call = self._define(label, result.ctype, inputs, [], "", result.leaving(body))
        if exact:
            errors = [f'error "-W{warning}"' for warning in _INEXACT_CONVERSIONS]
            pragmas = "".join(f"#pragma clang diagnostic {each}\n" for each in ("push", *errors))
            self._functions[label] = (
                f"{pragmas}{self._functions[label]}#pragma clang diagnostic pop"
            )
        return call

    def statements(self, label: str, inputs: Sequence[Value], outputs: Sequence[Value]) -> str:
        """The same for statements. The call gives a `_results_t` with fields `_0`, `_1`..."""
        fields = " ".join(f"{value.ctype} _{k};" for k, value in enumerate(outputs)) or "char _0;"
        self._functions["results"] = f"typedef struct {{ {fields} }} _results_t;\n"
        results = ", ".join(value.leaving(value.name) for value in outputs) or "0"
        body = f"do {{\n{self._located(label)};\n}} while (0);"  # so that `continue` ends it
        return self._define(
            label, "_results_t", inputs, outputs, body, f"(_results_t){{{results}}}"
        )

    def _located(self, label: str) -> str:
        return f'#line 1 "<{self._name} {label}>"\n{self._snippets[label].rstrip()}'

    def _define(
        self,
        label: str,
        returns: str,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        body: str,
        result: str,
    ) -> str:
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
            f"_INLINE {returns} _{label}({parameters})\n{{\n"
            + "".join(f"    {line}\n" for line in (*lines, body, f"return {result};"))
            + "}\n"
        )
        return f"_{label}({', '.join(value.source for value in passed)})"

    def text(self) -> str:
        """All of it. Macros end with it, and the preamble's names get a prefix by macro."""
        preamble, everything = self._snippets["preamble"], "\n".join(self._snippets.values())
        declared, own_macros = reading.declared_names(preamble), reading.macros_of(everything)
        used = set(reading.tokens(everything)) - {*declared, *own_macros}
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
