"""Reads a function's bytecode for the names that it uses, and for anything that may be an effect.

It follows no value. Only an opcode that is listed here passes, on a Python that is listed here.
"""

import dis
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any, TypeAlias

from syclprims._cache import BoundedCache
from syclprims._explanation import WhyNotReplayed

KNOWN_PYTHONS = {("cpython", 3, minor) for minor in range(11, 15)}

_HARMLESS_TEXT = """
    BINARY_OP BINARY_SLICE BINARY_SUBSCR BUILD_CONST_KEY_MAP BUILD_LIST BUILD_MAP BUILD_SLICE
    BUILD_STRING BUILD_TUPLE CALL CALL_FUNCTION_EX CALL_KW COMPARE_OP CONTAINS_OP COPY
    COPY_FREE_VARS DELETE_FAST DELETE_SUBSCR DICT_MERGE DICT_UPDATE END_FOR FOR_ITER GET_ITER
    INTRINSIC_LIST_TO_TUPLE INTRINSIC_STOPITERATION_ERROR INTRINSIC_UNARY_POSITIVE JUMP_BACKWARD
    JUMP_FORWARD JUMP_IF_FALSE_OR_POP JUMP_IF_TRUE_OR_POP KW_NAMES LIST_APPEND LIST_EXTEND
    LIST_TO_TUPLE LOAD_ASSERTION_ERROR LOAD_CLOSURE LOAD_COMMON_CONSTANT LOAD_FAST
    LOAD_FAST_AND_CLEAR LOAD_FAST_BORROW LOAD_FAST_BORROW_LOAD_FAST_BORROW LOAD_FAST_CHECK
    LOAD_FAST_LOAD_FAST LOAD_SMALL_INT MAKE_CELL MAKE_FUNCTION MAP_ADD NOP NOT_TAKEN
    POP_JUMP_BACKWARD_IF_FALSE POP_JUMP_BACKWARD_IF_NONE POP_JUMP_BACKWARD_IF_NOT_NONE
    POP_JUMP_BACKWARD_IF_TRUE POP_JUMP_FORWARD_IF_FALSE POP_JUMP_FORWARD_IF_NONE
    POP_JUMP_FORWARD_IF_NOT_NONE POP_JUMP_FORWARD_IF_TRUE POP_JUMP_IF_FALSE POP_JUMP_IF_NONE
    POP_JUMP_IF_NOT_NONE POP_JUMP_IF_TRUE POP_ITER POP_TOP PRECALL PUSH_NULL RAISE_VARARGS RERAISE
    RESUME RETURN_CONST RETURN_GENERATOR RETURN_VALUE SET_FUNCTION_ATTRIBUTE STORE_FAST
    STORE_FAST_LOAD_FAST STORE_FAST_STORE_FAST STORE_SLICE STORE_SUBSCR SWAP TO_BOOL UNARY_INVERT
    UNARY_NEGATIVE UNARY_NOT UNARY_POSITIVE UNPACK_EX UNPACK_SEQUENCE YIELD_VALUE
"""
HARMLESS = set(_HARMLESS_TEXT.split())
"""A store to an item is among them, as arrays need it. One to a list is found once it has run."""
ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD"}
_FORMATS = {"CONVERT_VALUE", "FORMAT_SIMPLE", "FORMAT_VALUE", "FORMAT_WITH_SPEC"}
_CONSTANTS = {"LOAD_COMMON_CONSTANT", "LOAD_CONST"}
_CONSTRUCTORS = ("__init__", "__post_init__")
_REASONS = {
    "IMPORT_NAME": "it imports a module",
    "BEFORE_WITH": "it has a `with`",
    "LOAD_SPECIAL": "it has a `with`",
    "PUSH_EXC_INFO": "it has a `try`",
    "BUILD_SET": "it makes a set",
    "LOAD_BUILD_CLASS": "it defines a class",
}

# A scan has these among its attributes, for what the code may do without naming it.
TEXT, IDENTITY, STORE, CONSTRUCTS = "<text>", "<identity>", "<store>", "<constructs>"

Path: TypeAlias = tuple[str, ...]
"""The name of a global, and those of the attributes that are taken from it straight away."""


class Scan:
    """What a code object uses, with the functions that it defines.

    Attributes:
        lines: Where each name is first used.
        names_class: Whether it uses its `__class__` cell other than for `super()`.
        refusal: Why it can't be replayed, whatever its names stand for.
    """

    def __init__(self, code: CodeType) -> None:
        self.code, self.names_class = code, False
        self.paths: dict[Path, None] = {}
        self.attributes: set[str] = set()
        self.lines: dict[str, int] = {}
        self.refusal: WhyNotReplayed | None = None
        if (sys.implementation.name, *sys.version_info[:2]) not in KNOWN_PYTHONS:
            self._refuse(code.co_firstlineno, "this Python's bytecode is not known")
        else:
            self._read(code)

    def _refuse(self, line: int, reason: str) -> None:
        self.refusal = self.refusal or WhyNotReplayed(self.code.co_filename, line, reason)

    def _read(self, code: CodeType) -> None:
        instructions = [*_on_the_way_to_a_result(code)]
        in_path = 0
        for k, each in enumerate(instructions):
            name, value, before = each.opname, each.argval, instructions[k - 1]
            line = (each.positions and each.positions.lineno) or code.co_firstlineno
            if each.opcode in dis.hasname or each.opcode in dis.hasfree:
                self.lines.setdefault(str(value), line)
            if in_path:
                in_path -= 1
            elif name == "LOAD_GLOBAL":
                self.paths[path := path_at(instructions, k)] = None
                in_path = len(path) - 1
            elif name in ATTRIBUTE_LOADS or name == "LOAD_SUPER_ATTR":
                self.attributes.add(value)
            elif name == "STORE_ATTR":
                # `self.w -= step` stores what was there. Whether it did is seen once it has run.
                if before.opname != "SWAP" and code.co_name not in _CONSTRUCTORS:
                    self._refuse(line, f"it assigns to the attribute `{value}`")
                self.attributes |= {value, STORE}
            elif name in ("STORE_GLOBAL", "STORE_DEREF"):
                if name == "STORE_GLOBAL" or value in self.code.co_freevars:
                    self._refuse(line, f"it assigns to `{value}`, which is not its own")
            elif name == "LOAD_DEREF":
                self.names_class |= value == "__class__" and before.argval != "super"
            elif name == "LOAD_CONST":
                self._read_constant(value)
            elif name == "IS_OP":
                if before.opname not in _CONSTANTS or each.is_jump_target:
                    self.attributes.add(IDENTITY)
            elif name in _FORMATS:
                self.attributes.add(TEXT)
            elif (each.argrepr if name == "CALL_INTRINSIC_1" else name) not in HARMLESS:
                self._refuse(line, _REASONS.get(name, f"it has the instruction {name}"))

    def _read_constant(self, value: Any) -> None:
        if type(value) is CodeType and value.co_name != "__annotate__":
            self._read(value)
        elif type(value) is str and "%" in value:
            self.attributes.add(TEXT)


def instructions_of(code: CodeType) -> Iterator[dis.Instruction]:
    """Each has its whole argument, and is a jump's target if its prefix is."""
    is_target = False
    for each in dis.get_instructions(code):
        if each.opname == "EXTENDED_ARG":
            is_target |= each.is_jump_target
            continue
        if is_target:
            mark: Any = {"label" if "label" in each._fields else "is_jump_target": True}
            each = each._replace(**mark)
        is_target = False
        yield each


def path_at(instructions: list[dis.Instruction], start: int) -> Path:
    stop = start + 1
    while (
        stop < len(instructions)
        and instructions[stop].opname in ATTRIBUTE_LOADS
        and not instructions[stop].is_jump_target
    ):
        stop += 1
    return tuple([each.argval for each in instructions[start:stop]])


def _on_the_way_to_a_result(code: CodeType) -> Iterator[dis.Instruction]:
    """Leaves out each straight run that ends in a `raise`, as a call that raises is never kept.

    Python itself catches the errors of special methods, so those are read whole.
    """
    is_special = code.co_name.startswith("__") and code.co_name not in ("__call__", *_CONSTRUCTORS)
    run: list[dis.Instruction] = []
    for each in instructions_of(code):
        if each.is_jump_target:
            yield from run
            run = []
        run.append(each)
        if each.opname == "RAISE_VARARGS" and not is_special:
            run = []
        elif each.opcode in dis.hasjrel or each.opname.startswith(("RE", "YIELD", "PUSH_EXC")):
            yield from run
            run = []
    yield from run


_scans: BoundedCache[int, Scan] = BoundedCache(4096)


def scan_of(code: CodeType) -> Scan:
    """A scan holds its code, so the `id` stays that code's."""
    return _scans.get(id(code)) or _scans.put(id(code), Scan(code))
