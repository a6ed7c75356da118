"""Checks a launch's sizes. All are in OpenCL's order."""

import functools
import math
from typing import Any

from syclprims._custom.arguments import whole_number
from syclprims._ir.plan import MAX_WORK_ITEMS
from syclprims._ir.specs import Shape

_LEAST_SUB_GROUP = 8
# A launch this small takes no time, whatever its groups.
_FEW_ITEMS = 4096


def as_sizes(value: Any, name: str) -> Shape:
    """An int, or up to three."""
    if not isinstance(value, tuple | list):
        return (whole_number(value, name),)
    if not 1 <= len(value) <= 3:
        raise ValueError(f"{name}={value!r} has {len(value)} sizes; give one, two or three")
    return tuple([whole_number(size, name) for size in value])


def check_sizes(gws: Shape, lws: Shape | None) -> None:
    """The rules that hold on every device."""
    if math.prod(gws) > MAX_WORK_ITEMS:
        raise ValueError(
            f"gws={gws} is more than the {MAX_WORK_ITEMS} work-items of one launch; "
            "let each work-item handle several elements"
        )
    if lws is None:
        return
    if len(lws) != len(gws):
        raise ValueError(f"lws={lws} must have as many sizes as gws={gws}")
    if 0 in gws:  # nothing is launched
        return
    if 0 in lws:
        raise ValueError(f"lws={lws} must be positive; pass None to let the driver choose")
    if any(total % group for total, group in zip(gws, lws, strict=True)):
        rounded = tuple(-(-total // group) * group for total, group in zip(gws, lws, strict=True))
        raise ValueError(
            f"lws={lws} does not divide gws={gws}; round gws up to {rounded}, "
            "and let the extra work-items return"
        )


@functools.lru_cache(maxsize=256)
def tiny_group(gws: Shape, limit: int) -> int | None:
    """The largest group that a driver could choose, if it is tiny and the launch is large."""
    items = math.prod(gws)
    if items <= _FEW_ITEMS or items % _LEAST_SUB_GROUP == 0:
        return None
    largest = math.prod(next(n for n in range(limit, 0, -1) if size % n == 0) for size in gws)
    return largest if largest < _LEAST_SUB_GROUP else None


def required_group(required: Shape, gws: Shape, lws: Shape | None) -> Shape:
    """The `lws` of a kernel that has `reqd_work_group_size`."""
    needed = required[: len(gws)]
    if math.prod(needed) != math.prod(required):
        raise ValueError(f"gws={gws} has too few sizes for reqd_work_group_size{required}")
    if lws not in (None, needed):
        raise ValueError(
            f"lws={lws} differs from the kernel's reqd_work_group_size{required}; leave lws out"
        )
    return needed
