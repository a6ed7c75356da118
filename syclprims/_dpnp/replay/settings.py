"""What a call's warnings and errors depend on, besides what it reaches."""

import warnings
from collections.abc import Hashable
from typing import Any

import dpnp
import numpy as np

from syclprims._dpnp.replay.listed import array_class_is_dpnps
from syclprims._runtime.sycl.private import before_each_warning, members_of
from syclprims._tracing.refusals import Unreplayable
from syclprims._tracing.state import thread

_array_members = members_of(dpnp.ndarray)
_vetted: list[Any] = []


def settings() -> Hashable:
    """A warning that one call didn't show isn't shown by the next, unless these have changed."""
    if (members := [*_array_members.values()]) != _vetted:
        if not array_class_is_dpnps():
            raise Unreplayable("the program has changed the class of dpnp's arrays")
        _vetted[:] = members
    return *warnings.filters, *np.geterr().values()


def require_quiet_errors() -> None:
    if not {"ignore", "raise", "warn"}.issuperset(np.geterr().values()):
        raise Unreplayable("NumPy is set to report floating-point errors by a call")


def _note_warning() -> None:
    if recorder := thread.recorder:
        recorder.doubt("it gives a warning")


before_each_warning(_note_warning)
