"""dpnp's matrix products, as stages of a plan. Each writes its last array, by rows."""

from collections.abc import Iterable
from typing import Any

from syclprims._runtime.sycl import private

MOST_MATRICES = 4096 * 4096 - 2
"""In one call. dpnp cuts a larger batch up."""


def product(queue: Any, arrays: list[Any], ticket: Iterable[bool]) -> None:
    """Of two matrices or two stacks of them. At least one must be contiguous by rows."""
    queue.submit_routine(
        private.gemm if arrays[0].ndim == 2 else private.gemm_batch, arrays, ticket
    )


def times_own_transpose(queue: Any, arrays: list[Any], ticket: Iterable[bool]) -> None:
    queue.submit_routine(private.syrk, arrays, ticket)
