"""The registry of kernels: for each, what it supports, its rank, its defines and its launch."""

from typing import Any

from syclprims._variants import compaction, via_transpose
from syclprims._variants.bag import cpu as bag_cpu
from syclprims._variants.bag import gpu as bag_gpu
from syclprims._variants.map import (
    blocks_cpu,
    blocks_gpu,
    boxes_gpu,
    rows_cpu,
    rows_gpu,
    staged_gpu,
)
from syclprims._variants.map import cpu as map_cpu
from syclprims._variants.map import gpu as map_gpu
from syclprims._variants.reduce import cpu as reduce_cpu
from syclprims._variants.reduce import gpu as reduce_gpu
from syclprims._variants.reduce import matvec_pair_cpu, short_rows_cpu, short_rows_gpu
from syclprims._variants.rowwise import cpu as rowwise_cpu
from syclprims._variants.rowwise import general as rowwise_general
from syclprims._variants.rowwise import gpu as rowwise_gpu
from syclprims._variants.scan import cpu as scan_cpu
from syclprims._variants.scan import gpu as scan_gpu
from syclprims._variants.scatter import atomics as scatter_atomics
from syclprims._variants.scatter import serial as scatter_serial
from syclprims._variants.scatter import sorted as scatter_sorted
from syclprims._variants.sort import networks, quantiles
from syclprims._variants.sort import rows as sort_rows
from syclprims._variants.top_k import blocks as top_k_blocks
from syclprims._variants.top_k import filters as top_k_filters
from syclprims._variants.top_k import insertion as top_k_insertion
from syclprims._variants.variant import Variant

VARIANTS: tuple[Variant[Any], ...] = (
    *via_transpose.VARIANTS,
    *map_cpu.VARIANTS,
    *blocks_cpu.VARIANTS,
    *rows_cpu.VARIANTS,
    *blocks_gpu.VARIANTS,
    *boxes_gpu.VARIANTS,
    *rows_gpu.VARIANTS,
    *staged_gpu.VARIANTS,
    *map_gpu.VARIANTS,
    *short_rows_cpu.VARIANTS,
    *reduce_cpu.VARIANTS,
    *short_rows_gpu.VARIANTS,
    *reduce_gpu.VARIANTS,
    *matvec_pair_cpu.VARIANTS,
    *bag_gpu.VARIANTS,
    *bag_cpu.VARIANTS,
    *scatter_atomics.VARIANTS,
    *scatter_serial.VARIANTS,
    *scatter_sorted.VARIANTS,
    *rowwise_cpu.VARIANTS,
    *rowwise_gpu.VARIANTS,
    *rowwise_general.VARIANTS,
    *scan_gpu.VARIANTS,
    *scan_cpu.VARIANTS,
    *top_k_blocks.VARIANTS,
    *top_k_filters.VARIANTS,
    *top_k_insertion.VARIANTS,
    *networks.VARIANTS,
    *sort_rows.VARIANTS,
    *quantiles.VARIANTS,
    *compaction.VARIANTS,
)
"""Of two with the same rank, the earlier wins."""
