"""Every handler against dpnp: signatures, errors, dtypes, strides, views and values."""

import ast
import copy
import inspect
import itertools
import re
from unittest import mock

import dpnp
import numpy as np
import pytest
from support.effort import SEED
from support.outcomes import (
    DTYPES,
    arrays_in,
    assert_close,
    attempt,
    draw,
    form_of,
    forms_differ,
    sharing,
)

import syclprims as sp
from syclprims._dpnp import calls, hooks  # noqa: F401 (it adds the handlers)
from syclprims._runtime.sycl.private import UFUNC_CLASSES
from syclprims._tracing.recorder import Recorder
from syclprims._tracing.refusals import Declined

pytestmark = pytest.mark.slow

# x and y have the shape (3, 4, 5), and m masks them. v is as long as their rows, and i has indices.
# Those of j are distinct, and `gaps` is x with some NaNs.
CALLS = """
    dpnp.add(x, y, out=None, order="K"); dpnp.subtract(x, v, x); dpnp.abs(x); x.__imul__(v)
    dpnp.round(x, 0, None); dpnp.where(m, x, v, order="K", out=None); dpnp.where(m, 1, x)
    dpnp.clip(x, 0, v, out=None); dpnp.clip(x, None, 1); dpnp.nan_to_num(x, True, 0.5, 7, None)
    dpnp.astype(x, "f4", order="K", casting="unsafe", copy=True); dpnp.copy(x, "K", False)
    dpnp.asarray(x, None, "K", copy=None); dpnp.array(x, "f4", copy=True, order="K", ndmin=0)
    dpnp.array([x, y]); dpnp.result_type(x, 1.5); dpnp.ravel(x, "C")
    dpnp.empty(0, dtype="f4"); dpnp.empty_like(x[:0], dtype=None, order="K")
    dpnp.zeros((2, 3), dtype=None, order="C", usm_type="device"); dpnp.ones(3, dtype="i2")
    dpnp.zeros_like(x, dtype=None, order="K", shape=None); dpnp.ones_like(x, shape=(2, 3, 2))
    dpnp.full((2, 3), 7, dtype=None, order="F"); dpnp.full(3, 7, dtype="u1"); dpnp.full_like(x, 1)
    dpnp.full(3, 1, dtype="?"); dpnp.full(3, 1, dtype="f2"); dpnp.arange(1, 9, 2, dtype=None)
    dpnp.arange(1, 2, 0.3, dtype="f4"); dpnp.arange(9, 1, -2, dtype="u4"); dpnp.eye(3, 4, 1, None)
    dpnp.linspace(-1, 2, 5, dtype=None, endpoint=True, retstep=True); dpnp.tril(x, k=1)
    dpnp.triu(v, k=0); dpnp.meshgrid(v, x[0, :, 0], copy=True, sparse=False, indexing="xy")
    x.__getitem__((1, None, ..., slice(1, None, 2))); x.__getitem__((slice(None), i, 1))
    x.__getitem__((i, i)); x.__getitem__(m); x.__getitem__((0, slice(None), i))
    x.__setitem__((1, slice(2)), v); x.__setitem__(..., 1); x.__setitem__(m, 1); x.fill(1)
    dpnp.take(x, i, axis=1, out=None, mode="wrap")
    dpnp.take_along_axis(x, i[None, None], 2, "clip")
    dpnp.copyto(x, v, "same_kind", m); dpnp.copyto(x, 1, "unsafe")
    dpnp.fill_diagonal(x[0], 1, False)
    dpnp.tile(x, (2, 1)); dpnp.tile(x, 1); dpnp.repeat(x, 2, 1); dpnp.roll(x, 2, 1); dpnp.roll(x, 7)
    dpnp.concatenate([x, y], axis=1, out=None, dtype=None, casting="same_kind"); dpnp.diff(x, 1, 1)
    dpnp.stack([x, y], axis=1, out=None, dtype=None, casting="same_kind"); dpnp.diff(x, 3)
    dpnp.sum(x, 1, None, None, False); dpnp.prod(x, 2, None, None, True); dpnp.sum(x, 0, "f4")
    dpnp.max(x, 1, None, False, None, True); dpnp.min(x, (0, 2)); dpnp.argmax(x, 1, None)
    dpnp.argmin(x, keepdims=True); dpnp.any(x, 1, None, False); dpnp.all(x, where=True)
    dpnp.mean(x, 1, None, None, False); dpnp.var(x, 1, None, None, 0, False, correction=None)
    dpnp.std(x, 2, ddof=1); dpnp.count_nonzero(x, 1, keepdims=False, out=None)
    x.transpose(1, 0, 2); dpnp.matrix_transpose(x); x.mT; x.real; x.imag; dpnp.swapaxes(x, 0, 1)
    dpnp.moveaxis(x, 0, 1); dpnp.expand_dims(x, 1); dpnp.squeeze(x[:1], 0); dpnp.flip(x, 1)
    dpnp.broadcast_to(v, (2, 5)); dpnp.broadcast_arrays(x, v); dpnp.array_split(x, 2, 1)
    dpnp.reshape(x, (12, -1), "C", copy=None); dpnp.reshape(x, (3, 2, 10), "F")
    dpnp.diagonal(x, 1, 0, 2); x.view(None); dpnp.get_result_array(x * x, y, "safe")
    dpnp.cumsum(x, 1, None, None); dpnp.cumprod(x, 2, "f4"); dpnp.cumsum(x[0])
    dpnp.cumulative_sum(x, axis=0, include_initial=True); dpnp.cumulative_prod(v, dtype=None)

    dpnp.add(x, 1, dtype="f4"); dpnp.sqrt(abs(x), dtype="f4", order="K"); dpnp.round(x, 1, None)
    dpnp.divmod(x, 3); dpnp.isclose(x, v, 0.5, 0.25, False); dpnp.isclose(1, x, equal_nan=True)
    dpnp.logsumexp(x, axis=1, keepdims=False); dpnp.reduce_hypot(x, axis=(0, 2), dtype=None)
    dpnp.choose(i, [x, v, y], None, "wrap"); dpnp.tri(3, 4, 1, float); dpnp.tri(3)
    dpnp.nanmax(gaps, 1, None, False); dpnp.nanmin(gaps); dpnp.nanargmax(gaps, 2, None)
    dpnp.nanargmin(gaps, keepdims=True); dpnp.nanmean(gaps, 1, None, None, False)
    dpnp.nanvar(gaps, 2, None, None, 1, False); dpnp.nanstd(gaps, (0, 1), keepdims=True)
    dpnp.nanmedian(gaps, 2, None, False, False); dpnp.median(x, 1, None, False, True)
    dpnp.sort(gaps, 1, None, None, descending=False, stable=None); dpnp.sort(x, None, "stable")
    dpnp.argsort(gaps, -1, descending=True); dpnp.argsort(x, 0); dpnp.partition(x, 1, 1)
    dpnp.unique(gaps, True, True, True, None, equal_nan=True); dpnp.unique(x)
    dpnp.nonzero(x); dpnp.where(m); x.__getitem__((slice(None), m[0])); dpnp.extract(m, x)
    dpnp.compress(m[0, :, 0], x, 1, None); x.__setitem__(m, x[m][::-1]); x.__setitem__(m[..., 0], v)
    x.__setitem__((0, slice(None), j), v[:3]); x.__setitem__((slice(None), j, j), 1)
    dpnp.put(v, j, 1, axis=None, mode="clip"); dpnp.put_along_axis(x, j[None, None], 1, 2, "wrap")
    dpnp.searchsorted(dpnp.sort(v), x, "right", None); dpnp.searchsorted(v, 1, sorter=v.argsort())
    dpnp.isin(x, y[0], False, False); dpnp.isin(x, v, invert=True)
    dpnp.interp(x.ravel(), dpnp.arange(-2, 3), v, 7, None, None); dpnp.bincount(abs(i), v, 12)
    dpnp.histogram(x, 7, (-1, 2), None, None); dpnp.histogram(x, [-1, 0, 3], None, True, abs(y))
"""
CALLS = [each.strip() for each in re.split("[;\n]+", CALLS.strip())]
# dpnp's own products don't run on the Level Zero double. test_coverage.py checks ours there.
PRODUCTS = ["dpnp.dot(x[0], v, None)", "dpnp.matmul(x[0], v)", "dpnp.vdot(x, y)"]
PRODUCTS += ["dpnp.inner(x, v)", "dpnp.inner(v, v)", "dpnp.inner(x[:2], y)"]
PRODUCTS += ["dpnp.vecdot(x, y, axis=1)", "dpnp.matvec(x, v)", "dpnp.vecmat(v, x.mT)"]
PRODUCTS += ["dpnp.dot(x, y.mT)", "dpnp.matmul(x, y[0].T)", "dpnp.cov(x[0], v, True, False, 1)"]
PRODUCTS += ['dpnp.convolve(x[0, :, 0], v, "same", "auto")', 'dpnp.correlate(v[:2], v, "same")']
PRODUCTS += ['dpnp.correlate(x.ravel(), v, "full")', 'dpnp.einsum("ijk,ilk->lj", x, y)']
IS_OPENCL = dpnp.empty(0).sycl_device.backend.name == "opencl"

LAYOUTS = {
    "C": lambda a: a,
    "F": lambda a: dpnp.asarray(a, order="F"),
    "permuted": lambda a: dpnp.moveaxis(dpnp.moveaxis(a, -1, 0).copy(), 0, -1),
    "reversed": lambda a: dpnp.flip(a).copy()[(slice(None, None, -1),) * a.ndim],
    "stepped": lambda a: dpnp.stack([a[::-1]] * 2, axis=-1)[::-1, ..., 0],
}
SCALARS = """True 2 -1 0 300 2**31 2**63 2**64 1.5 -0.5 1e10 1e300 1e-50 np.nan np.inf 2j np.True_
np.int8(2) np.uint8(200) np.int64(-1) np.uint64(2) np.float16(1.5) np.float32(1.5) np.float64(1.5)
np.complex64(2j) np.complex128(2j)"""
ODDITIES = """None False True 0 -1 2 1.0 1.5 () (0,) (0,0) [1] '' 'F' 'a' 'f8' '>f4' float int
object np.int8(1) np.array(1) np.array([1]) range(2) slice(1) ... v i (m.sum()>0)*1 m.any()"""
SCALARS, ODDITIES = SCALARS.split(), ODDITIES.split()
# A search of what isn't sorted, the order within a partition, and a race between equal indices.
UNSPECIFIED = r"searchsorted\((i,|v, x|.*[ =]i\)$)|partition.*None|interp\(.*\), [iv], v|put.*, i,"


def arguments(dtype, layouts=("C", "C"), usm_type="device"):
    rng = np.random.default_rng(SEED)
    kinds = {"x": dtype, "y": dtype, "m": "?", "v": dtype}
    scope = {"dpnp": dpnp, "np": np, "i": dpnp.asarray([2, -1, 0, 9, -9])}
    for (name, kind), layout in zip(kinds.items(), layouts * 2, strict=True):
        values = draw(rng, (5,) if name == "v" else (3, 4, 5), kind)
        scope[name] = LAYOUTS[layout](dpnp.asarray(values, usm_type=usm_type))
    gaps = scope["x"].asnumpy()
    gaps[0, 1:, 0] = gaps[1, 2, 1:3] = np.nan if gaps.dtype.kind in "fc" else 1
    scope["gaps"] = LAYOUTS[layouts[0]](dpnp.asarray(gaps, usm_type=usm_type))
    return scope | {"j": dpnp.asarray([2, -9, -1])}


def check(source, *setting, is_pending=False):
    """With `is_pending`, x is a view of an array that the function has just made."""

    def program(scope):
        if is_pending:
            scope["x"] = scope["x"].copy("K")
        return attempt(lambda: eval(source, scope)), [scope[name] for name in "xyv"]

    wanted = program(arguments(*setting))
    if any(min(each.shape, default=0) < 0 for each in arrays_in(wanted)):  # dpnp can make one
        return
    got, message = sp.fuse(program)(arguments(*setting)), f"{source} with {setting}"
    assert form_of(got) == form_of(wanted), message
    assert sharing(arrays_in(got)) == sharing(arrays_in(wanted)), message
    for ours, theirs in zip(arrays_in(got), arrays_in(wanted), strict=True):
        if not source.startswith("dpnp.empty"):
            is_widened = re.match("dpnp.(mean|histogram)", source) and ours.dtype == "f8"
            ulps = {"f4": 2**34, "f2": 2**44}.get(setting[0], 32) if is_widened else 32
            assert_close(ours, theirs, message, ulps)  # those two compute in the dtype of x


def with_each_argument_replaced(source, replacements):
    tree = ast.parse(source, mode="eval")
    slots = [("args", k) for k in range(len(getattr(tree.body, "args", [])))]
    slots += [("keywords", k) for k in range(len(getattr(tree.body, "keywords", [])))]
    for (field, k), text in itertools.product(slots, replacements):
        changed, value = copy.deepcopy(tree), ast.parse(text, mode="eval").body
        if field == "args":
            changed.body.args[k] = value
        else:
            changed.body.keywords[k].value = value
        yield ast.unparse(changed)


@pytest.mark.always
def test_the_calls_here_reach_every_handler():
    reached, record = set(), Recorder.record

    def noting(recorder, handler, args, kwargs):
        result = record(recorder, handler, args, kwargs)
        reached.update([handler] * (type(result) is not Declined))
        return result

    with mock.patch.object(Recorder, "record", noting):
        for source, dtype in itertools.product(CALLS + PRODUCTS, ["f4", "c8"]):
            sp.fuse(lambda *call: attempt(lambda: eval(*call)) is None)(source, arguments(dtype))
    assert {key for key, handler in hooks.handlers.items() if handler not in reached} == set()


@pytest.mark.always
def test_no_handler_takes_a_call_that_dpnps_signature_refuses():
    for name, function, key, _ in hooks.entry_points():
        if key in hooks.handlers and name != "ufunc.__call__":
            _, *ours = inspect.signature(hooks.handlers[key]).parameters.values()
            theirs = list(inspect.signature(function).parameters.values())
            named = {x.name for x in theirs if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)}
            for k, each in enumerate(ours):
                if each.kind <= each.VAR_POSITIONAL:
                    assert theirs[k].kind <= each.VAR_POSITIONAL, (name, each)
                if each.kind is each.POSITIONAL_OR_KEYWORD and k + isinstance(key, tuple) != 1:
                    assert theirs[k].name == each.name, (name, each)
                if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) and k:
                    assert each.name in named, (name, each)


@pytest.mark.parametrize(
    "option", [{"order": "C"}, {"like": None}, {"copy": True}, {"ndmin": 0}, {"dtype": None}]
)
def test_no_handler_passes_on_a_keyword_that_dpnp_refuses(option):
    x = dpnp.ones(3, dtype="f4")
    for function, first in [(dpnp.tri, 3), (dpnp.copy, x), (dpnp.asarray, x)]:
        if not option.keys() <= inspect.signature(function).parameters.keys():
            with pytest.raises(TypeError, match="unexpected keyword"):
                sp.fuse(lambda f, a: f(a, **option))(function, first)


@pytest.mark.parametrize("source", CALLS + PRODUCTS * IS_OPENCL)
def test_every_dtype(source):
    for dtype in DTYPES:
        if IS_OPENCL or dtype != "?" or "(dpnp.sort(" not in source:  # dpnp errs on the double
            check(source, dtype)


@pytest.mark.parametrize("source", CALLS + PRODUCTS * IS_OPENCL)
def test_every_layout(source):
    for turn, layouts in enumerate(itertools.product(LAYOUTS, repeat=2)):
        if re.search("view|unique", source) and {"reversed", "stepped"} & {*layouts}:
            continue  # dpnp's `view` raises, and its `unique` gives a reversed view
        if "interp" in source and layouts[1] in ("reversed", "stepped"):
            continue  # dpnp refuses strided values, unless it has to cast them
        if "where" not in source or layouts == ("C", "C"):  # dpnp's is wrong for reversed views
            check(source, "f4", layouts, is_pending=turn % 2)
        scope = arguments("f4", layouts, "shared")
        assert not forms_differ({source: lambda scope=scope: eval(source, scope)}), layouts


@pytest.mark.parametrize("source", CALLS + PRODUCTS * IS_OPENCL)
def test_odd_arguments(source):
    for changed in with_each_argument_replaced(source, ODDITIES):
        if not re.search(UNSPECIFIED, changed):
            check(changed, "f4")


@pytest.mark.parametrize(
    "source", [each for each in CALLS if re.search("full|fill|set|copyto", each)]
)
@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "u8", "f2", "c8"])
def test_every_kind_of_scalar_stored(source, dtype):
    for scalar in SCALARS:
        check(re.sub(r"(?<=[ (])[17](?=[,)])(?!, slice)", scalar, source), dtype)


@pytest.mark.parametrize("source", ["dpnp.arange(1, 9, 2)", "dpnp.linspace(1, 3, 4, retstep=True)"])
def test_every_kind_of_scalar_as_a_bound(source):
    for changed in with_each_argument_replaced(source, set(SCALARS) - {"2**31", "1e10"}):
        check(changed, "f4")


UFUNCS = {
    each.name_: each
    for module in (dpnp, dpnp.scipy.special)
    for each in vars(module).values()
    if isinstance(each, UFUNC_CLASSES)
}
UFUNCS |= {"where": lambda x, y: dpnp.where(dpnp.empty(0, dtype="?"), x, y)}
UFUNCS |= {"clip": lambda x, y: dpnp.clip(x, y, y), "clip below": dpnp.clip}


@pytest.mark.parametrize("name", UFUNCS)
def test_the_dtypes_and_errors_of_an_elementwise_function(name):
    function, arrays = UFUNCS[name], {each: dpnp.empty(0, dtype=each) for each in DTYPES}
    operands = arrays | {each: eval(each) for each in SCALARS}
    cases = {}
    for names in itertools.product(operands, repeat=getattr(function, "nin", 2)):
        values = [operands[each] for each in names]
        if arrays.keys() & names:
            cases[names] = lambda values=values: function(*values)
        if names[0] in arrays and hasattr(function, "nin"):
            cases[*names, "out"] = lambda values=values: function(*values, out=values[0])
    assert forms_differ(cases) == {}


@pytest.mark.parametrize(
    "source",
    [
        "x + y",
        "dpnp.where(m, x, y)",
        "dpnp.clip(x + np.float32(1), y, y)",
        "x.clip(0, 2), x.clip(0, 255)",
    ],
)
@pytest.mark.parametrize(
    "dtypes", [("f4", "f4"), ("i1", "f4"), ("f2", "i2"), ("u1", "i1")], ids=str
)
def test_the_strides_of_operands_that_are_cast_or_broadcast(source, dtypes):
    cases = {}
    keys = [(), (0,), (slice(1), slice(None), slice(1)), (slice(1),) * 3]
    for first, second in itertools.product(LAYOUTS, repeat=2):
        x, y = arguments(dtypes[0], (first,) * 2), arguments(dtypes[1], (second,) * 2)
        for k, key in enumerate(keys):
            scope = x | {"y": y["y"][key]}
            cases[first, second, k] = lambda scope=scope: eval(source, scope)
    assert forms_differ(cases) == {}


def _fusing(functions, operands):
    """Those that dpnp takes and that fuse, with their plain results."""
    for name, function in functions.items():
        wanted = attempt(lambda function=function: function(*operands))
        call = sp.fuse(lambda function=function: function(*operands) is None, strict=True)
        if not isinstance(wanted, str) and attempt(call) is False:
            yield name, wanted


def _check_values(count, *operands):
    functions = {name: f for name, f in UFUNCS.items() if getattr(f, "nin", 0) == count}
    wanted = dict(_fusing(functions, operands))
    got = sp.fuse(lambda: attempt(lambda: [functions[name](*operands) for name in wanted]))()
    assert len(got) == len(wanted) > 4
    for ours, (name, theirs) in zip(got, wanted.items(), strict=True):
        if name in ("floor_divide", "right_shift") or (name, ours.dtype.kind) == ("divide", "c"):
            with np.errstate(all="ignore"):  # their edge cases are NumPy's, as the manual says
                hosts = [dpnp.asnumpy(each).astype(ours.dtype) for each in operands]
                theirs = dpnp.asarray(getattr(np, name)(*hosts))
        assert_close(ours, theirs, name)


def _with_extremes(rng, dtype):
    values = draw(rng, (64,), dtype)
    if values.dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values[:3] = limits.max, limits.max - 1, limits.max // 3
    elif values.dtype.kind == "f":
        values[:5] = 0, -0.0, np.inf, -np.inf, np.nan
    return dpnp.asarray(rng.permutation(values))


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_values_of_every_function_of_one_array(dtype):
    _check_values(1, _with_extremes(np.random.default_rng(SEED), dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_values_of_every_function_of_two(dtype):
    rng = np.random.default_rng([SEED, DTYPES.index(dtype)])
    x, scalar = _with_extremes(rng, dtype), draw(rng, (), rng.choice([*DTYPES, "f8"]))[()]
    for other in (_with_extremes(rng, dtype), _with_extremes(rng, rng.choice(DTYPES)), scalar):
        _check_values(2, x, other)


@pytest.mark.parametrize("source", DTYPES)
def test_every_cast(source):
    values = draw(np.random.default_rng(SEED), (40,), source)
    if values.dtype.kind in "fc":
        with np.errstate(over="ignore"):
            values[:9] = -40.2, 300.7, -300.7, 7e4, 3e9, -3e9, 1e19, np.inf, np.nan
    x = dpnp.asarray(values)
    got = sp.fuse(lambda: [x.astype(each) for each in DTYPES], strict=True)()
    for ours, dtype in zip(got, DTYPES, strict=True):
        wanted = x.astype(dtype)
        if values.dtype.kind in "fc" and wanted.dtype.kind in "iu":
            # dpnp is wrong in the upper half of an unsigned type, and past a narrow one it varies.
            fits = (values.real >= 0) & (values.real.astype(float) < np.iinfo(dtype).max)
            with np.errstate(invalid="ignore"):
                wanted = np.where(fits, values.real.astype(dtype), wanted.asnumpy())
            wanted, start = dpnp.asarray(wanted), 9 * (wanted.itemsize < 4)
            assert_close(ours[:1], wanted[:1], dtype)
            ours, wanted = ours[start:], wanted[start:]
        assert_close(ours, wanted, dtype, ulps=0)
