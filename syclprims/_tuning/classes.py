"""Which problems are alike enough to share a winner. Nothing here needs a device."""

import functools
import hashlib
import math
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable

from syclprims._core import loops
from syclprims._core.loops import Nest
from syclprims._core.problems import AnyProblem, BagProblem, ReduceProblem, Role
from syclprims._core.specs import DeviceCaps
from syclprims._variants import VARIANTS
from syclprims._variants.access import PACK_BYTES
from syclprims.selector import key_of, sift

# Up to here one more element changes how vectors are filled.
_EXACT_EXTENT = 16
# Strides that are multiples of this map every step to the same cache sets.
_ALIASING_BYTES = 4096


def problem_class(problem: AnyProblem, caps: DeviceCaps) -> dict[str, str]:
    """The "problem" of an entry in the tuning file."""
    return key_of(problem)._asdict() | {
        "code": _code_digest(problem),
        "sizes": size_class(problem),
        "default": next(iter(sift(problem, caps)[0])),
    }


def size_class(problem: AnyProblem) -> str:
    """Each loop's rough extent and kinds of stride, then the tables, the total and the alignments.

    As in "kept 2^10:s1; reduced 3:10; total 2^12; aligned 4,16".
    """
    if isinstance(problem, ReduceProblem):
        nests = {"kept": problem.kept, "reduced": problem.reduced}
    elif isinstance(problem, BagProblem):
        pooled = "entries" if problem.offset_stride is None else "ragged"
        nests = {"loops": problem.nest, pooled: (problem.entries,)}
    else:
        nests = {"loops": problem.nest}
    parts = [f"{name} {_nest_class(problem, nest)}" for name, nest in nests.items()]
    parts += [f"table {_rough(lookup.extent)}" for lookup in problem.lookups]
    parts.append(f"total {_rough(loops.count(problem.axes))}")
    alignments = (_run_alignment(problem, k) for k in range(len(problem.operands)))
    return "; ".join([*parts, f"aligned {','.join(map(str, alignments))}"])


def _rough(extent: int) -> str:
    """The nearest power of two, so that 4095, 4096 and 4097 fall together."""
    return str(extent) if extent <= _EXACT_EXTENT else f"2^{round(math.log2(extent))}"


def _nest_class(problem: AnyProblem, nest: Nest) -> str:
    def kind(stride: int, size: int) -> str:
        if stride in (0, 1):
            return str(stride)
        return "r" if stride < 0 else "p" if size and stride * size % _ALIASING_BYTES == 0 else "s"

    sizes = [operand.element.size for operand in problem.operands]
    return " ".join(
        f"{_rough(extent)}:{''.join(map(kind, strides, sizes))}" for extent, strides in nest
    )


def _run_alignment(problem: AnyProblem, k: int) -> int:
    """To how many bytes every contiguous run of an operand is aligned."""
    operand = problem.operands[k]
    jumps = [axis.strides[k] for axis in problem.axes]
    if operand.role is Role.TABLE:
        jumps += [lookup.stride for lookup in problem.lookups]
    steps = (jump * operand.element.size for jump in jumps if jump != 1)
    return math.gcd(PACK_BYTES, operand.alignment, *steps)


def _code_digest(problem: AnyProblem) -> str:
    """Covers the mode, every operand's type, and a user's code."""
    operands = [
        (operand.role.name, operand.element.ctype)
        for operand in (*problem.operands, *problem.buffers)
    ]
    reducer = problem.reducer.code if isinstance(problem, ReduceProblem | BagProblem) else ""
    finish = problem.finish if isinstance(problem, ReduceProblem) else ""
    return _digest(operands, problem.settings, problem.user_code, problem.hooks, reducer, finish)


@functools.cache
def source_digest() -> str:
    """Covers all .cl files and declared knobs: a change to a rival can unseat a winner too."""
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
