"""Functors: the functions that a kernel calls to learn what to compute, made from expressions."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from syclprims._ir import dtypes
from syclprims._ir.dtypes import Element
from syclprims._ir.expressions import Expr, Opaque, ctype_of

ELEMENT_PARAMETERS = "context_t c, inputs_t in, position_t at"
"""Those of a functor that is called for each step of the nest."""
FINISH_PARAMETERS = "context_t c, acc_t acc, position_t at"
"""Those of an epilogue. `at` is the position of its output."""
_MOST_LIGHT_ARITHMETIC = 64


class Functor(NamedTuple):
    """A C function that returns `result`."""

    name: str
    parameters: str
    result: Expr

    def render(self) -> str:
        """Each inner node gets a variable, so that no node is computed twice."""
        names: dict[Expr, str] = {}
        lines: list[str] = []
        for node in self.result.nodes():
            text = node.render(*(names[child] for child in node.children))
            if node is self.result:
                lines.append(f"return {text};")
            elif node.children:
                names[node] = f"v{len(lines)}"
                lines.append(f"const {ctype_of(node.type)} {names[node]} = {text};")
            else:
                names[node] = text
        body = "".join(f"    {line}\n" for line in lines)
        return f"INLINE {ctype_of(self.result.type)} {self.name}({self.parameters})\n{{\n{body}}}\n"


class Reducer(NamedTuple):
    """How values are combined.

    Attributes:
        code: C that defines what include/totals.cl asks for.
        size: That of `acc_t`.
        member: A type as wide as the widest member of `acc_t`.
        fp64: Whether `acc_t` holds a double.
        is_costly: Whether a merge takes a division or an exponential.
        is_scaled: Whether kernels may scale its values, as reduce/scales.cl does.
        counts: Whether a merge is much cheaper when each side has a known number of values.
        excess_size: What `total_t` has besides an `acc_t`, if that is known to be less than one.
    """

    code: str
    size: int
    member: Element
    fp64: bool
    is_costly: bool = False
    is_scaled: bool = False
    counts: bool = False
    excess_size: int | None = None

    @property
    def total_size(self) -> int:
        """That of `total_t`, or more."""
        return self.size + (self.excess_size or self.size)


@dataclass(frozen=True, eq=False)
class Functors:
    """All that a problem computes. It depends on dtypes and options, and never on extents.

    Operations cache these and programs are keyed on their identity, so a new shape generates no C.

    Attributes:
        map: Called for each element. In a reduction it is the prologue.
        finish: A reduction's epilogue.
        extras: For kernels that do part of `map` themselves, such as `look_up`.
        scalars: The names of the scalars that each call passes.
        constants: The names of those that follow, whose values are part of the problem.
        user_code: The C behind any Snippet. It comes first, and so sees none of our names.
        options: What the program must be built with, for that code.
        scatters: A hint that they mostly store to computed addresses, which SIMD lanes do slowly.
        is_heavy: A hint that they have long arithmetic or many inputs, and so need many registers.
        arithmetic: About how many vector instructions a fused kernel runs for one element.
        has_interior: Whether `extras` has the `map_interior` that map/interior.cl describes.
        rounds_products: Whether a product must be rounded before it is added to. A value that two
            kernels compute is then the same in both.
        user_cost: About how many instructions the `user_code` runs for one element.
    """

    map: Functor
    finish: Functor | None = None
    reducer: Reducer | None = None
    extras: tuple[Functor, ...] = ()
    scalars: tuple[str, ...] = ()
    constants: tuple[str, ...] = ()
    user_code: str = ""
    options: str = ""
    scatters: bool = False
    is_heavy: bool = False
    arithmetic: int = 0
    has_interior: bool = False
    rounds_products: bool = False
    user_cost: int = 0

    @functools.cached_property
    def _all(self) -> list[Functor]:
        return [*self.extras, self.map, *([self.finish] if self.finish else [])]

    @functools.cached_property
    def nodes(self) -> list[Expr]:
        return [node for functor in self._all for node in functor.result.nodes()]

    @functools.cached_property
    def is_plain(self) -> bool:
        return all(node.is_plain for node in self.nodes)

    @functools.cached_property
    def is_light(self) -> bool:
        """Whether their code is known to be short: it has no long call, and not much else."""
        is_known = all(node.is_plain or node.cost for node in self.nodes) and not self.user_code
        return is_known and self.arithmetic < _MOST_LIGHT_ARITHMETIC

    @functools.cached_property
    def fp64(self) -> bool:
        numbers = (node.type for node in self.nodes if not isinstance(node.type, Opaque))
        return any(map(dtypes.needs_fp64, numbers)) or bool(self.reducer and self.reducer.fp64)

    @functools.cached_property
    def divides_doubles(self) -> bool:
        return any(node.divides and dtypes.needs_fp64(node.dtype) for node in self.nodes)

    @functools.cached_property
    def code(self) -> str:
        headers = dict.fromkeys(node.header for node in self.nodes)
        pragma = "#pragma OPENCL FP_CONTRACT OFF\n" * self.rounds_products
        return pragma + "".join(headers) + "\n".join(functor.render() for functor in self._all)
