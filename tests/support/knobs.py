"""Runs calls with chosen knobs, which the public operations have no argument for."""

import contextlib
from unittest import mock

from syclprims._dispatch.plan_cache import plans
from syclprims._variants import VARIANTS

VARIANT_NAMED = {variant.name: variant for variant in VARIANTS}


@contextlib.contextmanager
def replanned(*patches):
    """Applies the patches, and keeps the plans made inside apart from all others."""
    with contextlib.ExitStack() as stack:
        for patch in patches:
            stack.enter_context(patch)
        plans.clear()
        stack.callback(plans.clear)
        yield


def as_defaults(kernel, knobs):
    """Makes `knobs` a kernel's defaults, which are the first values that it declares."""
    if not knobs:
        return contextlib.nullcontext()
    values = {name: (value,) for name, value in knobs.items()}
    return replanned(mock.patch.dict(VARIANT_NAMED[kernel].knobs, values))
