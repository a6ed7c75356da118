"""Joins the .cl files and generated C into one self-contained source."""

import functools
import re
from collections.abc import Mapping
from importlib import resources

_INCLUDE = re.compile(r'^#include "(.+)"$')


@functools.cache
def kernel_file(name: str) -> str:
    return resources.files("syclprims").joinpath("kernels_cl", name).read_text(encoding="utf-8")


def include(name: str) -> str:
    return f'#include "{name}"\n'


def defines(values: Mapping[str, object]) -> str:
    """A #define for each value but None. A bool becomes 0 or 1."""
    return "".join(
        f"#define {name} {int(value) if isinstance(value, bool) else value}".rstrip() + "\n"
        for name, value in values.items()
        if value is not None
    )


def instantiate(name: str, values: Mapping[str, str]) -> str:
    """The file `name` with these macros, which end with it. So a program may have it twice."""
    ends = "".join(f"#undef {macro.partition('(')[0]}\n" for macro in values)
    return defines(values) + kernel_file(name) + ends


def expand(name: str, generated: Mapping[str, str]) -> str:
    """The file `name` with each include in place, once. `generated` has more files, by name."""
    seen: set[str] = set()

    def text_of(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = generated[name] if name in generated else kernel_file(name)
        lines = [f'#line 1 "{name}"']
        for number, line in enumerate(text.splitlines(), 1):
            if match := _INCLUDE.match(line):
                line = f'{text_of(match[1])}\n#line {number + 1} "{name}"'
            lines.append(line)
        return "\n".join(lines)

    return text_of(name) + "\n"
