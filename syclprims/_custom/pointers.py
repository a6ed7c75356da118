"""Which arrays a `global` or `constant` pointer takes."""

from collections.abc import Callable

from syclprims._custom.signature import Parameter
from syclprims._ir.dtypes import C_NAMES
from syclprims._ir.views import View
from syclprims._runtime.backend import DeviceArray


class Pointer:
    __slots__ = ("_dtypes", "last_in_place", "parameter", "position")

    def __init__(self, position: int, parameter: Parameter) -> None:
        self.position, self.parameter = position, parameter
        self._dtypes = parameter.type.array_dtypes()
        self.last_in_place: Callable[[], object] = lambda: None
        """A weak reference to the last array that passed every check and needed no copy.

        Loops pass the same arrays again and again, and only their writable flag can change.
        """

    def check(self, array: DeviceArray | View, kernel: str) -> None:
        parameter, ctype = self.parameter, self.parameter.type
        if array.dtype not in self._dtypes:
            wanted = " or ".join(sorted(dtype.name for dtype in self._dtypes))
            raise TypeError(
                f"`{parameter}` of {kernel} takes an array of {wanted}, not of {array.dtype}; "
                f"convert it with astype, or point to {C_NAMES[array.dtype]}"
            )
        # These two are the usual ways to overlook OpenCL C's padding.
        if ctype.kind == "vector" and ctype.count == 3 and array.shape[-1:] == (3,):
            raise ValueError(
                f"the array for `{parameter}` has shape {array.shape}, but a {ctype.name} takes "
                "the room of four; pad the last axis to 4, or use a scalar pointer and vload3"
            )
        if ctype.members and ctype.nbytes and array.nbytes % ctype.nbytes:
            raise ValueError(
                f"the array for `{parameter}` has {array.nbytes} bytes, which is not a multiple of "
                f"the {ctype.nbytes} that {ctype.name} has with its padding"
            )

    def takes_in_place(self, contiguous: bool, writable: bool, address: int) -> bool:
        parameter = self.parameter
        return contiguous and (parameter.const or writable) and not address % parameter.alignment
