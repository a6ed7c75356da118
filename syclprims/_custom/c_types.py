"""OpenCL C types with their typedefs resolved, and their layout in memory."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from syclprims._ir.dtypes import C_NAMES
from syclprims._ir.specs import DType


@dataclass(frozen=True)
class StructMember:
    name: str
    offset: int
    type: "CType"


@dataclass(frozen=True, eq=False)
class CType:
    """`dtypes` are those of all the scalars within it.

    A vector or an array is `count` of `item`. An opaque type is void, a struct that is only
    declared, or a pointer inside a struct.
    """

    kind: Literal["scalar", "vector", "array", "struct", "union", "opaque"]
    name: str
    nbytes: int
    dtypes: frozenset[DType] = frozenset()
    item: "CType | None" = None
    count: int = 1
    members: tuple[StructMember, ...] = ()

    @classmethod
    def scalar(cls, dtype: DType) -> "CType":
        return cls("scalar", C_NAMES[dtype], dtype.itemsize, frozenset([dtype]))

    @classmethod
    def vector(cls, item: "CType", count: int) -> "CType":
        nbytes = item.nbytes * (4 if count == 3 else count)
        return cls("vector", f"{item.name}{count}", nbytes, item.dtypes, item, count)

    @classmethod
    def array(cls, item: "CType", count: int) -> "CType":
        return cls("array", f"{item.name}[{count}]", item.nbytes * count, item.dtypes, item, count)

    def array_dtypes(self) -> frozenset[DType]:
        """The dtypes of arrays that a pointer to this type may be given."""
        if not self.dtypes:
            return frozenset(C_NAMES)
        accepted = set(self.dtypes)
        if self.kind in ("struct", "union"):
            accepted.add(np.dtype("u1"))  # dpnp has no structured dtypes, so records come as bytes
        for dtype in self.dtypes:
            if dtype.itemsize == 1:
                accepted.add(np.dtype(bool))
            elif dtype.char in "fd" and self.nbytes % (2 * dtype.itemsize) == 0:
                accepted.add(np.result_type(dtype, np.complex64))
        return frozenset(accepted)
