"""What the embedding-bag kernels share."""

from syclprims._ir import loops
from syclprims._ir.problems import BagProblem
from syclprims._variants.launching import RANKS
from syclprims._variants.params import Strides, Value


def common_fields(problem: BagProblem, bags: int) -> dict[str, Value]:
    """The parameters that bag/common.cl describes."""
    return {
        "axes": loops.padded(problem.nest, RANKS, len(problem.operands)),
        "entry_stride": Strides(problem.entries.strides),
        "entries": problem.entries.extent,
        "bags": bags,
        "offset_stride": problem.offset_stride or 0,
    }
