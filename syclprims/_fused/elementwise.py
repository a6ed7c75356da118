"""ElementwiseKernel."""

from collections.abc import Sequence
from typing import Any, SupportsIndex

from syclprims._fused.calling import Outs, definition_of, describe, with_defines
from syclprims._ops.call import Call, run
from syclprims._ops.options import as_int, as_name
from syclprims._problems.fused_map import Elementwise


class ElementwiseKernel:
    """Runs a snippet of C for each element of its broadcast arguments, in one launch.

    The arguments are those of `cupy.ElementwiseKernel`.

    Args:
        in_params: Such as "float32 x, T y, raw T table". One letter stands for any dtype, and a
            `raw` array is not broadcast: the snippet subscripts it. Each takes an array or, unless
            it is raw, a number.
        out_params: The same for the outputs.
        operation: Statements that assign to the outputs. `i` is the element's number in C order,
            and `_ind.size()` the number of elements.
        name: For the compiler's messages.
        reduce_dims: Ignored: axes are merged wherever they can be.
        preamble: Functions, types and macros for `operation`.
        no_return: Whether a call returns None.
        return_tuple: Whether a call returns a tuple even of one output.
        options: Definitions, each "-DNAME" or "-DNAME=value".

    Examples:
        >>> leaky = sp.ElementwiseKernel("T x, T slope", "T y", "y = x < 0 ? x * slope : x")
        >>> print(leaky(dpnp.asarray([-4, 2], dtype="f4"), 0.25))
        [-1.  2.]
    """

    __module__ = "syclprims"

    def __init__(
        self,
        in_params: str,
        out_params: str,
        operation: str,
        name: str = "kernel",
        reduce_dims: bool = True,
        preamble: str = "",
        no_return: bool = False,
        return_tuple: bool = False,
        *,
        options: Sequence[str] = (),
    ) -> None:
        self._texts = (
            as_name(in_params, "in_params"),
            as_name(out_params, "out_params"),
            as_name(operation, "operation"),
            as_name(name, "name"),
            with_defines(as_name(preamble, "preamble"), options),
        )
        self._definition = definition_of(Elementwise, *self._texts)
        self.name, self.nin, self.nout = (
            name,
            len(self._definition.inputs),
            len(self._definition.outputs),
        )
        self._no_return, self._return_tuple = no_return, return_tuple or self.nout > 1

    def __call__(
        self,
        *args: Any,
        out: Outs = None,
        size: SupportsIndex | None = None,
        kernel: str | None = None,
    ) -> Any:
        """Returns the output, or a tuple if there are several.

        Args:
            *args: The inputs, and then all of the outputs or none.
            out: The output, or a tuple with an array or None for each.
            size: How many times to run the snippet, if every array is raw.
            kernel: The name of a kernel to force.
        """
        results = run(self._describe(*args, out=out, size=size, kernel=kernel))
        if self._no_return:
            return None
        return tuple(results) if self._return_tuple else results[0]

    def _describe(
        self,
        *args: Any,
        out: Outs = None,
        size: SupportsIndex | None = None,
        kernel: str | None = None,
    ) -> Call:
        options = (None if size is None else as_int(size, "size"),)
        return describe(self._definition, args, out, options, kernel)

    def __reduce__(self) -> tuple[Any, ...]:
        *first, preamble = self._texts
        return type(self), (*first, True, preamble, self._no_return, self._return_tuple)

    def __repr__(self) -> str:
        return "<ElementwiseKernel {3}: ({0}) -> ({1})>".format(*self._texts)
