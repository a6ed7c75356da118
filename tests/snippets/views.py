"""Arrays and views for the tests of fused kernels. Values are small integers, so sums are exact."""

import dpnp
import numpy as np
from hypothesis import strategies as st

import syclprims as sp

FP64 = dpnp.empty(0).sycl_device.has_aspect_fp64
on_device = dpnp.asarray


@st.composite
def broadcast_shapes(draw, count):
    shape = draw(st.lists(st.sampled_from([37, 3, 64, 2, 1, 19, 0]), max_size=3))
    keep = st.sampled_from([True, True, False])
    shapes = [tuple(n if draw(keep) else 1 for n in shape) for _ in range(count - 1)]
    return [tuple(shape), *(each[draw(st.integers(0, 1)) :] for each in shapes)]


@st.composite
def views(draw, shape, dtype="f4"):
    """The same transposed, stepped and offset view in NumPy and on the device."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, -1, 2])) for _ in shape]
    whole = [shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    offset = draw(st.integers(0, 1))
    rng = np.random.default_rng(draw(st.integers(0, 9)))
    base = rng.integers(-9, 10, offset + int(np.prod(whole))).astype(dtype)
    key = (*(slice(None, None, step) for step in steps), ...)
    back = [int(axis) for axis in np.argsort(order)]
    return [a[offset:].reshape(whole)[key].transpose(back) for a in (base, on_device(base))]


def candidates(operation, *args, **kwargs):
    return sp.explain(operation, *args, **kwargs).candidates
