"""The one cache of plans: for eager calls, users' kernels and batches."""

from collections.abc import Hashable
from typing import Any

from syclprims._cache import BoundedCache

CALL_WEIGHT = 16
"""What one plan takes, counted in statements. A batch weighs its statements more."""

plans: BoundedCache[Hashable, Any] = BoundedCache(4096 * CALL_WEIGHT)


def remembered(key: Hashable, plan: Any, statements: int = 0) -> Any:
    return plans.put(key, plan, CALL_WEIGHT + statements)
