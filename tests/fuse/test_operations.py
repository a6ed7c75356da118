"""Our operations and users' kernels under `fuse`: recorded, fused, and the same as outside."""

import random

import dpnp
import numpy as np
import pytest
from support.effort import EFFORT
from support.fused_operations import LEAKY, ONE_LAUNCH, SAXPY, TOTAL, inputs
from support.fusing import explained, floats, noting, same_as_plain
from support.random_programs import as_if_large

import syclprims as sp

SCALE = sp.CustomPrimitive(
    """kernel void scale(global const float *x, global const float *by, global float *y) {
        y[get_global_id(0)] = x[get_global_id(0)] * by[0];
    }""",
    "scale",
    [sp.Input(0), np.float32([3]), sp.Output(0)],
)
EXTERN = {
    "top_k": lambda x, ids: sp.top_k(x, 3)[1],
    "sort": lambda x, ids: sp.sort(x, 0),
    "argsort": lambda x, ids: sp.argsort(x, descending=True),
    "quantile": lambda x, ids: sp.quantile(x, 0.3, 1),
    "scatter": lambda x, ids: sp.scatter(x, ids, 1.5, reduce="sum", mode="drop"),
    "scatter_elements": lambda x, ids: sp.scatter_elements(x, ids, x[:, :3], 1, mode="clip"),
    "scatter_nd": lambda x, ids: sp.scatter_nd(x, ids[:, :2], 2, mode="wrap"),
    "segment_reduce": lambda x, ids: sp.segment_reduce(x, ids[:, 0], 9, mode="wrap"),
    "a forced kernel": lambda x, ids: sp.sum(x, 1, kernel="reduce_general"),
    "an empty sum": lambda x, ids: sp.mean(x[:0], 0),
    "ElementwiseKernel": lambda x, ids: LEAKY(x, 0.5),
    "ReductionKernel": lambda x, ids: TOTAL(x, x[0] + 1, axis=0),
    "Kernel": lambda x, ids: (SAXPY(x[::-1], y := x + 1, 2.0, gws=x.size), y)[1],
    "CustomPrimitive": lambda x, ids: SCALE(x.T),
}


@pytest.mark.parametrize("name", ONE_LAUNCH)
def test_the_steps_before_and_after_share_its_launch(name):
    same_as_plain(ONE_LAUNCH[name], *inputs(), launches=1)


@pytest.mark.parametrize("name", EXTERN)
def test_what_cannot_fuse_does_not_end_the_batch(name):
    def function(x, y, ids):
        before = y * 2  # it is recomputed afterwards, and never stored
        with noting("submit") as launched:
            result = EXTERN[name](x - 1, ids)
        seen.append(len(launched))
        return result, before + 1

    seen = []
    same_as_plain(function, *inputs())
    assert seen[0] == 0 < seen[1]


def test_every_operation_is_among_those_cases():
    names = {name for f in (*ONE_LAUNCH.values(), *EXTERN.values()) for name in f.__code__.co_names}
    operations = {name for name in sp.__all__ if hasattr(getattr(sp, name), "_describe")}
    alike = {"all", "any", "argmin", "broadcast", "gather_elements", "max", "min", "prod"}
    assert operations - names == alike | {"ElementwiseKernel", "ReductionKernel"}


@pytest.mark.slow
@pytest.mark.parametrize("columns", [768, 300_000])
@pytest.mark.parametrize(
    "function",
    [
        sp.layer_norm,
        sp.rms_norm,
        sp.log_softmax,
        lambda x: sp.var(x, 1),
        lambda x: sp.contract(x, "l2", 1),
        lambda x: dpnp.ones_like(x) * sp.std(x, 1, keepdims=True),
        lambda x: dpnp.ones_like(x) * sp.contract(x, "l2", 1, keepdims=True),
        lambda x: dpnp.zeros_like(x) + sp.contract(x, "log_sum_exp", 1, keepdims=True),
    ],
)
def test_it_is_as_accurate_as_outside(function, columns):
    """Equal values, a large mean, and squares that would overflow or underflow."""
    noise = floats(columns)
    rows = [1234.567 + 0 * noise, 1e4 + noise, 3e37 + 0 * noise, 1e30 * noise, 1e-30 * noise]
    x = dpnp.asarray(np.stack([*rows, 0 * noise, *[noise] * 10]))
    got, wanted = sp.fuse(lambda: function(x * 1))().asnumpy(), function(x).asnumpy()
    atol = 2e-6 * (function in (sp.layer_norm, sp.rms_norm))
    np.testing.assert_allclose(got, wanted, 2e-6, atol)


def test_a_bad_index_raises_at_its_own_line_and_launches_nothing_else():
    x, _, ids = map(dpnp.asarray, inputs())

    @sp.fuse
    def function(out):
        held = x * 2
        with noting("submit") as launched:
            good = sp.gather(held, ids[:0, 0]), sp.gather_reduce(held, [[0, -1]])
        for bad in (ids, ids + 1):
            with pytest.raises(IndexError, match="out of bounds"):
                sp.gather(held, bad[:, 0] + 40, out=out)
        return good[1], len(launched)

    out = dpnp.zeros_like(x)
    result, checks = function(out)
    assert (checks, bool(out.any())) == (1, False)
    np.testing.assert_allclose(result.asnumpy()[0], (2 * (x[0] + x[-1])).asnumpy(), 1e-6)


def test_a_kernel_that_does_not_build_raises_at_its_own_line():
    @sp.fuse
    def function(x):
        with pytest.raises(sp.BuildError):
            sp.ElementwiseKernel("T x", "T y", "y = nothing")(x + 1)
        return x * 2

    assert float(function(dpnp.ones(3, dtype="f4"))[0]) == 2


def test_a_kernel_may_reach_past_the_view_that_it_gets():
    def function(x, y):
        y[1:] = 5
        SAXPY(x[:1], y[:1], 2.0, gws=x.size)
        return y[3] + 1

    same_as_plain(function, floats(8, 4), floats(8, 4, seed=1))


def test_kernels_take_views_that_start_within_their_arrays():
    def function(x, y):
        SAXPY((x * 2)[1], y[2], 2.0, gws=4)
        SCALE(x[5:], out=y[4:7])
        return y + 1

    same_as_plain(function, floats(8, 4), floats(8, 4, seed=1))


@pytest.mark.parametrize("mode", ["mean", "argmax", "var", "l1", "l2", "log_sum", "log_sum_exp"])
@pytest.mark.parametrize("axis", [0, 1, ()])
def test_a_reduction_beside_its_input_and_a_sum(mode, axis):
    def function(x):
        return sp.contract(h := x + 3, mode, axis), h, sp.sum(h, axis)

    same_as_plain(function, floats(1, 20))


def test_an_iterator_is_read_once():
    with pytest.raises(np.exceptions.AxisError):
        sp.fuse(lambda x: sp.sum(x, iter([0, 5])))(dpnp.ones((2, 3), dtype="f4"))


def test_a_primitive_sees_writes_to_its_table():
    table = dpnp.ones(1, dtype="f4")
    source = SCALE._declaration._program.source
    scale = sp.CustomPrimitive(source, "scale", [sp.Input(0), table, sp.Output(0)])

    def function(x):
        table[0] = 2
        first = scale(x)
        table[0] = 7
        return first, scale(x)

    same_as_plain(function, floats(8))


MATRICES = {
    "by rows": lambda a, b: (a * 2) @ b.T.copy() + 1,
    "by columns": lambda a, b: a.T @ b.T.copy().T,
    "with its own transpose": lambda a, b: dpnp.dot(a.T, a),
    "strided": lambda a, b: a[::-2, 1:] @ b[:, 1:].T,
    "stacks": lambda a, b: a.reshape(2, 1, 6, 20) @ b.reshape(2, 6, 20).mT[::-1],
    "stacks by columns": lambda a, b: a.reshape(3, 4, 20).mT @ b.reshape(3, 20, 4).mT,
    "a stack and a matrix": lambda a, b: a.reshape(4, 3, 20) @ b.T,
    "of two dtypes": lambda a, b: a @ (b.T * 1j),
}


@pytest.mark.once  # oneMKL has no kernels for the Level Zero double
@pytest.mark.parametrize("name", [*MATRICES][:-1])
def test_a_small_matrix_product_fuses(name):
    same_as_plain(MATRICES[name], floats(12, 20), floats(12, 20, seed=1), launches=1)


@pytest.mark.slow
@pytest.mark.once
@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("name", MATRICES)
def test_a_matrix_product_keeps_its_place_in_the_batch(name):
    def function(a, b):
        with noting("submit") as launched:
            product = MATRICES[name](a - 1, b)
            b += 1
        seen.append((len(launched), product.strides))
        return product, product * 2

    seen, values = [], (floats(12, 20), floats(12, 20, seed=1))
    same_as_plain(function, *values, strict=False)
    assert seen[0] == seen[1]
    assert len(explained(function, *values).unfused) == 1
    with pytest.raises(sp.FusionError):
        same_as_plain(function, *values)


def _random_lines(pick, count):
    """Every array has the shape (n, n), so any may be an input, an out or a term."""
    names = ["a", "b"]

    def array():
        return pick(names[-3:] + names[:2]) + pick(["", "", "", ".T", "[::-1]", "[:, ::-1]"])

    def term():
        forms = ["{}", "{}", "({} * 0.5)", "({} - {})", "dpnp.tanh({})", "({} + {}[0])"]
        return pick([*forms, "dpnp.roll({}, 1, 0)", "dpnp.tril({})"]).format(array(), array())

    for k in range(count):
        axis, out = pick([0, 1]), pick(["None", "None", "None", array()])
        mode = f"mode={pick(['fill', 'wrap', 'clip'])!r}"
        reduction = pick(["sum", "mean", "std", "l2", "log_sum_exp", "max", "l1"])
        row = pick(["None", "None", f"{array()}[0]"])
        call = pick(
            [
                f"sp.{pick(['softmax', 'log_softmax'])}({term()}, {axis}, out={out})",
                f"sp.layer_norm({term()}, {row}, {term()}, axis={axis}, eps=0.1, out={out})",
                f"sp.cumsum({term()}, {axis}, out={out})",
                f"sp.contract({term()}, {reduction!r}, {axis}, out={row})",
                f"sp.contract({term()}, {reduction!r}, {axis}, keepdims=True)",
                f"sp.gather({term()}, ids[0] + 1, {axis}, {mode}, out={out})",
                f"sp.gather_elements({term()}, ids % len(ids), {axis}, out={out})",
                f"sp.gather_reduce({term()}, ids[:, :3], weights={term()}[:, :3], {mode})",
                f"sp.gather_reduce({term()}, ids[:, :3], {mode}, out={out})",
                f"sp.scatter({array()}, ids[-1], {term()}, {axis}, mode='drop', out={out})",
                f"sp.permute({term()}, out={out})",
                f"sp.top_k({term()}, 1, {axis})[0]",
                f"LEAKY({term()}, 0.5, out={out})",
                f"TOTAL({term()}, axis={axis}, out={row})",
                f"(SAXPY({term()}, {array()}, 0.5, gws=a.size), 0)[1]",
            ]
        )
        value = f"{call} * 0.25 + {array()}"
        yield f"v{k} = {value}"
        names.append(f"v{k}")
        yield pick(["", "", f"{array()}[...] = {term()}", f"{array()}[0] *= 0.5"])
    yield f"return {names[-1]}, {pick(names)}"


def check_random_program(seed):
    pick = random.Random(seed).choice
    source = "def program(a, b, ids):\n" + "".join(f"    {x}\n" for x in _random_lines(pick, 3))
    scope, n = dict(globals()), pick([1, 3, 16, 33, 70])
    exec(source, scope)
    ids = np.random.default_rng(seed).integers(-n - 1, n + 1, (n, n))
    try:
        same_as_plain(scope["program"], floats(n, n), floats(n, n, seed=1), ids, rtol=5e-4)
    except Exception as error:
        error.add_note(f"n = {n}\n{source}")
        raise


@pytest.mark.parametrize("seed", range(4))
def test_random_programs_of_operations(seed):
    check_random_program(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 100 + 15 * EFFORT))
def test_random_programs_of_operations_as_if_large(seed):
    with as_if_large(interpreted_steps=0):
        check_random_program(seed)
