"""How a kernel declares itself to the selector."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeAlias, TypeVar

from syclprims._ir.plan import FIRST_SCRATCH, Launch
from syclprims._ir.problems import Problem
from syclprims._ir.specs import DeviceCaps

P = TypeVar("P", bound=Problem)
Knobs: TypeAlias = Mapping[str, int]
Steps: TypeAlias = Sequence[Launch | Problem]
"""What a kernel's plan gives, in order. The selector finds the best kernel for each Problem."""

# Ranks. A kernel that is unsuited to a problem may still be forced, or win in tuning.
UNSUITED, GENERAL, SUITED, BEST = range(4)


class Arena:
    """The scratch buffers of one plan."""

    def __init__(self) -> None:
        self.sizes: list[int] = []

    def add(self, nbytes: int) -> int:
        """The slot of a new buffer, which is not initialised."""
        self.sizes.append(nbytes)
        return FIRST_SCRATCH + 1 - len(self.sizes)


@dataclass(frozen=True, kw_only=True)
class Variant(Generic[P]):
    """One kernel.

    Attributes:
        families, layouts, axes: The keys that it supports. None stands for all.
        device: "cpu" or "gpu" if it is written for one. GPU kernels also run on a CPU, ranked last.
        unsupported: Why it can't serve a problem whose key it supports, or None if it can.
        rank: How well it suits a problem that it can serve.
        knobs: Settings that tuning may try, each with its default first.
        plan: Makes the launches.
    """

    name: str
    families: tuple[str, ...]
    plan: Callable[[P, DeviceCaps, Knobs, Arena], Steps]
    device: str | None = None
    layouts: tuple[str, ...] | None = None
    axes: tuple[str, ...] | None = None
    unsupported: Callable[[P, DeviceCaps], str | None] = lambda problem, caps: None
    rank: Callable[[P, DeviceCaps], int] = lambda problem, caps: SUITED
    knobs: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def default_knobs(self) -> dict[str, int]:
        return {name: values[0] for name, values in self.knobs.items()}
