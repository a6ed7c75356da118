"""A user's snippets as OpenCL C, in which macros stand in for a little of C++."""

import re
from typing import Any

from syclprims._errors import DeviceError
from syclprims._ir.dtypes import FLOAT16
from syclprims._ir.expressions import Opaque, Variable
from syclprims._snippets import dialect, tokens
from syclprims._snippets.parameters import Argument
from syclprims._snippets.raw_arrays import RawLayout, position_in_view
from syclprims._snippets.user_code import UserCode, Value, snippet_ctype

_STRUCT_TAG = re.compile(r"\bstruct\s+(\w+)\s*\{")
_SIZE_METHOD = re.compile(r"\b(\w+)\s*\.\s*size\s*\(\s*\)")
_SEEING_RAW_ARRAYS = ("loop_prep", "operation", "after_loop", "map_expr", "post_map_expr")


class CCode(UserCode):
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._macros: dict[str, str] = {}

    def _respelled(self, text: str) -> str:
        raw = {p.name for p in self._parameters if p.raw}

        def size(match: re.Match[str]) -> str:
            return f"_size_of_{match[1]}" if match[1] in raw else match[0]

        return _SIZE_METHOD.sub(size, dialect.as_c(text))

    def raw(self, p: Argument, layout: RawLayout, writable: bool = False) -> list[Value]:
        if p.dtype == FLOAT16 and writable:
            if not self._caps.fp16:
                raise DeviceError(f"{p.name} is a raw float16 output, and the device has no fp16")
            self._extensions.append("cl_khr_fp16")
        item = "half" if p.dtype == FLOAT16 else snippet_ctype(p.dtype)
        seen_as = f"global {'' if writable else 'const '}{item} *"
        position, constants = position_in_view(p.name, layout.rank)
        # A view's pointer gets another name, so a use that we can't redirect fails to compile.
        name = f"_start_of_{p.name}"
        if p.dtype == FLOAT16 and not writable:
            self._redirect(p.name, f"vload_half({position}, {name})")
        elif layout.rank:
            self._redirect(p.name, f"{name}[{position}]")
        else:
            name = p.name
        pointer = Variable(f"c.array{p.slot}", Opaque("global void *"))
        sizes = filter(self.mentions, [f"_size_of_{p.name}"])
        return [Value(name, pointer.type, seen_as, pointer), *self.numbers([*sizes, *constants])]

    def _redirect(self, name: str, element: str) -> None:
        """Makes each `name[k]` into `element`."""
        macro = f"_element_of_{name}"
        self._macros[macro] = f"(__k) {element}"
        for label in self._snippets.keys() & _SEEING_RAW_ARRAYS:
            if (label, name) == ("post_map_expr", "a"):  # there it is the result
                continue
            self._snippets[label] = tokens.subscripts_as_calls(self._snippets[label], name, macro)
            if tokens.uses_as_value(self._snippets[label], name):
                raise ValueError(
                    f"{label} uses the raw array {name} as a pointer, so it must be "
                    "C-contiguous and not float16; copy it, or only subscript it"
                )
        self._snippets["preamble"] = tokens.in_macros_that_capture(
            self._snippets["preamble"],
            name,
            lambda directive: tokens.subscripts_as_calls(directive, name, macro),
        )

    def _text(self) -> str:
        """The names that the preamble declares get a prefix."""
        preamble, everything = self._snippets["preamble"], self._everything
        declared = tokens.declared_names(preamble)
        used = set(tokens.tokens(everything)) - {*declared, *tokens.macros_of(everything)}
        types = self._types | ({"_type_reduce": self._reduce_type} if self._reduce_type else {})
        constructors = {
            name: types.get(name, "") in declared or "_complex_" in types.get(name, name)
            for name in (*types, *dialect.CAST_TYPES)
            if name in used and re.search(rf"\b{name}\s*\(", everything)
        }
        macros = dialect.macros(used, self._wide, self._complex, constructors) | self._macros
        # None of our names at file scope is one letter long, and `.x` has to keep its meaning.
        macros |= {name: f" user_{name}" for name in declared if len(name) > 1}
        as_in_cpp = [f"typedef struct {tag} {tag};" for tag in _STRUCT_TAG.findall(preamble)]
        lines = [
            *self._start(),
            dialect.functions(used, self._wide, self._complex),
            *self._under(macros, *as_in_cpp),
        ]
        return "\n".join(filter(None, lines))
