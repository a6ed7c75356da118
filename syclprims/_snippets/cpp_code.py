"""A user's snippets as C++ for OpenCL, in a namespace with what they expect of CUDA and CuPy."""

import re
from collections.abc import Sequence

from syclprims._ir import dtypes
from syclprims._ir.dtypes import FLOAT16
from syclprims._ir.expressions import Expr, Opaque, Variable
from syclprims._ir.specs import DType
from syclprims._snippets import assertions, cpp_dialect, tokens
from syclprims._snippets.address_spaces import without_deduced_spaces
from syclprims._snippets.parameters import Argument
from syclprims._snippets.raw_arrays import RawLayout
from syclprims._snippets.user_code import UserCode, Value, snippet_ctype


class CppCode(UserCode):
    options = cpp_dialect.OPTIONS
    _stored_accumulator = ""

    def _respelled(self, text: str) -> str:
        text = assertions.leaving_functions(text) if self._asserts else text
        return without_deduced_spaces(cpp_dialect.without_cuda_headers(text))

    def _hidden_inputs(self, label: str) -> list[Value]:
        return [assertions.FLAG] if self._asserts and label not in assertions.WITHOUT_FLAG else []

    def _located(self, label: str) -> str:
        leaving = assertions.leaving(label, self._snippets[label]) if self._asserts else ""
        return leaving + super()._located(label)

    def raw(self, p: Argument, layout: RawLayout, writable: bool = False) -> list[Value]:
        item = "float16" if p.dtype == FLOAT16 else snippet_ctype(p.dtype)
        # Kernels written for older CuPy keep plain pointers into their inputs.
        if not (writable or tokens.takes_address_in(self._everything, p.name)):
            item = f"const {item}"
        pointer = Variable(f"c.array{p.slot}", Opaque("__global void *"))
        start = Value(f"_start_of_{p.name}", pointer.type, "__global void *", pointer)
        names = [f"_axis{k}_of_{p.name}" for k in range(layout.ndim)]
        extents = ", ".join(f"{name}.x" for name in names)
        strides = ", ".join(f"{name}.y * {p.dtype.itemsize}" for name in names)
        array = f"CArray<{item}, {layout.ndim}, {int(not layout.rank)}>"
        members = f"{{(__global {item} *){start.name}, {{{extents}}}, {{{strides}}}}}"
        axes = self.numbers(names, Opaque("long2"))
        return [start, *axes, Value(p.name, Opaque(array), array, initializer=members)]

    def indexer(self, coordinates: Sequence[Expr]) -> list[Value]:
        values = [Value.of(f"_coordinate{k}", each) for k, each in enumerate(coordinates)]
        indexer, names = f"CIndexer<{len(values)}>", ", ".join(value.name for value in values)
        return [*values, Value("_ind", Opaque(indexer), indexer, initializer=f"{{{{{names}}}}}")]

    def accumulator(self, plain: Value, members: Sequence[DType]) -> Value:
        """Kernels keep accumulators in unions and in local memory, where a class can't be.

        So they get a plain struct of the same bytes.
        """
        super().accumulator(plain, members)
        if plain.ctype != "_type_reduce":
            return plain
        fields = " ".join(f"{dtypes.stored(each).ctype} _{k};" for k, each in enumerate(members))
        self._stored_accumulator = f"typedef struct {{ {fields} }} _stored_reduce;"
        converters = (
            "__builtin_bit_cast(_type_reduce, {})",
            "__builtin_bit_cast(_stored_reduce, _type_reduce{})",
        )
        return Value(plain.name, Opaque("_stored_reduce"), "_type_reduce", converters=converters)

    def _one_step(self, statements: str) -> str:
        step = super()._one_step(statements) + assertions.END_OF_STEP * self._asserts
        if "return" in tokens.tokens(statements + tokens.directives(self._everything)):
            return f"[&]() _METHOD {{ {step} }}();"
        return step

    def _text(self) -> str:
        everything, names = self._everything, {p.name for p in self._parameters}
        words = set(tokens.tokens(everything))
        own = {*tokens.declared_names(self._snippets["preamble"]), *tokens.macros_of(everything)}
        macros = cpp_dialect.macros(words - own - names, self._wide, self._complex)
        macros |= assertions.MACROS if self._asserts else {}
        for word in cpp_dialect.OPENCL_WORDS:
            if word in names or tokens.is_variable(everything, word):
                macros[word] = f" user_{word}"
        called = set(re.findall(r"(\w+)\s*\(", everything))
        lines = [
            *self._start(),
            '#pragma clang diagnostic ignored "-Wc++11-narrowing"',  # CUDA only warns of it
            self._stored_accumulator,
            "namespace { namespace _user {",
            cpp_dialect.library(words, self._wide, self._complex, self._caps),
            assertions.DECLARATIONS * self._asserts,
            *self._under(macros, cpp_dialect.missing_functions(called - own)),
            "} }",
            *(f"using _user::_{label};" for label in self._functions),
        ]
        return "\n".join(filter(None, lines))
