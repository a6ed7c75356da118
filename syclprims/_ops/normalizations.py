"""softmax, log_softmax, layer_norm and rms_norm: each reduces a row, and then maps over it."""

import math
import numbers
from typing import SupportsIndex

from syclprims._dispatch.calls import Call, operation
from syclprims._ir import dtypes
from syclprims._ir.jobs import Job, Out
from syclprims._ir.specs import DeviceCaps, Shape
from syclprims._ir.statements import Kind, Op, Statement
from syclprims._ir.views import View
from syclprims._ops.checks import broadcast_view
from syclprims._ops.options import Ints, as_int, as_ints
from syclprims._ops.reduced_shape import ReducedShape
from syclprims._runtime.arrays import as_array
from syclprims._runtime.backend import Array


@operation
def softmax(
    x: Array, axis: SupportsIndex = -1, *, out: Array | None = None, kernel: str | None = None
) -> Call:
    """`exp(x) / sum(exp(x))` along `axis`, computed so that it can't overflow.

    An element of -inf gives 0. A row that has NaN or inf, or nothing but -inf, gives NaN.

    Args:
        x: Real numbers. Integers give the device's default float.
        axis: The axis along which results add up to 1.
        out: An array of the result's shape and dtype to write to.
        kernel: The name of a kernel to force.

    Examples:
        >>> print(sp.softmax(dpnp.asarray([[0, 0], [1000, -dpnp.inf]], dtype="f4")))
        [[0.5 0.5]
         [1.  0. ]]
    """
    return _call("softmax", x, None, None, (as_int(axis, "axis"),), 0.0, out, kernel)


@operation
def log_softmax(
    x: Array, axis: SupportsIndex = -1, *, out: Array | None = None, kernel: str | None = None
) -> Call:
    """The logarithm of `softmax`, without its underflow. The arguments are the same.

    Examples:
        >>> print(sp.log_softmax(dpnp.asarray([0, -200], dtype="f4")))
        [   0. -200.]
    """
    return _call("log_softmax", x, None, None, (as_int(axis, "axis"),), 0.0, out, kernel)


@operation
def layer_norm(
    x: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    *,
    axis: Ints = -1,
    eps: float = 1e-5,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """`(x - mean) / sqrt(variance + eps) * weight + bias`, with both moments taken over `axis`.

    Args:
        x: Real numbers. Integers count as the device's default float.
        weight: Factors that broadcast to the shape of `x`.
        bias: Terms that broadcast to the shape of `x`.
        axis: An int, or a sequence of them.
        eps: Keeps a row of equal values from dividing by 0.
        out: An array of the result's shape and dtype to write to.
        kernel: The name of a kernel to force.

    Returns:
        An array of the shape of `x`, and of the common dtype of the three arrays.

    Examples:
        >>> print(sp.layer_norm(dpnp.asarray([[1, 3], [5, 13]], dtype="f2")))
        [[-1.  1.]
         [-1.  1.]]
    """
    return _call("layer_norm", x, weight, bias, as_ints(axis, "axis"), eps, out, kernel)


@operation
def rms_norm(
    x: Array,
    weight: Array | None = None,
    *,
    axis: Ints = -1,
    eps: float = 1e-5,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """`x / sqrt(mean(x * x) + eps) * weight`. The arguments are as for `layer_norm`.

    Examples:
        >>> print(sp.rms_norm(dpnp.asarray([8000, -8000], dtype="f2")))
        [ 1. -1.]
    """
    return _call("rms_norm", x, weight, None, as_ints(axis, "axis"), eps, out, kernel)


def _call(
    name: str,
    x: Array,
    weight: Array | None,
    bias: Array | None,
    axis: Shape,
    eps: float,
    out: Array | None,
    kernel: str | None,
) -> Call:
    if not isinstance(eps, numbers.Real):
        raise TypeError(f"eps is {eps!r}; it must be a number")
    inputs = (
        as_array(x, "x"),
        None if weight is None else as_array(weight, "weight"),
        None if bias is None else as_array(bias, "bias"),
    )
    return Call(normalization_job, inputs, (out,), (name, axis, float(eps)), kernel)


def normalization_job(
    caps: DeviceCaps,
    x: View,
    weight: View | None,
    bias: View | None,
    out: Out,
    name: str,
    axis: Shape = (-1,),
    eps: float = 1e-5,
) -> Job[Statement]:
    if not 0 <= eps < math.inf:
        raise ValueError(f"eps is {eps}; it must be finite, and not negative")
    given = {"x": x, "weight": weight, "bias": bias}
    arrays = {role: array for role, array in given.items() if array}
    for role, array in arrays.items():
        if array.dtype.kind == "c":
            raise TypeError(f"{role} has dtype {array.dtype}; {name} takes real numbers")
    result = dtypes.common(caps, *(array.dtype for array in arrays.values()))
    result = result if result.kind == "f" else dtypes.default_float(caps)
    target, shapes = out.view(result, x.shape), ReducedShape(x.shape, axis, keepdims=True)

    factors = {role: view for role, view in arrays.items() if role != "x"}
    sources = [
        broadcast_view(view, x.shape, role, "the shape of x") for role, view in factors.items()
    ]
    op = Op(Kind.NORMALIZE, name, (eps, *factors))
    return Job(Statement(op, target, (x, *sources, shapes.ordinals)), (target,))
