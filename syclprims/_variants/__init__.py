"""The registry of kernels: for each, what it supports, its rank, its defines and its launch."""

import importlib
from typing import Any

from syclprims._variants.variant import Variant

_MODULES = """via_transpose
map.cpu map.blocks_cpu map.rows_cpu map.blocks_gpu map.boxes_gpu map.rows_gpu map.staged_gpu map.gpu
reduce.short_rows_cpu reduce.cpu reduce.gpu bag.gpu bag.cpu
scatter.atomics scatter.serial scatter.sorted rowwise.cpu rowwise.gpu rowwise.general
scan.gpu scan.cpu top_k.blocks top_k.filters top_k.insertion"""

VARIANTS: tuple[Variant[Any], ...] = tuple(
    variant
    for name in _MODULES.split()
    for variant in importlib.import_module(f"{__name__}.{name}").VARIANTS
)
"""Of two with the same rank, the earlier wins."""
