"""Every private name of dpctl and dpnp that we use. Most have a public twin that is too slow."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import dpnp
from dpctl.utils import _device_queries

address_of: Callable[[Any], int] = attrgetter("_pointer")
"""The address of a usm_ndarray's first element, or of a USM allocation."""

as_dpnp: Callable[[Any], dpnp.ndarray] = dpnp.ndarray._create_from_usm_ndarray
"""Wraps a usm_ndarray without a copy."""

usm_array_of: Callable[[dpnp.ndarray], Any] = attrgetter("_array_obj")
"""What `get_array()` gives."""

events_of: Callable[[Any], Any] = attrgetter("_state")
"""Behind an order manager: has `get_submitted_events()` and `add_to_submitted_events(event)`."""

threads_per_eu: Callable[[Any], int | None] = (
    _device_queries.intel_device_info_gpu_hw_threads_per_eu
)
"""None but for an Intel GPU. The public `intel_device_info` also makes ten queries that we don't
need, and any query can crash an old Level Zero loader."""
