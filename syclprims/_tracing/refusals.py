"""How a handler declines a call. dpnp then gets it.

It may also raise whatever bad arguments cause, and dpnp then raises its own error.
"""

import enum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from syclprims._tracing.placeholders import Pending, Postponed
    from syclprims._tracing.tape import Tape


class Unfusable(Exception):
    """The call is left to dpnp. The message says why."""


class Needs(enum.Enum):
    """Which of the large results that the program holds a launch must write out."""

    ALL = enum.auto()
    UNREAD = enum.auto()
    """Those that nothing has read. They are what a wait is for, and it may be being timed."""
    NONE = enum.auto()


class Unsettled(Unfusable):
    """The call may fuse once `tape` has been launched. The other arguments are the launch's."""

    def __init__(
        self, reason: str, tape: "Tape", needs: Needs = Needs.ALL, wanted: "Pending | None" = None
    ) -> None:
        super().__init__(reason)
        self.tape, self.needs, self.wanted = tape, needs, wanted


class Unresolved(Unfusable):
    """The call may fuse once `placeholder` has its outcome."""

    def __init__(self, placeholder: "Postponed") -> None:
        super().__init__("its operand has been put off")
        self.placeholder = placeholder


class NoWork(Exception):
    """The call is dpnp's, but only moves data to or from the host, or makes a view."""


class Unreplayable(Exception):
    """A call must be recorded each time. The message says why."""


BAD_ARGUMENTS = (TypeError, ValueError, IndexError, ArithmeticError)


class Declined(NamedTuple):
    """What recording a call gives if its handler refused.

    Attributes:
        reason: None if there is no work to report.
        may_be_wrong: Whether dpnp is likely to refuse the call too.
    """

    reason: str | None
    may_be_wrong: bool = False

    @classmethod
    def by(cls, refusal: Exception) -> "Declined":
        if isinstance(refusal, NoWork):
            return cls(None)
        if isinstance(refusal, Unfusable):
            return cls(str(refusal))
        return cls(f"it doesn't fuse with these arguments ({refusal})", may_be_wrong=True)
