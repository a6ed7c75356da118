"""Writes a kernel's whole program: its defines, generated.cl, and its own file.

generated.cl has all that depends on the problem's operands: their types, the kernel's arguments,
params_t, the loads and stores, and the functors.
"""

import functools
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from syclprims._ir import dtypes, sources
from syclprims._ir.dtypes import Element
from syclprims._ir.functors import Functors
from syclprims._ir.plan import Program
from syclprims._ir.problems import Role
from syclprims._variants.params import Field


class Structure(NamedTuple):
    """All that a program depends on. No extent, stride or offset is part of it.

    Attributes:
        kernel: The kernel's file in kernels_cl, without its suffix.
        operands: The name, role and element of each. Those with strides come first.
        access: For each operand with strides, its `enum access` in include/nest.cl.
        width: Elements in a vector, or 0 for a kernel without vector loads.
        loaders: More functions like `load_vector`, each with the inputs that it loads.
        fields: Those of params_t that the kernel itself reads.
    """

    kernel: str
    functors: Functors
    operands: tuple[tuple[str, Role, Element], ...]
    table_axes: int
    access: tuple[str, ...]
    width: int
    loaders: tuple[tuple[str, tuple[str, ...]], ...]
    fields: tuple[tuple[str, str, int], ...]
    defines: tuple[tuple[str, object], ...]

    def named(self, role: Role) -> list[str]:
        return [name for name, own_role, _ in self.operands if own_role is role]

    @property
    def arrays(self) -> dict[str, Element]:
        """The operands that have memory, in the order of the kernel's pointers."""
        return {name: element for name, role, element in self.operands if role is not Role.COUNTER}


@functools.lru_cache(maxsize=512)
def program_of(structure: Structure) -> Program:
    functors = structure.functors
    defines = sources.defines(
        {
            "FP64": "" if functors.fp64 else None,
            "OPERANDS": len(structure.access),
            "ACCESS": ", ".join(structure.access),
            "VECTOR_WIDTH": structure.width or None,
            **dict(structure.defines),
        }
    )
    parts = [_types(structure), _arguments(structure), _accessors(structure), [functors.code]]
    generated = {
        "generated.cl": "\n\n".join(map("\n".join, parts)),
        "generated_reducer.cl": functors.reducer.code if functors.reducer else "",
    }
    body = sources.expand(f"{structure.kernel}.cl", generated)
    source = f"{functors.user_code}\n{defines}{body}".lstrip()
    entry = PurePosixPath(structure.kernel).name
    return Program(source, entry, functors.options, trusted=not functors.user_code)


def _struct(name: str, fields: Iterable[Field]) -> str:
    lines = [f"    {field}\n" for field in fields] or ["    char none; // C has no empty struct\n"]
    return f"typedef struct {{\n{''.join(lines)}}} {name};"


def _function(declaration: str, lines: Iterable[str]) -> str:
    return f"INLINE {declaration}\n{{\n" + "".join(f"    {line}\n" for line in lines) + "}"


def _types(structure: Structure) -> Iterator[str]:
    needed = {
        "nest": True,
        "vectors": structure.width,
        "lookup": structure.table_axes,
        "totals": structure.functors.reducer,
    }
    yield "".join(sources.include(f"include/{name}.cl") for name in needed if needed[name])
    strided = [name for name, _, _ in structure.operands[: len(structure.access)]]
    yield f"enum {{ {', '.join(f'AT_{name}' for name in strided)} }};"
    access = dict(zip(strided, structure.access, strict=True))
    for name, element in structure.arrays.items():
        yield f"typedef {element.ctype} {name}_t;"
        if structure.width:
            is_vector = access.get(name) == "VECTOR"
            vector = dtypes.bits(element.size * structure.width) if is_vector else element
            yield f"typedef {vector.ctype} {name}_vector_t;"
    for struct, role in (("inputs_t", Role.INPUT), ("outputs_t", Role.OUTPUT)):
        yield _struct(struct, [Field(f"{name}_t", name) for name in structure.named(role)])


def _arguments(structure: Structure) -> Iterator[str]:
    """`Launch.parameters` and `launch` pack params_t in this order."""
    functors, arrays = structure.functors, structure.arrays
    shared = [Field("scalar_t", name) for name in (*functors.scalars, *functors.constants)]
    shared += [Field("table_axis_t", f"table_axis{k}") for k in range(structure.table_axes)]
    offsets = [Field("long", f"{name}_offset") for name in arrays]
    yield _struct("params_t", [*offsets, *shared, *map(Field._make, structure.fields)])
    is_scaled = functors.reducer and functors.reducer.is_scaled
    scales = [Field("real_t", "scale"), Field("real_t", "unit")] if is_scaled else []
    members = [*(Field(f"global {name}_t *", name) for name in arrays), *shared, *scales]
    yield _struct("context_t", members)

    pointers = "".join(f"global uchar *{name}_base, " for name in arrays)
    values = [f"(global {name}_t *)({name}_base + p.{name}_offset)" for name in arrays]
    values += [f"p.{field.name}" for field in shared] + ["1"] * len(scales)
    yield f"#define ARGUMENTS {pointers}const params_t p"
    yield f"#define CONTEXT {{{', '.join(values)}}}"


def _accessors(structure: Structure) -> Iterator[str]:
    inputs, outputs = structure.named(Role.INPUT), structure.named(Role.OUTPUT)
    loads = [f"in.{name} = c.{name}[at.of[AT_{name}]];" for name in inputs]
    yield _function(
        "inputs_t load(context_t c, position_t at)", ["inputs_t in;", *loads, "return in;"]
    )
    yield _function(
        "void store(context_t c, position_t at, outputs_t out)",
        [f"c.{name}[at.of[AT_{name}]] = out.{name};" for name in outputs],
    )
    if structure.width:
        for loader, names in (("load_vector", inputs), *structure.loaders):
            yield _function(
                f"void {loader}(context_t c, const position_t *at, inputs_t *in)",
                [f"LOAD_VECTOR(in, {name}, 0)" for name in names],
            )
        yield _function(
            "void store_vector(context_t c, const position_t *at, const outputs_t *out)",
            [f"STORE_VECTOR(out, {name})" for name in outputs],
        )
