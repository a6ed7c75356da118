"""A float argument that changes on every call is never stale, and is replayed where it can be."""

import math
import warnings

import dpnp
import numpy as np
import pytest
from support.fusing import floats
from support.outcomes import attempt
from support.replays import counting

import syclprims as sp
from syclprims._dispatch.plan_cache import plans

pytestmark = pytest.mark.usefixtures("either_path")
VALUES = [0.25, 0.5, 0.75, 1.25, 1.5, 2.0, -1.0, 0.0, -0.0, 7.5, 1e300, math.inf, math.nan, 0.25]


def descend(x, t):
    x -= t * x


def through_locals(x, t):
    half = t / 2
    for _ in range(3):
        x = x + half * x - (1 - t) ** 2 * -t
    return x


def _rate(x, time):
    return x * (time + 1)


class Doubling:
    def __mul__(self, other):
        return 2.0 if other > 1 else 3.0


def _on_the_host(x, t):
    values = alias = np.sqrt((4.0, 9.0))
    values *= t
    return x + float(alias[0])


REPLAYED = {
    "in place": descend,
    "through locals": through_locals,
    "through a helper": lambda x, t: _rate(_rate(x, t), t * 0.5),
    "compared with an array": lambda x, t: dpnp.where(t < x, x, 0) + (x >= t),
    "in a ufunc": lambda x, t: dpnp.maximum(x, t) + dpnp.copysign(x, t),
    "beside an equal constant": lambda x, t: x * t + x * 0.75,
    "as a divisor": lambda x, t: x * (1 / t),
    "a branch": lambda x, t: x * t if t > 3 else x + t,
    "unused": lambda x, t: x + 1,
}
RECORDED = {
    "its truth": lambda x, t: x * (t or 5),
    "a library's function": lambda x, t: x * math.copysign(1, t),
    "an exponent": lambda x, t: abs(x) ** t,
    "a result": lambda x, t: (x * t, t),
    "a result that is worked out": lambda x, t: (x * t, t + 1),
    "a cell": lambda x, t: (lambda: x * t)(),
    "a complex number": lambda x, t: x * (1j * t),
    "a NumPy scalar": lambda x, t: x * (np.float32(2) * t),
    "a NumPy array": _on_the_host,
    "an operator of its own": lambda x, t, by=Doubling(): x * (by * t),  # noqa: B008
    "a fill": lambda x, t: dpnp.full_like(x, t),
    "masks that are equal at first": lambda x, t: x[x > t * 0 + (t > 3)].sum(),
    "a root that may be complex": lambda x, t: x * t**0.5,
}


def outcomes(function, call, values):
    found = []
    for value in values:
        x = dpnp.asarray(floats(9))
        results = attempt(lambda x=x, value=value: call(function, x, value))
        results = results if isinstance(results, tuple) else (results,)
        found.append(
            [repr(x.tolist() if isinstance(x, dpnp.ndarray) else x) for x in (*results, x)]
        )
    return found


def recorded(function):
    return sp.fuse(lambda *args, **kwargs: print(end="") or function(*args, **kwargs))


CALLS = {"by position": lambda f, x, t: f(x, t), "by name": lambda f, x, t: f(x, t=t)}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("name", REPLAYED | RECORDED)
def test_each_value_gives_what_a_recording_gives(name, call):
    function = (REPLAYED | RECORDED)[name]
    wanted = outcomes(recorded(function), CALLS[call], VALUES)
    assert outcomes(sp.fuse(function), CALLS[call], VALUES) == wanted


@pytest.mark.replays
@pytest.mark.parametrize("kind", [float, np.float64])
@pytest.mark.parametrize("name", REPLAYED)
def test_one_replay_serves_all_values(name, kind):
    if kind is np.float64 and not dpnp.ones(1).sycl_device.has_aspect_fp64:
        kind = float
    fused, x = sp.fuse(REPLAYED[name]), dpnp.asarray(floats(9))
    with counting() as replays:
        for k in range(1, 21):
            fused(x, kind(k / 32))
    assert replays.call_count == 16


def test_masks_are_not_taken_to_be_equal_for_all_values():
    def move(x, y, t):
        y[x > t] = x[x > 0.5]

    fused, x = sp.fuse(move), dpnp.asarray(np.array([0, 1, 2], "f4"))
    for t in (0.25, 0.75, 0.5, 0.5, 0.5):
        fused(x, dpnp.zeros_like(x), t)
    with pytest.raises(ValueError, match="broadcast"):
        fused(x, dpnp.zeros_like(x), -1.0)


def test_values_that_matter_do_not_fill_the_memo():
    fused, x = sp.fuse(lambda x, t: x * math.cos(t)), dpnp.ones(4, dtype="f4")
    fused(x, 0.0)
    count = len(plans)
    for k in range(2000):
        result = fused(x, k / 64)
    assert float(result[0]) == pytest.approx(math.cos(1999 / 64))
    assert len(plans) < count + 100


def test_an_error_of_its_arithmetic_comes_at_its_own_line():
    @sp.fuse
    def step(x, t):
        x += 1
        return x * (1 / t)

    x = dpnp.zeros(1, dtype="f4")
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        for t in np.arange(5.0, 0, -1):
            step(x, t)
        with pytest.raises(RuntimeWarning):
            step(x, np.float64(0))
    assert x.tolist() == [6]
