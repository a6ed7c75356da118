"""Which problems are alike enough to share a tuned kernel. Nothing here needs a device."""

import functools
import hashlib
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable

from syclprims._ir import loops
from syclprims._ir.loops import Nest
from syclprims._ir.problems import Problem, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.symbols import gcd
from syclprims._variants import VARIANTS
from syclprims._variants.access import VECTOR_BYTES
from syclprims.selector import best_for

# Up to here one more element changes how vectors are filled.
_EXACT_EXTENT = 16
# Strides that are multiples of this map every step to the same cache sets.
_ALIASING_BYTES = 4096


def problem_class(problem: Problem, caps: DeviceCaps) -> dict[str, str]:
    """The "problem" of an entry in the tuning file."""
    return problem.key._asdict() | {
        "code": _code_digest(problem),
        "sizes": size_class(problem),
        "default": best_for(problem, caps).name,
    }


def size_class(problem: Problem) -> str:
    """Each loop's rough extent and kinds of stride, then the tables, the total and the alignments.

    As in "kept 2^10:s1; reduced 3:10; total 2^12; aligned 4,16".
    """
    parts = [f"{name} {_nest_class(problem, nest)}" for name, nest in problem.nests.items()]
    parts += [f"table {_rough(axis.extent)}" for axis in problem.table_axes]
    parts.append(f"total {_rough(loops.count(problem.axes))}")
    alignments = (_run_alignment(problem, k) for k in range(len(problem.operands)))
    return "; ".join([*parts, f"aligned {','.join(map(str, alignments))}"])


def _rough(extent: int) -> str:
    """The nearest power of two, so that 4095, 4096 and 4097 fall together."""
    return str(extent) if extent <= _EXACT_EXTENT else f"2^{(extent * extent).bit_length() // 2}"


def _nest_class(problem: Problem, nest: Nest) -> str:
    def kind(stride: int, size: int) -> str:
        if stride in (0, 1):
            return str(stride)
        return "r" if stride < 0 else "p" if size and stride * size % _ALIASING_BYTES == 0 else "s"

    sizes = [operand.element.size for operand in problem.operands]
    return " ".join(
        f"{_rough(extent)}:{''.join(map(kind, strides, sizes))}" for extent, strides in nest
    )


def _run_alignment(problem: Problem, k: int) -> int:
    """To how many bytes every contiguous run of an operand is aligned."""
    operand = problem.operands[k]
    jumps = [axis.strides[k] for axis in problem.axes]
    if operand.role is Role.TABLE:
        jumps += [axis.stride for axis in problem.table_axes]
    steps = (jump * operand.element.size for jump in jumps if jump != 1)
    return gcd(VECTOR_BYTES, operand.alignment, *steps)


def _code_digest(problem: Problem) -> str:
    """Covers the mode, every operand's type, and a user's code."""
    operands = [
        (operand.role.name, operand.element.ctype)
        for operand in (*problem.operands, *problem.buffers)
    ]
    functors = problem.functors
    reducer = functors.reducer.code if functors.reducer else ""
    return _digest(operands, functors.user_code, functors.code, reducer)


@functools.cache
def source_digest() -> str:
    """Covers all .cl files and knobs, as a change to another kernel can make it the fastest."""
    knobs = [(variant.name, sorted(variant.knobs.items())) for variant in VARIANTS]
    return _digest(knobs, *_kernel_texts(resources.files("syclprims") / "kernels_cl"))


def _kernel_texts(folder: Traversable) -> Iterator[str]:
    for child in sorted(folder.iterdir(), key=lambda child: child.name):
        if child.is_dir():
            yield from _kernel_texts(child)
        elif child.name.endswith(".cl"):
            yield child.read_text(encoding="utf-8")


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
