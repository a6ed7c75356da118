"""Writes the interpreter kernel for a set of instructions, from the table of elementwise functions.

One with every function of every dtype would take many seconds to build. So a kernel has whole
families of the usual instructions, and such others as it needs.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from syclprims._ir import dtypes, elementwise, sources
from syclprims._ir.bytecode import MOST_OPERANDS, Instruction, opcode
from syclprims._ir.chains import CHAIN, CONTIGUOUS, STRIDED, UNIFORM
from syclprims._ir.dtypes import BOOL, FLOAT16, INT64, UINT64
from syclprims._ir.expressions import Expr, Load, Stored, decoded
from syclprims._ir.functors import Functor, Functors
from syclprims._ir.plan import Program
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._ir.statements import Kind, Op
from syclprims._ir.ufuncs import FUNCTIONS, ufunc
from syclprims._variants.launching import group_size, narrow_sub_group

_TILE = 512
STAGE_BYTES = MOST_OPERANDS * _TILE * 16
"""The start of the scratch, which the kernel keeps for itself."""
_GPU_GROUP = 512
_WALKS = {UNIFORM: "UNIFORM", CONTIGUOUS: "CONTIGUOUS", STRIDED: "STRIDED"}
_COMMON = {"add", "subtract", "multiply", "divide", "negative", "square", "sqrt", "absolute"}
_COMMON |= {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "where"}
_COMMON |= {"maximum", "minimum", "average", "fold add", "power 2.0"}


class Interpreter(NamedTuple):
    program: Program
    group: int


def with_families(instructions: Iterable[Instruction]) -> frozenset[Instruction]:
    """These, and the family of each: the common or the rare functions of float32 or float64."""
    found = set(instructions)
    for dtype in {dtype for each in found for dtype in each.op.detail if dtype.char in "fd"}:
        for family in _families(dtype):
            if not family.isdisjoint(found):
                found |= family
    return frozenset(found)


@functools.cache
def _families(dtype: DType) -> tuple[set[Instruction], set[Instruction]]:
    signatures: dict[str, tuple[DType, ...]]
    signatures = dict.fromkeys(("average", "clip above", "clip below"), (dtype, dtype))
    signatures |= {"fold add": (dtype,), "power 2.0": (dtype,), "where": (BOOL, dtype, dtype)}
    results = dict.fromkeys(signatures, dtype)
    for name, function in FUNCTIONS.items():
        if "f" in function.forms and not name.startswith("logical_"):
            signatures[name] = (dtype,) * (1 + ("{b}" in function.forms["f"]))
            results[name] = ufunc(name, *[Load("", dtype)] * len(signatures[name])).dtype
    common, rare = set[Instruction](), set[Instruction]()
    for name, arguments in signatures.items():
        op, result = Op(Kind.MAP, name, arguments), results[name]
        family = common if name in _COMMON else rare
        family.add(Instruction(op, result, arguments))
    return common, rare


@functools.lru_cache(maxsize=64)
def interpreter_for(instructions: frozenset[Instruction], caps: DeviceCaps) -> Interpreter:
    ordered = sorted(instructions, key=opcode)
    code, needs_fp64 = "", False
    if ordered:
        first, *others = [_functor(each, caps) for each in ordered]
        functors = Functors(first, extras=tuple(others), rounds_products=True)
        code, needs_fp64 = functors.code, functors.fp64
    entry, group = "interpret_cpu", 1
    if caps.is_gpu:
        entry, group = "interpret_gpu", group_size(caps, _GPU_GROUP)
    settings = {
        "FP64": "" if needs_fp64 else None,
        "NATIVE_HALF": "" if caps.fp16 else None,
        "INDEX_BITS": 64,
        "GROUP_SIZE": group,
        "SUB_GROUP_SIZE": narrow_sub_group(caps, group),
        "MOST_OPERANDS": max([3, *[1 + len(each.sources) for each in ordered]]),
        "TILE": _TILE,
        "STAGE_BYTES": STAGE_BYTES,
    }
    plain = "".join([_case(each) for each in ordered if each.op.name != CHAIN])
    chains = "".join([_chain_case(each) for each in ordered if each.op.name == CHAIN])
    cases = sources.defines({"EACH_INSTRUCTION": plain, "EACH_CHAIN": chains})
    body = sources.expand(f"interpreter/{entry}.cl", {"generated.cl": code + cases})
    return Interpreter(Program(sources.defines(settings) + body, entry), group)


def _stored(dtype: DType | None) -> str:
    return dtypes.stored(INT64 if dtype is None else dtype).ctype


def _functor(instruction: Instruction, caps: DeviceCaps) -> Functor:
    op, result, kinds = instruction
    values = [Stored(f"x{k}", INT64 if each is None else each) for k, each in enumerate(kinds)]
    parameters = ", ".join(f"{_stored(each)} x{k}" for k, each in enumerate(kinds))
    if op.kind is Kind.GATHER:
        value: Expr = _LookedUp(op.name, result, *values)
    elif op.name == CHAIN:
        value = op.detail.expression(*values)
    else:
        value = elementwise.expression(op, result, caps.is_gpu, *values)
    return Functor(_name_of(instruction), parameters, value)


def _name_of(instruction: Instruction) -> str:
    words = [word for word in instruction.op.name.split() if word.isidentifier()]
    return f"{'_'.join(words)}_{abs(opcode(instruction)):x}"


def _case(instruction: Instruction) -> str:
    kinds = instruction.result, *instruction.sources
    pointers = "".join(f"POINTER({_stored(each)}, {k}) " for k, each in enumerate(kinds))
    target, *values = [f"{'ADDRESS' if x is None else 'ELEMENT'}({k})" for k, x in enumerate(kinds)]
    value = f"{_name_of(instruction)}({', '.join(values)})"
    value = f"to_half({value})" if instruction.result == FLOAT16 else value
    body = f"{pointers}EACH_ELEMENT {target} = {value}; break;"
    return f" \\\n    case {opcode(instruction):#x}L: {{ {body} }}"


def _chain_case(instruction: Instruction) -> str:
    kinds, (_, walks, width) = (instruction.result, *instruction.sources), instruction.op.detail
    setup, elements = "", []
    for k, (dtype, walk) in enumerate(zip(kinds, walks, strict=True)):
        if dtype is not None:
            setup += f"ROW({_stored(dtype)}, {k}) " + f"HOLD({_stored(dtype)}, {k}) " * (
                walk == UNIFORM
            )
        elements.append(f"{'COUNTED' if dtype is None else _WALKS[walk]}({k})")
    loop = "SCALAR_LOOP" if STRIDED in walks else "VECTOR_LOOP"
    loop += f" for (long k = 0; k < {width or 'columns'}; k++)"
    body = f"{setup}{loop} {elements[0]} = {_name_of(instruction)}({', '.join(elements[1:])});"
    return f" \\\n    case {opcode(instruction):#x}L: EACH_ROW {{ {body} }} break;"


class _LookedUp(Expr):
    """An element of a table, from its address and each axis's index, extent and stride in bytes."""

    header = sources.include("include/lookup.cl")

    def __init__(self, mode: str, dtype: DType, *operands: Expr) -> None:
        super().__init__(dtype, *operands)
        self._mode = mode.upper()

    def render(self, *children: str) -> str:
        address = children[0]
        for k in range(1, len(children), 3):
            index, extent, stride = children[k : k + 3]
            row_of = "row_of_ulong" if self.children[k].dtype == UINT64 else "row_of_long"
            address += f" + {row_of}({index}, (table_axis_t){{{extent}}}, {self._mode}) * {stride}"
        return decoded(f"*(global const {_stored(self.dtype)} *)({address})", self.dtype)
