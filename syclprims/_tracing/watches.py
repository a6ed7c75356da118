"""Follows a call that may be replayed, for whatever a replay of it would not do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from syclprims._dispatch.executable import Executable
from syclprims._explanation import WhyNotReplayed
from syclprims._runtime.lines import program_line
from syclprims._tracing.state import thread
from syclprims._tracing.steps import OUT_OF_RANGE

if TYPE_CHECKING:
    from syclprims._tracing.runs import Run
    from syclprims._tracing.tape import Tape

READS_A_VALUE = "it reads a value on the host"
UNKNOWN_ARRAY = "it uses an array that no recorded call made"
UNPACKABLE = (*OUT_OF_RANGE, ArithmeticError, Warning)
"""What working out a scalar may raise. The call is then recorded, and raises it at its own line."""


class Computed(NamedTuple):
    """A scalar argument that a replay works out anew: `pack` gives it from one of its numbers."""

    number: int
    pack: Any


class Watch:
    """It doubts whatever it is told of. A subclass knows what it can repeat.

    Attributes:
        why_not: The first doubt.
        has_postponed: Whether a result was put off. Masks are then compared, by their scalars too.
        computed: By `id`, each packed scalar that depends on an argument which varies.
    """

    why_not: WhyNotReplayed | None = None
    has_postponed = False

    def __init__(self) -> None:
        self.computed: dict[int, tuple[Computed, bytes]] = {}

    def doubt(self, reason: str) -> None:
        self.why_not = self.why_not or WhyNotReplayed(*program_line(), reason)

    def scalar(self, value: Any) -> Any:
        """What a replay keeps for one of a tape's scalars."""
        return found[0] if (found := self.computed.get(id(value))) else value

    def first_row(self, tape: "Tape") -> int:
        """Where the call's own rows start."""
        return 0

    def knows(self, data: Any) -> bool:
        """Whether a usm_ndarray may be one of the call's."""
        raise NotImplementedError

    def before_use(self, data: Any) -> None:
        """Of a use that isn't recorded. A handler has arrays of its own, to ask dpnp about."""
        if not self.why_not and (thread.in_call is None or self.knows(data)):
            self.doubt("it uses an array's memory outside any recorded call")

    def after_upload(self, data: Any) -> None:
        """Numbers of the program's own have been copied to a new usm_ndarray."""

    def after_index(self, data: Any, value: bytes) -> None:
        """The program has read a 0-d array as an index."""
        self.doubt(READS_A_VALUE)

    def after_check(self, checks: Executable, arrays: Sequence[Any]) -> None:
        """An operation has found its indices in bounds."""
        self.doubt("it waits for a check of its indices")

    def after_launch(self, tape: "Tape", run: "Run") -> None:
        self.doubt("it doesn't fit in one batch")
