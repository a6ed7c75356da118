"""Reads XML as loosely as OpenVINO does: no root is needed, and a comment may hold anything."""

import re
import reprlib
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from syclprims._custom.sources import read_file

MAX_DEPTH = 32
MAX_ELEMENTS = 100_000

# Each may run to the end of the text, so that an unclosed one is not searched for again and again.
_COMMENT_OR_DECLARATION = re.compile(r"<!--.*?(-->|\Z)|<\?xml\s.*?(\?>|\Z)", re.DOTALL | re.I)


@dataclass
class XmlElement:
    """Names are compared without regard to case."""

    tag: str
    place: str
    attributes: dict[str, str]
    children: list["XmlElement"] = field(default_factory=list)

    def error(self, fault: str) -> ValueError:
        return ValueError(f"{self.place}: <{self.tag}> {fault}")

    def all(self, tag: str) -> list["XmlElement"]:
        return [child for child in self.children if child.tag.lower() == tag.lower()]

    def first(self, tag: str) -> "XmlElement | None":
        return next(iter(self.all(tag)), None)

    def child(self, tag: str) -> "XmlElement":
        if (found := self.first(tag)) is None:
            raise self.error(f"has no <{tag}>")
        return found

    def get(self, name: str, default: str = "") -> str:
        return self.attributes.get(name, "").strip() or default

    def require(self, name: str) -> str:
        if not (value := self.get(name)):
            raise self.error(f"needs the attribute {name}")
        return value

    def choice(self, name: str, choices: tuple[str, ...], default: str = "") -> str:
        """The one of `choices` that the attribute spells in either case."""
        value = self.get(name, default) or self.require(name)
        for choice in choices:
            if choice.lower() == value.lower():
                return choice
        raise self.error(f"has {name}={reprlib.repr(value)}; it must be {' or '.join(choices)}")

    def index(self, name: str) -> int:
        value = self.require(name)
        if not re.fullmatch(r"[0-9]{1,4}", value):
            raise self.error(f"has {name}={reprlib.repr(value)}; it must be 0, 1, 2 or so on")
        return int(value)

    def warn_of_others(self, attributes: str, tags: str = "") -> None:
        """OpenVINO passes over what it doesn't know, and so a misspelt name goes unnoticed."""
        others = [name for name in self.attributes if name not in attributes.split()]
        others += [f"<{c.tag}>" for c in self.children if c.tag.lower() not in tags.lower().split()]
        if others:
            warnings.warn(
                f"{self.place}: ignoring {', '.join(others)} in <{self.tag}>, which takes "
                f"{', '.join([*attributes.split(), *(f'<{tag}>' for tag in tags.split())])}",
                stacklevel=2,
            )


def read_elements(path: Path) -> list[XmlElement]:
    """Every element of the file, at any depth."""

    def blank(match: re.Match[str]) -> str:
        if not (match[1] or match[2]):
            line = match.string.count("\n", 0, match.start()) + 1
            opening = "<!--" if match[0][1] == "!" else "<?xml"
            raise ValueError(f"{path}:{line}: malformed XML: {opening} is never closed")
        return "\n" * match[0].count("\n")

    text = _COMMENT_OR_DECLARATION.sub(blank, read_file(path))
    if "<!DOCTYPE" in text:
        raise ValueError(f"{path} has a <!DOCTYPE>, which a custom layer's file can't; remove it")
    parser = expat.ParserCreate()
    elements: list[XmlElement] = []
    open_elements: list[XmlElement] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        lowered = {name.lower(): value for name, value in attributes.items()}
        element = XmlElement(tag, f"{path}:{parser.CurrentLineNumber}", lowered)
        if len(open_elements) > MAX_DEPTH or len(elements) > MAX_ELEMENTS:
            raise element.error(f"is past the limit of {MAX_ELEMENTS} elements, {MAX_DEPTH} deep")
        if open_elements:
            open_elements[-1].children.append(element)
            elements.append(element)
        open_elements.append(element)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: open_elements.pop()
    try:
        parser.Parse(f"<file>{text}</file>", True)
    except expat.ExpatError as error:
        fault = expat.ErrorString(error.code)
        if len(open_elements) > 1:
            fault += f", inside the <{open_elements[-1].tag}> at {open_elements[-1].place}"
        raise ValueError(f"{path}:{error.lineno}: malformed XML: {fault}") from None
    return elements
