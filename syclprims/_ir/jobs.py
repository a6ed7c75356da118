"""A job: what one call of an operation does, whether it runs at once or is recorded."""

import math
from typing import Generic, NamedTuple, TypeVar

from syclprims._ir.problems import Problem
from syclprims._ir.specs import MAX_RANK, DType, Shape
from syclprims._ir.statements import Statement
from syclprims._ir.views import View

Work = TypeVar("Work", bound=Statement | Problem, covariant=True)


class Out(NamedTuple):
    """The slot of a result, and the array that the user passed for it, if any.

    Attributes:
        is_recorded: Whether the result will be computed only after the call has returned.
    """

    slot: int
    given: View | None = None
    is_recorded: bool = False

    @property
    def needs_checks_first(self) -> bool:
        """Whether a bad index must be found before the result is written, and not meanwhile."""
        return self.is_recorded or self.given is not None

    def view(self, dtype: DType, shape: Shape) -> View:
        """The given array if it fits, or else a new one in C order."""
        if (out := self.given) is None:
            if len(shape) > MAX_RANK:
                raise ValueError(f"the result would have {len(shape)} axes; the most is {MAX_RANK}")
            if math.prod(filter(None, shape)) * dtype.itemsize >= 2**63:
                raise MemoryError(f"a {dtype} result of shape {shape} is too large for any memory")
            return View.contiguous(self.slot, dtype, shape)
        if out.shape != shape:
            raise ValueError(f"out has shape {out.shape}; it must have the result's, {shape}")
        if out.dtype != dtype:
            raise TypeError(f"out has dtype {out.dtype}; it must have the result's, {dtype}")
        return out


class Job(NamedTuple, Generic[Work]):
    """Its buffers are the call's slots.

    Attributes:
        work: Under `fuse`, a statement fuses with its neighbours and a problem is an extern call.
        checks: They run first, and may set the fault flag.
        checks_inline: Whether `work` may set it too. That saves reading the indices twice, but
            leaves garbage in the outputs after a fault.
    """

    work: Work
    outputs: tuple[View, ...]
    checks: tuple[Problem, ...] = ()
    checks_inline: bool = False
