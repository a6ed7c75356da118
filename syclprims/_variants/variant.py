"""How a kernel declares itself to the selector."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from syclprims._core.plan import Launch
from syclprims._core.problems import Problem, ReduceProblem
from syclprims._core.specs import DeviceCaps

P = TypeVar("P", bound=Problem)
Knobs: TypeAlias = Mapping[str, int]

# Ranks. A tuned kernel that doesn't suit a problem may still be forced, or win in tuning.
UNSUITED, GENERAL, SUITED, BEST = range(4)


class Pass(NamedTuple):
    """One launch. If it only fills scratch, `rest` is the problem or the launch that is left."""

    launch: Launch
    rest: ReduceProblem | Launch | None = None
    scratch_bytes: int = 0


@dataclass(frozen=True, kw_only=True)
class Variant(Generic[P]):
    """One kernel.

    Attributes:
        families, layouts, axes: The keys that it supports; None stands for all.
        device: "cpu" or "gpu" if it is shaped for one. GPU kernels also run on a CPU, ranked last.
        objection: Why it can't serve a problem whose key it supports, or None.
        rank: How well it suits a problem that it can serve.
        knobs: Settings that tuning may try, each with its default first.
        plan: Makes the launch, given the problem, the device, the knobs and the first free slot.
    """

    name: str
    families: tuple[str, ...]
    plan: Callable[[P, DeviceCaps, Knobs, int], Pass]
    device: str | None = None
    layouts: tuple[str, ...] | None = None
    axes: tuple[str, ...] | None = None
    objection: Callable[[P, DeviceCaps], str | None] = lambda problem, caps: None
    rank: Callable[[P, DeviceCaps], int] = lambda problem, caps: SUITED
    knobs: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def default_knobs(self) -> dict[str, int]:
        return {name: values[0] for name, values in self.knobs.items()}
