"""A replay keeps the bits of its recording, within another call too, and once it is tightened."""

import random
from unittest import mock

import dpnp
import numpy as np
import pytest
from support.effort import EFFORT, SEED
from support.fusing import floats, interpreting, noting
from support.outcomes import HAS_FP64, form_of, sharing
from support.random_loops import Loop
from support.random_programs import Program, as_if_large
from support.replays import counting, tightening_everything

import syclprims as sp
from syclprims._runtime.sycl.backend import open_queue
from syclprims._tracing import fragments

FIRST = 1000 * SEED
LIMITS = (16384, 0, 16, 300)


def seen_of(arrays):
    """NaNs may differ in their signs, as the compiler may swap an addition's operands."""
    values = [each.asnumpy() for each in arrays]
    values = [np.where(x == x, x, np.nan) if x.dtype.kind in "fc" else x for x in values]
    return form_of(arrays), sharing(arrays), [each.tobytes() for each in values]


def check(function, arguments, source, is_nested=False):
    """Gives how many of its calls were replayed."""
    fused = inner = sp.fuse(function)
    if is_nested:
        fused = sp.fuse(lambda *arrays: print(end="") or inner(*arrays))
    with (
        tightening_everything(),
        mock.patch.object(fragments, "_LEAST_ROWS", 1),
        counting() as count,
    ):
        first, *later = [seen_of(fused(*arguments())) for _ in range(5)]
    assert later == [first] * 4, source
    return count.call_count


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("seed", range(FIRST + 200, FIRST + 200 + 4 * EFFORT))
def test_a_random_program(seed, is_nested):
    program = Program(seed, lines=6)
    with interpreting(LIMITS[seed % 4]):
        check(program.with_arguments_returned(), program.arguments, program.source, is_nested)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FIRST + 300, FIRST + 300 + 8 * EFFORT))
def test_a_long_one_cut_into_batches(seed):
    program = Program(seed, lines=16)
    with as_if_large(LIMITS[seed % 4]):
        check(program.with_arguments_returned(), program.arguments, program.source)


@pytest.mark.replays
@pytest.mark.parametrize("seed", range(FIRST + 200, FIRST + 200 + 3 * EFFORT))
def test_a_random_loop(seed):
    loop = Loop(seed, side=12)

    def function(*arrays):
        loop.whole(dpnp, *arrays)
        return arrays

    assert check(function, lambda: [*map(dpnp.asarray, loop.inputs)], loop.source) >= 2


_FORMS = """({}+{}) ({}-{}) ({}*{}) ({}/{}) ({}*0.3) (1.7/{}) (-{}) ({}**2) (abs({})**-1.5)
{}.copy() dpnp.sqrt(abs({})) dpnp.where({}>0.1,{},{}) dpnp.maximum({},{}) dpnp.sin({})
({}+{}.sum(0)) ({}*{}.mean()) ({}*({}>0)) ({}+({}*1j).imag) ({}+dpnp.arange(m-2,dtype=a.dtype))
({}*{})[::-1]"""
_VIEWS = (
    "a[1:-1,1:-1] a[2:,:-2] b[:-2,2:] b[1:-1,1:-1] b[:1:-1,2:] c.T[2:,2:] a[k,2:] c[k,2:,None] t"
)


def random_arithmetic(seed):
    """Its values aren't whole, so any other order or rounding shows."""
    pick = random.Random(seed)

    def expression(depth):
        if not depth:
            return (
                f"({pick.choice(_VIEWS.split())}+z)" if pick.random() < 0.2 else pick.choice(full)
            )
        form = pick.choice(_FORMS.split())
        return form.format(*[expression(pick.randrange(depth)) for _ in range(form.count("{}"))])

    full = [*_VIEWS.split()[:6], "t"]
    lines = [
        f"{pick.choice(full)} {pick.choice(['=', '=', '+='])} {expression(4)}" for _ in range(4)
    ]
    body = "".join(f"        {line}\n" for line in lines)
    head = "def f(a, b, c, z):\n    m = a.shape[1]\n    t = z + 1\n    for k in range(3):\n"
    source = f"{head}{body}    return a, b, c, t"
    exec(source, scope := {"dpnp": dpnp})
    n, m = pick.choice([3, 5, 21]), pick.choice([3, 10, 41, 77])
    dtype = pick.choice(["f4", "f8" if HAS_FP64 else "f4"])
    shapes = (n, m), (n, m), (m, n), (n - 2, m - 2)
    values = [floats(*shape, dtype=dtype, seed=k) for k, shape in enumerate(shapes)]
    return scope["f"], lambda: [*map(dpnp.asarray, values)], source


@pytest.mark.replays
@pytest.mark.parametrize("seed", range(FIRST, FIRST + 6 * EFFORT))
def test_random_arithmetic(seed):
    assert check(*random_arithmetic(seed)) >= 2


@pytest.mark.replays
@pytest.mark.skipif(open_queue().caps.is_gpu, reason="only a CPU's tables are tightened")
def test_a_long_loop_of_small_steps_comes_to_run_as_chains():
    @sp.fuse
    def relax(a, b):
        for _ in range(300):
            b[1:-1] = 0.25 * (a[:-2] + 2 * a[1:-1] + a[2:])
            a, b = b, a

    results, built = [], []
    for _ in range(5):
        with noting("build") as programs:
            relax(a := dpnp.asarray(floats(3000)), dpnp.zeros(3000, dtype="f4"))
        results.append(a.tolist())
        built.append(["chain_" in program.source for program in programs])
    assert built[1:] == [[], [], [True], []]
    assert results == results[:1] * 5


@sp.fuse
def smooth(u, rate):
    for _ in range(3):
        u[1:-1] += rate * (u[2:] - 2 * u[1:-1] + u[:-2])
    return u[::2] * 2, (u * u).sum()


@pytest.mark.always
@pytest.mark.replays
@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("rate", [lambda _: 0.25, lambda k: 1 / (k + 4)])
def test_a_step_in_a_loop_that_prints_is_replayed_into_its_batch(rate):
    def run(u, step):
        history = []
        for k in range(150):
            print(end="")
            u = u[::-1] + 0 if k % 50 == 7 else u
            history.append(step(u, rate(k))[k % 2].sum())
        return dpnp.stack(history).asnumpy()

    plain = run(dpnp.asarray(floats(40)), smooth.__wrapped__)
    with counting() as replays, noting("allocate_table") as tables:
        fused = sp.fuse(run)(dpnp.asarray(floats(40)), smooth)
    np.testing.assert_allclose(fused, plain, 1e-4, 1e-4)
    assert replays.call_count >= 140
    assert len(tables) < 10


@pytest.mark.replays
def test_a_step_does_not_depend_on_how_its_masks_were_made():
    @sp.fuse
    def move(x, y, first, second):
        y[first] = x[second]

    @sp.fuse
    def run(x, y, sign):
        print(end="")
        move(x, y, x > 0, x > 0 if sign > 0 else x < 0)

    x, y = dpnp.asarray(np.array([-1, 1], "f4")), dpnp.zeros(2, dtype="f4")
    with mock.patch.object(fragments, "_LEAST_ROWS", 1):
        for sign in (1, 1, 1, -1):
            run(x, y, sign)
            assert y.tolist() == [0, sign]
