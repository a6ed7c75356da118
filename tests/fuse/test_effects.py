"""The table of what dpnp's functions read and write, against dpnp."""

import functools
import inspect
import itertools
import re
from unittest import mock

import dpnp
import numpy as np
import pytest
from support.fusing import floats, noting, same_as_plain
from support.outcomes import attempt
from support.views import QUEUE

import syclprims as sp
from syclprims._dpnp import calls, effects, guard, hooks  # noqa: F401 (it sets the hooks)
from syclprims._dpnp.effects import EFFECTS, Effect
from syclprims._tracing.state import observers, thread

ENTRY_POINTS = {each.name: each for each in hooks.entry_points()}
# Arguments for a function, of which the first that it takes are used. a and b are matrices, u and v
# vectors, i has indices and m is a mask.
GUESSES = """a; u; a, b; u, v; a, u; a, i; u, i; i; u, 1; a, 1; a, 0, 1; u, v, v; a, m, u; a, m, b
u, i, v; a, i[None], u, 1; a, i[None]; [a, b]; a, (2, 8); a, (4, 4); a, 'f4'; i, [u, v, u, v]
m[0], a; [m], [a]; 'ij,jk', a, b; u, 1, v; [i, i], (4, 4); i, (4, 4); a, 0; a, 0, u; u[0]; 3; 3, 1
u[0], u[1], 3; 3, 0.5; 1, 2, 3; u[0], u[1]; a, b, 1; a.reshape(4, 2, 2); a.reshape(4, 2, 2), u
(a, i), b; u[:3], v[:3]; i[0]; z; z, u; (a, a); a, a.device; v, v; (2, 3)"""
GUESSES = [each.strip() for each in re.split("[;\n]", GUESSES)]


def arguments():
    a = floats(4, 4) / 4
    scope = {"a": a @ a.T + np.eye(4, dtype="f4"), "b": floats(4, 4, seed=1), "m": a > 0}
    scope |= {"u": floats(4), "v": floats(4, seed=1), "i": np.array([2, 0, 1, 3]), "z": a + 1j}
    scope["u"][2] = np.nan
    return {name: dpnp.asarray(values) for name, values in scope.items()}


def function_of(name):
    key = ENTRY_POINTS[name].key
    if not isinstance(key, tuple):
        return key
    member = vars(key[0])[key[1].removesuffix("=")]
    return getattr(member, "fset" if name.endswith("=") else "fget", member)


def options_that_allow_writing(function):
    names = inspect.signature(function).parameters
    options = {name: True for name in names if name.startswith("overwrite_")}
    return options | {"copy": False} if "copy" in names else options


def test_the_table_has_every_entry_point_once():
    assert EFFECTS.keys() == ENTRY_POINTS.keys()
    for one, other in itertools.combinations(ENTRY_POINTS.values(), 2):
        assert one.key != other.key or EFFECTS[one.name] is EFFECTS[other.name]
    for name, parameter in effects.WRITTEN.items():
        assert parameter in inspect.signature(function_of(name)).parameters


def _takes_arrays(name):
    is_method = name.startswith(("ufunc", "RandomState", "flatiter", "mgrid", "ogrid"))
    return not is_method and (not name.startswith("random.") or name in effects.WRITTEN)


@pytest.mark.slow
@pytest.mark.skipif(not QUEUE.sycl_device.is_cpu, reason="dpnp's oneMKL refuses the double")
@pytest.mark.parametrize(
    "name", [name for name in EFFECTS if EFFECTS[name] is not Effect.PASSES and _takes_arrays(name)]
)
def test_a_function_writes_only_what_the_table_says(name):
    function = function_of(name)
    outputs = effects.outputs_of(name, inspect.unwrap(function))
    for guess, options in itertools.product(GUESSES, [options_that_allow_writing(function), {}]):
        scope = arguments()
        before, args = {k: x.asnumpy() for k, x in scope.items()}, eval(f"[{guess}]", scope.copy())
        result = attempt(functools.partial(function, *args, **options))
        if not (isinstance(result, str) and re.match(r"\w+(Error|Exception): ", result)):
            break
    else:
        pytest.fail("it takes none of the guesses")
    declared = outputs(args, options)
    for key, array in scope.items():
        if not any(array is each for each in declared):
            np.testing.assert_array_equal(array.asnumpy(), before[key], f"{name}({guess})")


def _passing(name):
    is_plain = EFFECTS[name] is Effect.PASSES and name not in effects.HANDS_OUT_DATA
    return is_plain and _takes_arrays(name) and name != "ndarray.tofile"


@pytest.mark.slow
@pytest.mark.skipif(not QUEUE.sycl_device.is_cpu, reason="dpnp's oneMKL refuses the double")
def test_a_function_that_passes_its_arrays_on_never_takes_their_data():
    takers, use = set(), guard.undeclared_use

    def noting_use(array):
        takers.update([name] * (thread.in_call is None))
        return use(array)

    for name in filter(_passing, EFFECTS):
        for guess in GUESSES[:12]:
            args = eval(f"[{guess}]", arguments())
            with (
                mock.patch.dict(observers, {0: None}),
                mock.patch.object(guard, "undeclared_use", noting_use),
            ):
                attempt(functools.partial(function_of(name), *args))
    assert takers == set()


@pytest.mark.always
def test_a_call_that_only_reads_launches_nothing_that_only_reads():
    def program(x):
        doubled = x * 2
        return doubled + dpnp.ldexp(x, 2)

    same_as_plain(program, floats(9), launches=1, strict=False)


@pytest.mark.always
def test_a_function_that_the_table_lacks_may_write_anything():
    x = dpnp.asarray(floats(9))
    raw = x.get_array()
    unknown = hooks._hook("unknown", None, lambda: raw.__setitem__(..., 0))

    with noting("submit") as kernels:
        doubled = sp.fuse(lambda: (x * 2, unknown())[0])()
    assert len(kernels) == 1
    np.testing.assert_array_equal(doubled.asnumpy(), floats(9) * 2)
