"""ReductionKernel as users call it. reduction_lowering.py makes its jobs."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from syclprims._dispatch.calls import Call
from syclprims._dispatch.tracers import recordable
from syclprims._ops.options import Ints, as_name, optional_ints
from syclprims._snippets.calling import Outs, SnippetKernel, describe, with_defines
from syclprims._snippets.reduction_lowering import Reducing


class ReductionKernel(SnippetKernel):
    """Maps its broadcast arguments and reduces the values, without writing them to memory.

    The arguments are those of `cupy.ReductionKernel`. A mode of `contract` may stand for
    `reduce_expr`, `post_map_expr` and `identity`.

    Args:
        in_params: As for an ElementwiseKernel.
        out_params: The same, but none may be raw.
        map_expr: The value of one element. `_J` is its number along the reduced axes.
        reduce_expr: Joins two values, `a` and `b`, in any order and grouping. Or a mode, such as
            "sum". A float "a + b" is compensated, as the built-in sum is.
        post_map_expr: Assigns to the outputs from the result, `a`. By default it stores `a`.
            `_in_ind.size()` and `_out_ind.size()` count the elements before and after.
        identity: The value that `reduce_expr` may join to any other without changing it.
        name: For the compiler's messages.
        reduce_type: The type of `a` and `b`, by default that of the first output: a dtype, a
            placeholder, a C scalar or vector type, or a struct of the preamble.
        reduce_dims: Ignored: axes are merged wherever they can be.
        preamble: Functions, types and macros for the snippets.
        options: Definitions, each "-DNAME" or "-DNAME=value".

    Examples:
        >>> norm = sp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0")
        >>> points = dpnp.asarray([[3, 4], [6, 8]], dtype="f4")
        >>> print(norm(points, axis=1))
        [ 5. 10.]
        >>> l1 = sp.ReductionKernel("T p, T q", "T d", "fabs(p - q)", "sum")
        >>> print(l1(points[:, None, :], points[None, :, :], axis=-1))
        [[0. 7.]
         [7. 0.]]
    """

    __module__ = "syclprims"

    def __init__(
        self,
        in_params: str,
        out_params: str,
        map_expr: str,
        reduce_expr: str,
        post_map_expr: str | None = None,
        identity: str | float | None = None,
        name: str = "reduce_kernel",
        reduce_type: DTypeLike | None = None,
        reduce_dims: bool = True,
        preamble: str = "",
        options: Sequence[str] = (),
    ) -> None:
        if not isinstance(reduce_type, str | None):
            reduce_type = np.dtype(reduce_type).name
        self._define(
            Reducing,
            as_name(in_params, "in_params"),
            as_name(out_params, "out_params"),
            as_name(map_expr, "map_expr"),
            as_name(reduce_expr, "reduce_expr"),
            None if post_map_expr is None else as_name(post_map_expr, "post_map_expr"),
            None if identity is None else _as_c(identity),
            as_name(name, "name"),
            reduce_type,
            with_defines(as_name(preamble, "preamble"), options),
        )

    @recordable
    def __call__(
        self,
        *args: Any,
        axis: Ints | None = None,
        keepdims: bool = False,
        out: Outs = None,
        kernel: str | None = None,
    ) -> Any:
        """Returns the output, or a tuple if there are several.

        Args:
            *args: The inputs, and then all of the outputs or none.
            axis: Of the broadcast shape: an int, a sequence of them, or None for all.
            keepdims: Whether reduced axes stay, with an extent of 1.
            out: The output, or a tuple with an array or None for each.
            kernel: The name of a kernel to force.
        """
        call = self._describe(*args, axis=axis, keepdims=keepdims, out=out, kernel=kernel)
        results = self._definition.assertions.run(call)
        return results[0] if self.nout == 1 else tuple(results)

    def _describe(
        self,
        *args: Any,
        axis: Ints | None = None,
        keepdims: bool = False,
        out: Outs = None,
        kernel: str | None = None,
    ) -> Call:
        options = (optional_ints(axis, "axis"), bool(keepdims))
        return describe(self._definition, args, out, options, kernel)

    def __reduce__(self) -> tuple[Any, ...]:
        *first, preamble = self._texts
        return type(self), (*first, True, preamble)


def _as_c(identity: Any) -> str:
    if isinstance(identity, numbers.Integral | np.bool_):
        return str(int(identity))
    if isinstance(identity, numbers.Real):
        return repr(float(identity)).replace("inf", "INFINITY").replace("nan", "NAN")
    return as_name(identity, "identity")
