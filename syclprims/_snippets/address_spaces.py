"""Keeps OpenCL's address spaces out of the types that a user's templates deduce.

In C++ for OpenCL, `f(V *p)` deduces a V such as `__global float`, and `f(V &v)` one such as
`__private float`. No variable can have the first, and neither agrees with a plain `float`.
"""

import re

_TEMPLATE = re.compile(r"(\btemplate\s*<[^<>]*>)([^{;]*)(\{?)")


def without_deduced_spaces(text: str) -> str:
    return _TEMPLATE.sub(_template, text)


def _template(match: re.Match[str]) -> str:
    header, signature, brace = match.groups()
    for name in re.findall(r"\b(?:class|typename)\s+(\w+)", header):
        pointer = rf"(?<!global )(?<!generic )(?<!global const )\b(?={name}\s*(?:const\s*)?\*)"
        signature = re.sub(pointer, "__generic ", signature)

        start, _, parameters = signature.partition("(")
        is_of_a_class = re.search(r">\s*::[^:\s]*\s*$", start)
        if is_of_a_class or not re.search(rf"\b{name}\s*(?:const\s*)?&(?!&)", parameters):
            continue
        # The first parameter deduces it under another name. All other uses get that, made plain.
        word, deduced = re.compile(rf"\b{name}\b"), f"_deduced_{name}"
        header, plain = word.sub(deduced, header), f"_plain<{deduced}>"
        signature = word.sub(plain, f"{start}({word.sub(deduced, parameters, count=1)}")
        brace += f" using {name} = {plain};" * bool(brace)
    return header + signature + brace
