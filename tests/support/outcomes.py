"""All that a program can see of a dpnp call, plain and fused."""

import warnings
from typing import NamedTuple

import dpnp
import numpy as np

import syclprims as sp

HAS_FP64 = dpnp.empty(0).dtype == np.float64
DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "c8"]
DTYPES += ["f8", "c16"] * HAS_FP64


def draw(rng, shape, dtype):
    """Floats that aren't whole, or small integers."""
    kind = np.dtype(dtype).kind
    if kind in "biu":
        return rng.integers(-9 * (kind == "i"), 2 if kind == "b" else 10, shape).astype(dtype)
    real, imaginary = rng.uniform(-2, 2, (2, *shape))
    return np.asarray(real + 1j * imaginary if kind == "c" else real, dtype)


class Form(NamedTuple):
    """An array without its values. The stride of an axis that doesn't move is left out."""

    dtype: str
    shape: tuple
    strides: tuple
    usm_type: str


def form_of(value):
    if isinstance(value, list | tuple):
        return type(value), [*map(form_of, value)]
    if not isinstance(value, dpnp.ndarray):
        return value
    moving = [s for s, n in zip(value.strides, value.shape, strict=True) if n > 1 and value.size]
    return Form(value.dtype.name, value.shape, tuple(moving), value.usm_type)


def attempt(call):
    """Its result, or the type and the text of its error."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return call()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def forms_differ(calls):
    """Those of `calls`, by name, whose forms or errors differ under `fuse`. It builds nothing."""

    def forms():
        return {name: form_of(attempt(call)) for name, call in calls.items()}

    plain, fused = forms(), sp.fuse(forms)()
    return {name: (fused[name], plain[name]) for name in calls if fused[name] != plain[name]}


def arrays_in(value):
    if isinstance(value, list | tuple):
        return [array for each in value for array in arrays_in(each)]
    return [value] if isinstance(value, dpnp.ndarray) else []


def sharing(arrays):
    """For each array, the first one that has the same allocation."""
    bases = [array.get_array().usm_data._pointer if array.size else None for array in arrays]
    return [base and bases.index(base) for base in bases]


def assert_close(got, wanted, message, ulps=32):
    """Floats may differ by some roundings of numbers near 1, or of their own size."""
    got, wanted = got.asnumpy(), wanted.asnumpy()
    if wanted.dtype.kind in "fc":
        tolerance = (4 if wanted.dtype == "f2" else ulps) * np.finfo(wanted.dtype).eps
        np.testing.assert_allclose(got, wanted, tolerance, tolerance, True, message, strict=True)
    else:
        np.testing.assert_array_equal(got, wanted, message, strict=True)
