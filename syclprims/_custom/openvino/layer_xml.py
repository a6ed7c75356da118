"""Reads one of OpenVINO's GPU custom layers from its XML."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from syclprims._custom.arguments import (
    ANY_FORMAT,
    FORMATS,
    Input,
    InternalTensor,
    Output,
    ZeroedIfNew,
)
from syclprims._custom.defines import MACRO_NAME, literal
from syclprims._custom.formulas import Formula, parse
from syclprims._custom.openvino.xml_tree import XmlElement, read_elements
from syclprims._custom.packing import INTEGERS, REALS, describe

# OpenVINO reads "input,1", and its manual says "input 1".
_DIM = re.compile(r"output|input(?:\s*,?\s*([0-9]{1,4}))?", re.IGNORECASE)
_NUMBER_WITH_COMMA = re.compile(r"[^(),]*,[^()]*")


@dataclass(frozen=True)
class Layer:
    sources: list[Path]
    entry: str
    defines: dict[str, object]
    arguments: list[object]
    output_formats: dict[int, str]
    options: str
    gws: Formula | None
    lws: Formula | None


def read_layer(path: Path, name: str | None, params: Mapping[str, object], zeroed: bool) -> Layer:
    layer = _choose_layer(path, name)
    layer.choice("type", ("SimpleGPU",))
    layer.choice("version", ("1",))
    layer.warn_of_others("name type version", "Kernel Buffers CompilerOptions WorkSizes")
    kernel, buffers = layer.child("Kernel"), layer.child("Buffers")
    kernel.warn_of_others("entry", "Source Define")
    buffers.warn_of_others("", "Tensor Data")
    kernel.child("Source")

    known = [define.get("param") for define in kernel.all("Define") if define.get("param")]
    known += [data.require("name") for data in buffers.all("Data")]
    if unknown := [key for key in params if key not in known]:
        raise layer.error(f"has no use for the params {unknown}; it takes {known}")

    options = layer.first("CompilerOptions")
    if options:
        options.warn_of_others("options")
    return Layer(
        [_source(element, path) for element in kernel.all("Source")],
        kernel.require("entry"),
        dict(_define(element, params) for element in kernel.all("Define")),
        _arguments(buffers, params, zeroed),
        dict(enumerate(_formats(buffers, "output").values())),
        options.get("options") if options else "",
        *_work_sizes(layer.first("WorkSizes")),
    )


def _choose_layer(path: Path, name: str | None) -> XmlElement:
    found = [element for element in read_elements(path) if element.tag.lower() == "customlayer"]
    if not found:
        raise ValueError(f"{path} has no <CustomLayer>")
    # Layers for other devices share files, and names, with those for GPUs.
    usable = [layer for layer in found if layer.get("type").lower() == "simplegpu"]
    layers = {layer.require("name"): layer for layer in [*found, *usable]}
    if name is None and len(layers) == 1:
        return next(iter(layers.values()))
    if name not in layers:
        fault = "name is needed" if name is None else f"no layer has name={name!r}"
        raise ValueError(f"{fault}; the layers of {path} are: {', '.join(layers)}")
    return layers[name]


def _source(element: XmlElement, xml: Path) -> Path:
    """If the XML is a link, OpenVINO looks beside its target."""
    element.warn_of_others("filename")
    name = element.require("filename").replace("\\", "/")
    paths = [xml.parent / name, xml.resolve().parent / name]
    for path in filter(os.path.isfile, paths):
        return path
    raise FileNotFoundError(f"{element.place}: <{element.tag}> names {paths[0]}, which is no file")


def _define(element: XmlElement, params: Mapping[str, object]) -> tuple[str, str]:
    element.warn_of_others("name param default type")
    whole_name = element.require("name")
    if not (name := MACRO_NAME.match(whole_name)):
        raise element.error(f"has name={whole_name!r}, which does not start with a macro's name")
    kind, param = element.get("type").lower().replace(" ", ""), element.get("param")
    if param in params:
        value = _param_text(params[param], kind, f"params[{param!r}]")
    elif param and "default" not in element.attributes:
        raise element.error(f"has no default, so params needs {param!r}")
    else:
        value = element.get("default")
    if kind in ("int[]", "float[]"):
        value = f"({kind[:-2]} []){{ {value} }}"
    elif kind in ("int", "float") and _NUMBER_WITH_COMMA.fullmatch(value):
        raise element.error(
            f"has the value {value!r}, in which C would read the comma as an operator; "
            f'write one number with a decimal point, or a list with type="{kind}[]"'
        )
    return name[0], f"{whole_name[name.end() :]} {value}"


def _param_text(value: Any, kind: str, label: str) -> str:
    """A str is taken as a model's file would spell it."""
    if isinstance(value, str):
        return value
    if kind in ("int[]", "float[]") or (not kind and isinstance(value, list | tuple | np.ndarray)):
        return ", ".join(_param_text(item, kind[:-2], label) for item in np.ravel(value).tolist())
    if kind in ("int", "float") and not isinstance(value, INTEGERS if kind == "int" else REALS):
        raise TypeError(f"{label} has the type {kind} in the XML, and is {describe(value)}")
    return literal(np.float32(value) if kind == "float" else value, label)


def _arguments(buffers: XmlElement, params: Mapping[str, object], zeroed: bool) -> list[object]:
    arguments: dict[int, object] = {}
    inputs, outputs = _formats(buffers, "input"), list(_formats(buffers, "output"))
    bindings = [
        (tensor, _tensor(tensor, inputs, outputs, zeroed)) for tensor in buffers.all("Tensor")
    ]
    bindings += [(data, _blob(data, params)) for data in buffers.all("Data")]
    for element, argument in bindings:
        if (position := element.index("arg-index")) in arguments:
            raise element.error(f"binds arg-index {position} a second time")
        arguments[position] = argument
    if gaps := [position for position in range(len(arguments)) if position not in arguments]:
        raise buffers.error(f"binds nothing to arg-index {gaps[0]}")
    if not any(isinstance(argument, Output) for argument in arguments.values()):
        raise buffers.error('has no <Tensor type="output">')
    return [arguments[position] for position in range(len(arguments))]


def _tensor(
    element: XmlElement, inputs: Mapping[int, str], outputs: list[int], zeroed: bool
) -> object:
    """Outputs count in the order of their ports. In older files those don't start at 0."""
    element.warn_of_others("arg-index port-index type format size")
    kind = element.choice("type", ("input", "output", "internal"))
    if kind == "internal":
        size = parse(element.require("size"), f"{element.place}: size", "INPUT0")
        return InternalTensor(size, zeroed)
    port = element.index("port-index")
    if kind == "input":
        return Input(port, inputs[port])
    return (ZeroedIfNew if zeroed else Output)(outputs.index(port))


def _formats(buffers: XmlElement, kind: str) -> dict[int, str]:
    """Of each port, in order. As in OpenVINO, one that is bound twice has its first format."""
    formats: dict[int, str] = {}
    for tensor in buffers.all("Tensor"):
        if tensor.get("type").lower() == kind:
            format = tensor.choice("format", (*FORMATS, ANY_FORMAT), "bfyx")
            formats.setdefault(tensor.index("port-index"), format)
    return dict(sorted(formats.items()))


def _blob(element: XmlElement, params: Mapping[str, object]) -> object:
    element.warn_of_others("name arg-index")
    if (name := element.require("name")) not in params:
        raise element.error(f"is a constant array, so params needs {name!r}")
    blob = params[name]
    return blob if hasattr(blob, "__sycl_usm_array_interface__") else np.asarray(blob)


def _work_sizes(element: XmlElement | None) -> tuple[Formula | None, Formula | None]:
    if element is None:
        return None, None
    element.warn_of_others("global local dim")
    if not (dim := _DIM.fullmatch(element.get("dim", "output"))):
        raise element.error(f"has dim={element.get('dim')!r}; it must be output, input or input,N")
    is_input = dim[0].lower() != "output"
    tensor = f"INPUT{int(dim[1] or 0)}" if is_input else "OUTPUT0"

    def sizes(name: str) -> Formula | None:
        text, place = element.get(name), f"{element.place}: {name}"
        return parse(text, place, tensor, most=3, from_right=is_input) if text else None

    return sizes("global"), sizes("local")
