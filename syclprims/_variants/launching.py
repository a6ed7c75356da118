"""Makes a Launch from a problem and a kernel's settings: its source, and its params_t."""

import functools
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from syclprims._core import dtypes, loops, sources
from syclprims._core.loops import Axis
from syclprims._core.plan import MAX_WORK_ITEMS, Launch, Program
from syclprims._core.problems import BagProblem, Operand, Problem, ReduceProblem, Role
from syclprims._core.specs import DeviceCaps

RANKS = (1, 2, 4, 8, 16)
"""A GPU divides once for each axis of each pack, so a nest is padded to under twice its rank."""
MAX_PARAMETER_BYTES = 2048
"""For all of a kernel's arguments, on Intel's GPUs."""

# Leaves room for a loop counter to overshoot its end.
_NARROW_INDEX_LIMIT = 2**30
_ARRAY_ROLES = (Role.INPUT, Role.TABLE, Role.OUTPUT, Role.BUFFER)


class Divisor(NamedTuple):
    """A divisor_t."""

    value: int


Field: TypeAlias = "int | Divisor | Axis | Sequence[Field]"


def index_bits(problem: Problem) -> int:
    """32 if every count and position fits, as GPUs pay for 64."""
    looked_up = sum(lookup.extent * max(abs(lookup.stride), 1) for lookup in problem.lookups)
    reach = max(loops.reach(problem.axes, k) for k in range(len(problem.operands)))
    nests = problem.nest if isinstance(problem, BagProblem) else problem.axes
    steps = loops.count(axis for axis in nests if axis.extent)
    return 32 if max(reach + looked_up, steps) < _NARROW_INDEX_LIMIT else 64


def group_size(caps: DeviceCaps, wanted: int) -> int:
    return min(wanted, loops.floor_power_of_two(caps.max_group_size))


def launch(
    problem: Problem,
    caps: DeviceCaps,
    kernel: str,
    *,
    fields: Sequence[Field],
    groups: int | tuple[int, int],
    group: int,
    defines: Mapping[str, object],
    access: Sequence[str] | None = None,
    width: int = 1,
    bits: int | None = None,
    sub_group: int | None = None,
) -> Launch:
    """A launch of `kernel`, from the file of that name.

    `fields` are those of its params_t after the bindings. A kernel that is given one count of
    `groups` must loop, as the count may be cut to what a launch can have.
    """
    bits = bits or index_bits(problem)
    every = (*problem.operands, *problem.buffers)
    arrays = [array for role in _ARRAY_ROLES for array in every if array.role is role]
    access = access or ["STRIDED"] * len(problem.operands)
    packs = {
        operand.name: dtypes.word(operand.element.size * width).ctype
        for operand, kind in zip(problem.operands, access, strict=True)
        if kind == "PACKED"
    }
    settings = {
        "INDEX_BITS": bits,
        "NATIVE_HALF": "" if caps.fp16 else None,
        "GROUP": group,
        "SUB_GROUP": sub_group if sub_group in caps.sub_group_sizes else None,
        "WIDTH": width,
        "ACCESS": ", ".join(access),
        **_operand_defines(problem, arrays, packs),
        **defines,
    }
    reducer = problem.reducer.code if isinstance(problem, ReduceProblem | BagProblem) else ""
    hooks = problem.hooks + (f"\n{problem.finish}" if isinstance(problem, ReduceProblem) else "")
    most = MAX_WORK_ITEMS // 2 // group
    across, down = (min(groups, most), 1) if isinstance(groups, int) else groups
    dimensions = 1 if down == 1 else 2
    result = Launch(
        _program(
            kernel, sources.defines(settings) + problem.settings, reducer, hooks, problem.user_code
        ),
        slots=tuple(array.slot for array in arrays),
        shifts=tuple(array.shift for array in arrays),
        sizes=problem.constants + _packed_lookups(problem) + _packed_fields(fields, bits),
        gws=(across * group, down)[:dimensions],
        lws=(group, 1)[:dimensions],
    )
    size = 16 * len(arrays) + dtypes.SCALAR_BYTES * problem.scalars + len(result.sizes)
    if size > MAX_PARAMETER_BYTES:
        raise ValueError(
            f"{len(arrays)} arrays over {len(problem.axes)} axes that can't be merged need {size} "
            f"bytes of arguments, and a kernel takes {MAX_PARAMETER_BYTES}; use fewer of either"
        )
    return result


def _operand_defines(
    problem: Problem, arrays: Sequence[Operand], packs: Mapping[str, str]
) -> dict[str, object]:
    """The settings of lib/operands.cl."""
    settings: dict[str, object] = {}
    for array in arrays:
        settings[f"{array.name}_t"] = array.element.ctype
        settings[f"{array.name}_pack_t"] = packs.get(array.name, array.element.ctype)
    for role in _ARRAY_ROLES:
        members = [array for array in arrays if array.role is role]
        settings[f"{role.name}_COUNT"] = len(members)
        settings[f"{role.name}S(X)"] = " ".join(f"X({array.name})" for array in members)
    return settings | {
        "OPERANDS": len(problem.operands),
        "POSITIONS": ", ".join(f"AT_{operand.name}" for operand in problem.operands),
        "ARRAYS": len(arrays),
        "SCALARS": problem.scalars + len(problem.constants) // dtypes.SCALAR_BYTES,
        "LOOKUPS": len(problem.lookups),
    }


@functools.lru_cache(maxsize=512)
def _program(kernel: str, settings: str, reducer: str, hooks: str, user_code: str) -> Program:
    if "double" in settings + reducer + hooks:
        settings = "#define FP64\n" + settings
    body = sources.expand(f"{kernel}.cl", {"<reducer>": reducer, "<hooks>": hooks})
    return Program(f"{user_code}\n{settings}{body}".lstrip(), kernel, trusted=not user_code)


def _packed_lookups(problem: Problem) -> bytes:
    return b"".join(
        struct.pack("qqQ", extent, stride, (2**64 - 1) // max(extent, 1))
        for extent, stride in problem.lookups
    )


def _packed_fields(fields: Sequence[Field], bits: int) -> bytes:
    # A stride too wide for an index is that of a loop which never steps, so it may wrap.
    numbers = [number % (1 << bits) for number in _flattened(fields, bits)]
    packed = struct.pack(f"{len(numbers)}{'I' if bits == 32 else 'Q'}", *numbers)
    return packed + bytes(-len(packed) % 8)


def _flattened(field: Field, bits: int) -> Iterator[int]:
    if isinstance(field, int):
        yield field
    elif isinstance(field, Divisor):
        yield from (field.value, *loops.division_by(field.value, bits))
    elif isinstance(field, Axis):
        yield from _flattened((Divisor(field.extent), field.strides), bits)
    else:
        for member in field:
            yield from _flattened(member, bits)
