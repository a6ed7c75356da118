"""Each call that the manual lists fuses and agrees with dpnp, and the list leaves none out."""

import re
from pathlib import Path

import dpnp
import numpy as np
import pytest
from support.fusing import floats, same_as_plain
from support.outcomes import attempt

import syclprims as sp
from syclprims._dpnp import calls, hooks  # noqa: F401 (it adds the handlers)
from syclprims._runtime.sycl.private import TWO_OUTPUT_CLASSES, UFUNC_CLASSES

MANUAL = (Path(__file__).parents[2] / "docs/fuse.md").read_text()

# x is a matrix, v is as long as its rows, and i has indices, some of them out of bounds.
LINES = {
    "views": """
        x.T[1:] * 2; x.mT + 1; dpnp.moveaxis(x * 2, 0, 1); dpnp.swapaxes(-x, 0, 1)
        dpnp.flip(x + 1, 1); dpnp.expand_dims(-v, (0, 2)); dpnp.squeeze((-x)[:1]); dpnp.rot90(-x)
        (x * v).reshape(3, -1) + 1; (-x).T.reshape(-1); (-x).reshape(8, 9, order="F"); x.flatten()
        dpnp.broadcast_to(-v, (2, 12)); dpnp.split(-x, 2)[1]; dpnp.array_split(-v, 5)[3]
        dpnp.atleast_3d(-v); dpnp.broadcast_arrays(-v, x)[0]; list(-x)[2]
        dpnp.transpose(-x); dpnp.matrix_transpose(-x); dpnp.ravel(-x); dpnp.diagonal(-x, 1)
    """,
    "creation": """
        dpnp.zeros((6, 1)) + x; dpnp.ones_like(x.T); dpnp.full(3, 7); dpnp.arange(5)
        dpnp.full_like(i, 2.7); dpnp.arange(1, 2, 0.15, dtype="f4"); dpnp.linspace(-1, 3, 9)
        dpnp.linspace(0, 1, 5, endpoint=False, retstep=True)[1]; dpnp.eye(3, 4, 1)
        dpnp.triu(x, k=2); dpnp.meshgrid(v, v[:3])[1]; dpnp.zeros(3, usm_type="shared") + 1
        dpnp.array([v, -v]); dpnp.ones(3, device=x.device, dtype=dpnp.result_type(-x, 1))
        dpnp.ascontiguousarray(x.T); dpnp.empty(0); dpnp.empty_like(x[:0]); dpnp.zeros_like(v)
        dpnp.indices((2, 3)); dpnp.diag(-v); dpnp.tri(3); dpnp.tril(-x)
    """,
    "gathers": """
        x[i] * 2; x[:, i]; x[i, i]; x[i[:, None], i]; dpnp.take(-x, i); x[np.array([1, 0])]
        dpnp.take(x, [9, -1], axis=1, mode="clip"); dpnp.take_along_axis(x, i[None], 1)
    """,
    "joining": """
        dpnp.tile(v, (6, 1)) * x; dpnp.repeat(-x, 2, 0); dpnp.roll(x, (1, -2), (0, 1)) + x
        dpnp.roll(x, 5); dpnp.concatenate([x, x > 0], axis=1); dpnp.stack([v, -v], axis=1)
        dpnp.vstack([x, v]); dpnp.column_stack([v, v]); dpnp.diff(x, 2); dpnp.gradient(-v)
        dpnp.pad(-x, 1); dpnp.pad(x, 2, mode="edge"); dpnp.pad(v, 3, mode="wrap")
        dpnp.concat([v, v])
    """,
    "reductions": """
        x.sum(); x.prod(0); x.max(1); x.argmin(); (x > 0).all(0); x.mean(1); i.mean()
        x.var(0, ddof=1); x.std(keepdims=True); dpnp.count_nonzero(x > 0); dpnp.ptp(x, 0)
        dpnp.linalg.norm(x); dpnp.linalg.norm(x, 1, axis=1); dpnp.nansum(x); dpnp.trapezoid(v)
        i.sum(dtype="i1"); x[x > 0].mean(); x[x > 0].sum(); dpnp.amax(x, (0, 1))
        x.min(); x.argmax(0); (x > 1).any(1); dpnp.average(x, 1, abs(v)); dpnp.trace(x)
        dpnp.logsumexp(x, axis=1); dpnp.reduce_hypot(x)
    """,
    "nans": """
        dpnp.nanprod(v); dpnp.nanmax(x, 0); dpnp.nanmin(x); dpnp.nanargmax(x); dpnp.nanargmin(x, 1)
        dpnp.nanmean(x, 1); dpnp.nanvar(x); dpnp.nanstd(x, 0); dpnp.nanmedian(x); dpnp.nancumsum(v)
    """,
    "scans": """
        x.cumsum(); x.cumprod(1); dpnp.cumulative_sum(x, axis=0); dpnp.cumulative_prod(v)
    """,
    "masks": """
        x[x > 0]; x.nonzero()[1]; dpnp.flatnonzero(x > 0); dpnp.argwhere(x > 1)
        dpnp.extract(x > 0, x); dpnp.compress(v > 0, x, 1)
    """,
    "order": """
        dpnp.sort(x); x.argsort(0); dpnp.partition(v, 3)[3]; dpnp.median(x, 1); dpnp.unique(i % 3)
        dpnp.isin(i, i[:2]); dpnp.searchsorted(dpnp.sort(v), x); dpnp.digitize(x, dpnp.sort(v))
        dpnp.interp(x[0], dpnp.sort(v), v); dpnp.bincount(abs(i)); dpnp.histogram(x, 5)[0]
    """,
    "products": """
        x @ v; x[:, 0] @ x; x @ v[:, None]; v.dot(v); dpnp.vdot(x, x); dpnp.outer(v, v)
        dpnp.cross(x[:, :3], v[:3]); dpnp.kron(v, v); dpnp.vecdot(x, v); dpnp.matvec(x, v)
        dpnp.vecmat(v, x.T); dpnp.matmul(x, x.T); dpnp.inner(x, v); dpnp.tensordot(x, x)
        dpnp.einsum("ij,kj", x, x); dpnp.cov(x, dtype="f4"); dpnp.corrcoef(x, dtype="f4")
        dpnp.inner(v, v); dpnp.convolve(v, v[:3]); dpnp.correlate(v[:4], v, "same")
    """,
    "choices": """
        dpnp.where(x > 0, x, 0); x.clip(0); x.clip(None, v); dpnp.clip(x, -1, v)
        dpnp.nan_to_num(x / (x > 0)); x.astype("i4"); dpnp.asarray(i, dtype="f4"); x.copy()
        dpnp.select([x > 1, x < 0], [x, -x]); dpnp.choose(i, [v[:5], v[5:10]]); dpnp.round(x, 1)
        dpnp.isclose(x, v, 0.5); dpnp.divmod(i, 3)[1]; dpnp.add(i, 1, dtype="f4")
        dpnp.angle(dpnp.exp(x * 1j).conj() ** 2)
    """,
    "ours": """
        sp.sum(-x, 1); sp.var(x, ddof=1); sp.argmax(-x, 0); sp.contract(-x, "l2", 1)
        sp.contract(x, "l1"); sp.tile(-v, 2); sp.broadcast(v, (2, 24)); sp.permute(-x)
        sp.gather(-x, i % 6); sp.gather(x, i, 1, mode="wrap"); sp.softmax(x * 2)
        sp.log_softmax(x, 0); sp.gather_elements(x, i[None], 1, mode="clip")
        sp.layer_norm(-x, v, v); sp.rms_norm(x, v); sp.cumsum(-v); sp.top_k(-v, 2)[1]
        sp.gather_reduce(-x, i[None] % 6); sp.sliding_windows(-v, 3); sp.default_rng(1).random(4)
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", LINES)
def test_each_call_fuses(kind):
    lines = LINES[kind].strip().replace(";", "\n").splitlines()
    source = f"lambda x, v, i: [{', '.join(lines)}]"
    program = eval(source, {"dpnp": dpnp, "np": np, "sp": sp})
    if kind == "products":  # dpnp's matrix product refuses the Level Zero double
        x, v = floats(6, 12), floats(12)
        results = sp.fuse(program, strict=True)(dpnp.asarray(x), dpnp.asarray(v), None)
        for got, want in zip(results, eval(source, {"dpnp": np})(x, v, None), strict=True):
            np.testing.assert_allclose(got.asnumpy(), want, 1e-4, 1e-4, strict=True)
    else:
        same_as_plain(program, floats(6, 12), floats(12), np.array([3, -1, 0, 40, -40]))


def assignments(x, v, i):
    y = dpnp.empty_like(x)
    y.fill(2)
    y[0], y[1, ::2], y[2] = v, 5, np.arange(12)
    dpnp.copyto(y, x, where=x > 1)
    dpnp.fill_diagonal(y, -1)
    dpnp.sum(x, axis=0, out=v)
    x[y < 0] = 0
    y[i] += 1
    dpnp.put(v, i, 7)
    dpnp.put_along_axis(x, i[None], 3, 1)
    return y


def test_assignments():
    same_as_plain(assignments, floats(6, 12), floats(12), np.array([3, -1]))


def _names_in(text):
    return set(re.findall(r"`(?:\w+\.)?(\w+)`", text))


def test_the_manuals_table_has_every_handler_and_nothing_untested():
    listed = _names_in(re.search(r"\| Kind \| Functions \|.*?\n\n", MANUAL, re.DOTALL)[0])
    called = {*re.findall(r"(\w+)\(", "".join(LINES.values())), *assignments.__code__.co_names}
    assert listed - called == set()
    keys = hooks.handlers.keys() | hooks.decompositions.keys()
    fusing = {name for name, _, key, _ in hooks.entry_points() if key in keys and "." not in name}
    assert fusing - listed == {"are_same_logical_tensors", "result_type"}  # these compute nothing


def test_the_manual_names_each_ufunc_that_does_not_fuse():
    def fuses(ufunc, dtype):
        operands = [dpnp.empty(0, dtype=dtype)] * ufunc.nin
        return attempt(sp.fuse(lambda: ufunc(*operands) is None, strict=True)) is False

    left = {
        name
        for name, each in (vars(dpnp) | vars(dpnp.scipy.special)).items()
        if isinstance(each, (*UFUNC_CLASSES, *TWO_OUTPUT_CLASSES)) and name != "fix"  # deprecated
        if not any(fuses(each, dtype) for dtype in ("f4", "i4", "c8"))
    }
    assert left == _names_in(re.search("these ufuncs: .*", MANUAL)[0])


def test_an_update_under_a_mask_is_one_kernel():
    def program(z, c):
        inside = abs(z) < 1
        z[inside] = z[inside] ** 2 + c[inside]
        c[c > 0] *= 3

    same_as_plain(program, floats(99), floats(99, seed=1), launches=1)


@pytest.mark.parametrize(
    "program",
    [
        lambda x: x[x > 0] * 2,
        lambda x: x * len(x[x > 0]),
        lambda x: x[x > 0][:3] + x[x < 0][:3],
        lambda x: x[x > 0] + x[x > 0].max(),
    ],
)
def test_any_other_use_of_a_selection_makes_it(program):
    same_as_plain(program, floats(99))


def test_a_selection_is_a_copy_and_its_mask_may_change():
    def program(x):
        mask = x > 0
        chosen = x[mask]
        x *= 2
        mask[...] = mask[::-1].copy()
        x[mask] = chosen
        return chosen

    same_as_plain(program, floats(99))
