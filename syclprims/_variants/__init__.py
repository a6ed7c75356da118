"""One entry for each kernel: what it supports, its rank, its defines and its launch sizes."""

from typing import Any

from syclprims._variants import bags, maps_cpu, maps_gpu, reductions_cpu, reductions_gpu, staged_gpu
from syclprims._variants.variant import Variant

VARIANTS: tuple[Variant[Any], ...] = (
    *maps_cpu.VARIANTS,
    *maps_gpu.VARIANTS,
    *staged_gpu.VARIANTS,
    *reductions_cpu.VARIANTS,
    *reductions_gpu.VARIANTS,
    *bags.VARIANTS,
)
"""Of two with the same rank, the earlier wins."""
