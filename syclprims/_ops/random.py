"""default_rng: random numbers whose draws are maps, and so fuse into what reads them."""

import math
import numbers
import reprlib
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from syclprims._dispatch.calls import Call, operation
from syclprims._ir import dtypes
from syclprims._ir.dtypes import FLOAT32, FLOAT64, INT64, UINT64
from syclprims._ir.jobs import Job, Out
from syclprims._ir.specs import DeviceCaps, DType, Shape, broadcast_shapes, c_strides
from syclprims._ir.statements import Kind, Op, ScalarArgument, Statement
from syclprims._ir.views import View, counter
from syclprims._ops.checks import require_counts
from syclprims._ops.options import Ints, as_dtype, as_int, as_ints
from syclprims._runtime.arrays import as_array, is_array, queue_of
from syclprims._runtime.backend import Array, DeviceArray, NewArray

Parameter: TypeAlias = "float | Array"


def default_rng(
    seed: "SupportsIndex | Sequence[int] | Generator | None" = None, *, like: Array | None = None
) -> "Generator":
    """A source of random arrays, as `numpy.random.default_rng`, but with another stream.

    Args:
        seed: An int that isn't negative, or a sequence of them. With None it comes from the system.
            A Generator is returned as it is.
        like: An array whose queue and USM type the draws get. By default they get dpnp's defaults.

    Examples:
        >>> print(sp.default_rng(7).integers(1, 7, 5))
        [6 5 6 2 3]
    """
    return seed if isinstance(seed, Generator) else Generator(seed, like=like)


class Generator:
    """What `default_rng` gives, for the same arguments. Each element uses one block of Philox.

    In every method, `size` is an int or a shape. With None it is that of the parameters, which for
    numbers is `()`. Floats are float32 or float64, and by default the wider that the device has.

    Examples:
        >>> first, second = sp.Generator(1), sp.Generator(1)
        >>> print(bool((first.random(4)[1:] == [second.random(n) for n in (1, 3)][1]).all()))
        True
    """

    def __init__(self, seed: Any = None, *, like: Array | None = None) -> None:
        try:
            (self._key,) = np.random.SeedSequence(seed).generate_state(1, np.uint64).tolist()
        except (TypeError, ValueError) as error:
            message = "it must be an int that isn't negative, a sequence of them, or None"
            raise type(error)(f"seed is {reprlib.repr(seed)}; {message}") from None
        self._position = 0
        self._anchor = None if like is None else _empty_beside([as_array(like, "like")])

    def __getstate__(self) -> dict[str, Any]:
        """A queue can't be pickled, so an unpickled one draws on the default device."""
        return vars(self) | {"_anchor": None}

    def __deepcopy__(self, memo: object = None) -> "Generator":
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy

    __copy__ = __deepcopy__

    def random(self, size: Ints | None = None, dtype: DTypeLike | None = None) -> NewArray:
        """Floats in [0, 1), with 24 or 53 random bits."""
        return self.uniform(0, 1, size, dtype)

    def standard_normal(self, size: Ints | None = None, dtype: DTypeLike | None = None) -> NewArray:
        """Normal floats with a mean of 0 and a deviation of 1."""
        return self.normal(0, 1, size, dtype)

    def uniform(
        self,
        low: Parameter = 0.0,
        high: Parameter = 1.0,
        size: Ints | None = None,
        dtype: DTypeLike | None = None,
    ) -> NewArray:
        """Floats from `low` to `high`, which are numbers or arrays that broadcast to `size`."""
        bounds = _real(low, "low"), _real(high, "high")
        wanted = self._float_dtype(dtype)
        largest = float(np.finfo(wanted).max)
        if not any(map(is_array, bounds)) and not (
            -largest <= bounds[0] <= bounds[1] <= min(largest, bounds[0] + largest)
        ):
            rule = f"they must be in order, and they and their difference finite as {wanted}"
            raise ValueError(f"low is {low} and high is {high}; {rule}")
        return self._next("random uniform", bounds, size, wanted)

    def normal(
        self,
        loc: Parameter = 0.0,
        scale: Parameter = 1.0,
        size: Ints | None = None,
        dtype: DTypeLike | None = None,
    ) -> NewArray:
        """Normal floats. The mean and the deviation are numbers or arrays, as for `uniform`."""
        parameters = _real(loc, "loc"), _real(scale, "scale")
        if not is_array(scale) and parameters[1] < 0:
            raise ValueError(f"scale is {scale}; it can't be negative")
        return self._next("random normal", parameters, size, self._float_dtype(dtype))

    def integers(
        self,
        low: SupportsIndex,
        high: SupportsIndex | None = None,
        size: Ints | None = None,
        dtype: DTypeLike | None = None,
        endpoint: bool = False,
    ) -> NewArray:
        """Integers, by default int64, in [low, high); or with no `high` in [0, low).

        With `endpoint`, the upper bound can be drawn too.
        """
        first = as_int(low, "low")
        first, end = (0, first) if high is None else (first, as_int(high, "high"))
        wanted, last = INT64 if dtype is None else as_dtype(dtype), end - (not endpoint)
        if wanted.kind not in "biu" or wanted not in dtypes.C_NAMES:
            raise TypeError(f"dtype is {wanted}; it must be an integer or bool")
        least, most = (0, 1) if wanted.kind == "b" else (np.iinfo(wanted).min, np.iinfo(wanted).max)
        if not least <= first <= last <= most:
            raise ValueError(
                f"the draws would run from {first} to {last}; there must be some, within {wanted}"
            )
        return self._next("random integer", (first % 2**64, last % 2**64), size, wanted)

    def _float_dtype(self, dtype: DTypeLike | None) -> DType:
        caps = queue_of([self._anchored()]).caps
        wanted = dtypes.default_float(caps) if dtype is None else as_dtype(dtype)
        if wanted not in (FLOAT32, FLOAT64):
            raise TypeError(f"dtype is {wanted}; it must be float32 or float64")
        dtypes.require_supported(wanted, caps, "dtype")
        return wanted

    def _anchored(self) -> DeviceArray:
        if self._anchor is None:
            self._anchor = _empty_beside([])
        return self._anchor

    def _next(self, name: str, parameters: Any, size: Ints | None, dtype: DType) -> NewArray:
        shapes = [each.shape for each in parameters if is_array(each)]
        wanted = None if size is None else as_ints(size, "size")
        require_counts(wanted or (), "size")
        shape = broadcast_shapes([*shapes, wanted or ()])
        if shape is None or wanted not in (None, shape):
            raise ValueError(f"the parameters have shapes {shapes}, which don't fit size={size}")
        count = math.prod(shape)
        # No call comes between these two, so neither does another thread.
        start, self._position = self._position, self._position + count
        return draw(self._anchored(), name, self._key, start % 2**64, shape, dtype, *parameters)


def _empty_beside(arrays: list[DeviceArray]) -> DeviceArray:
    """A draw may have no other array to say where it belongs."""
    queue = queue_of(arrays)
    return queue.view((0,), "B", None, queue.allocate(0, queue.backend.memory_kind(arrays)))


def _real(value: Any, name: str) -> Any:
    if isinstance(value, numbers.Real):
        return float(value)
    if not is_array(value) or value.dtype.kind == "c":
        kind = value.dtype if is_array(value) else type(value).__name__
        raise TypeError(f"{name} is of {kind}; it must be a real number, or a dpnp array of them")
    return value


@operation
def draw(
    anchor: Array,
    name: str,
    key: int,
    start: int,
    shape: Shape,
    dtype: DType,
    *parameters: Any,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """The elements of a stream from `start` on. `name` is one of random_numbers.DRAWS."""
    working = dtype if dtype.kind == "f" else UINT64
    arrays = [as_array(each, "a parameter") if is_array(each) else None for each in parameters]
    scalars = [dtypes.scalar_slot(each, UINT64) for each in (start, key)]
    scalars += [dtypes.scalar_slot(0 if is_array(x) else x, working) for x in parameters]
    inputs = as_array(anchor, "anchor"), *arrays
    return Call(draw_job, inputs, (out,), (name, shape, dtype, working), kernel, scalars)


def draw_job(caps: DeviceCaps, anchor: View, *rest: Any) -> Job[Statement]:
    first, second, out, name, shape, dtype, working = rest
    assert isinstance(out, Out)
    target = out.view(dtype, shape)
    parameters = [
        view.broadcast_to(shape) if view else ScalarArgument(slot, working)
        for slot, view in enumerate((first, second), 2)
    ]
    stream = counter(shape, c_strides(shape)), ScalarArgument(0, UINT64), ScalarArgument(1, UINT64)
    op = Op(Kind.MAP, name, (UINT64,) * len(stream) + (working,) * len(parameters))
    return Job(Statement(op, target, (*stream, *parameters)), (target,))
