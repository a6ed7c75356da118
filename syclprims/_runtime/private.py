"""Every private name of dpctl and dpnp that we use. Their public twins slow each small call."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import dpnp

address_of: Callable[[Any], int] = attrgetter("_pointer")
"""The address of a usm_ndarray's first element, or of a USM allocation."""

as_dpnp: Callable[[Any], dpnp.ndarray] = dpnp.ndarray._create_from_usm_ndarray
"""Wraps a usm_ndarray without a copy."""

events_of: Callable[[Any], Any] = attrgetter("_state")
"""Behind an order manager: has `get_submitted_events()` and `add_to_submitted_events(event)`."""
