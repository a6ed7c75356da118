"""What is replayed, what goes on being recorded, and what `explain` says of each."""

import abc
import collections
import dataclasses
import itertools
import math
import pickle
import time
import warnings
from unittest import mock

import dpnp
import numpy as np
import pytest
from support.fusing import floats
from support.outcomes import assert_close, form_of, sharing
from support.replays import replays_among

import syclprims as sp
from syclprims._dpnp.replay import history, scans
from syclprims._dpnp.replay.memo import KeyedCall
from syclprims._runtime.sycl.backend import open_queue

pytestmark = pytest.mark.replays
needs_blas = pytest.mark.skipif("test double" in open_queue().facts.name, reason="it has no BLAS")
THIRD_ON = [False, False, True, True]


class Layer(abc.ABC):
    def __call__(self, x):
        return self.forward(x)

    @abc.abstractmethod
    def forward(self, x): ...


class Dense(Layer):
    def __init__(self, inputs, outputs):
        print(end="")
        self.weights, self._bias = map(dpnp.asarray, (floats(inputs, outputs), floats(outputs)))
        self.history = np.zeros(3)

    def forward(self, x):
        if x.ndim != 2:
            raise ValueError(f"{type(self).__name__} takes a matrix, not {x!r}")
        return x @ self.weights + self._bias


class Rectified(Dense):
    def forward(self, x):
        return dpnp.maximum(super().forward(x), 0)


class Model(Layer):
    def __init__(self):
        self.layers = [Rectified(150, 200), Dense(200, 10)]

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return sp.softmax(x / math.sqrt(len(x)))


@dataclasses.dataclass
class Solver:
    u: dpnp.ndarray
    options: dict

    @property
    def courant(self):
        return self.options["dt"] / self.options["dx"] ** 2

    @sp.fuse
    def step(self, decay=0.5):
        self.u[1:-1] += self.courant * (self.u[2:] - 2 * self.u[1:-1] + self.u[:-2])
        self.u *= decay


@needs_blas
def test_a_model_is_replayed():
    model, x = Model(), dpnp.asarray(floats(120, 150))
    for fused in (sp.fuse(model), sp.fuse(model.forward)):
        assert replays_among(4, lambda fused=fused: fused(x)) == THIRD_ON
        first = fused(x)
        model.layers[0].weights = model.layers[0].weights * 0.01
        assert_close(fused(x), model(x), "", ulps=500)
        assert not (first == fused(x)).all()


@pytest.mark.always
@pytest.mark.usefixtures("either_path")
def test_a_solver_is_replayed():
    ours, plain = (Solver(dpnp.asarray(floats(50)), {"dt": 0.1, "dx": 1.0}) for _ in range(2))
    assert replays_among(4, ours.step) == THIRD_ON
    for _ in range(4):
        Solver.step.__wrapped__(plain)
    np.testing.assert_array_equal(ours.u.asnumpy(), plain.u.asnumpy())
    decays = itertools.count(0.5, 0.125)
    assert replays_among(5, lambda: ours.step(next(decays)))[-1]
    assert "skip its Python" in str(why := sp.explain(ours.step))
    assert (why.replayed, why.why_not_replayed) == (True, None)


Pair = collections.namedtuple("Pair", "first second")
FLIP = sp.Kernel("""kernel void flip(global float *x, local float *tile) {
    size_t i = get_local_id(0);
    tile[i] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[i] = tile[7 - i];
}""")


@dataclasses.dataclass
class Box:
    content: object


class Short(Pair):
    def __iter__(self):
        return iter(self[:1])


def flipped(x):
    FLIP(y := x * 2, sp.Local(32), gws=8, lws=8)
    return y


def bumped(x):
    total = dpnp.asarray([1, 2])
    total += 1
    return total * 2


def local_containers(x):
    seen, parts = {}, []
    for k, (a, b) in enumerate(itertools.product(range(2), (1, 2))):
        parts.append(x * a + b)
        seen[k] = parts[-1]
    return sum(each for each in seen.values()), sorted(seen)


PURE = {
    "its argument": lambda x: x,
    "views": lambda x: (x[1::2], x[::-1], x[:0], dpnp.broadcast_to(x, (2, 8))),
    "views of a result": lambda x: ((y := x + 1)[2:], y, y, y.reshape(2, 4).T),
    "containers": lambda x: {"a": [x * 2, None], 1: (1.5, "b", slice(2), dpnp.float32)},
    "instances": lambda x: Pair(Box(x * 2), 3),
    "a tuple that hides a field": lambda x: Short(x + 1, 2),
    "local containers": local_containers,
    "no array": lambda x: math.pi * np.sqrt(2.0) * len(x),
    "new arrays": lambda x: (dpnp.zeros(3, dtype="f4"), dpnp.ndarray((0, 2), "f4")),
    "beside its argument": lambda x: dpnp.ones(3, dtype=x.dtype, device=x.device),
    "a complex part": lambda x: (x * 1j).imag + 1,
    "a sort and a mask": lambda x: dpnp.sort(x)[:2] + x[x > 0].sum(),
    "a kernel": flipped,
    "lists of numbers": lambda x: (
        x.take([0, 2]) * dpnp.array([0.5, 2], dtype="f4") + sp.gather(x, [1])
    ),
    "a list that it writes to": bumped,
    "a median": lambda x: dpnp.median(x),
    "a name that is put off": lambda x: ((d := x[:, None] - dpnp.ones(9000, dtype="f4")), d.sum()),
}


def seen_of(value):
    if isinstance(value, dpnp.ndarray):
        return form_of(value), value.flags.writable, value.tolist()
    if isinstance(value, dict | Box):
        return type(value), seen_of([*(value if type(value) is dict else vars(value)).items()])
    return (
        (type(value), len(value), [*map(seen_of, value)])
        if isinstance(value, list | tuple)
        else value
    )


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("name", PURE)
def test_a_replay_gives_what_the_recording_gave(name):
    fused, x, results = sp.fuse(PURE[name]), dpnp.asarray(floats(16))[8:], []
    assert replays_among(4, lambda: results.append(fused(x))) == THIRD_ON
    assert seen_of(results[3]) == seen_of(results[0])


def test_results_are_fresh_and_share_what_they_shared():
    fused, x = sp.fuse(lambda x: [x, x[1:], y := x + 1, y[1:], y]), dpnp.zeros(4, dtype="f4")
    *_, third, fourth = [fused(x) for _ in range(4)]
    assert sharing([x, *third, *fourth]) == [0, 0, 0, 3, 3, 3, 0, 0, 8, 8, 8]
    assert (fourth[0] is x, fourth[2] is fourth[4], third is fourth) == (True, True, False)


COUNT, LOG, STATE, HOST = 0, [], Box(0), np.ones(8, "f4")
RNG, TICKS, QUEUED = sp.default_rng(0), itertools.count(), collections.deque([1])


def counts(x):
    global COUNT
    COUNT += 1  # here
    return x


def stores(x):
    STATE.content = x  # here


def adds_to_an_attribute(x, box=Box(0)):  # noqa: B008
    box.content += 1  # here


def appends(x):
    LOG.append(1)  # here


def imports(x):
    import sys  # noqa: F401 # here


def catches(x):
    try:  # noqa: SIM105
        x += 1
    except ValueError:  # here
        pass


def prints(x):
    x += 1
    if x is None:
        print(x)  # here


def calls_a_helper_that_times(x):
    return x * _now()


def _now():
    return time.time()  # here


def branches(x):
    return x if x[0] > 0 else -x  # here


def reads(x):
    return x.asnumpy()  # here


def selects(x):
    return x[x > 0] * len(x[x > 0])  # here


def solves(x):
    return dpnp.ldexp(x, 2)  # here


def draws_from_dpnp(x):
    return dpnp.random.rand(3)  # here


def draws(x):
    return RNG.random(3)  # here


def ticks(x):
    return x * next(TICKS)  # here


def has_a_deque(x):
    return x * QUEUED[0]  # here


def has_a_host_array(x):
    return x * HOST[0]  # here


def waits(x):
    x.sycl_queue.wait()  # here


def synchronizes(x):
    dpnp.synchronize_array_data(x)  # here


def peeks(x):
    return Box.__init__.__globals__["COUNT"]  # here


def reflects(x):
    return getattr(STATE, "content")  # noqa: B009 # here


def changes_a_flag(x):
    x.flags["W"] = True  # here


def takes_raw_memory(x):
    return x.data  # here


def returns_an_upload(x):  # here
    return dpnp.array([1, 2])


def returns_a_function(x):  # here
    return lambda: x


def returns_a_cycle(x):  # here
    (items := []).append(items)
    return items


IMPURE = {
    counts: "`COUNT`",
    stores: "`content`",
    adds_to_an_attribute: "changes `content`",
    appends: "changes `LOG`",
    imports: "imports",
    catches: "`try`",
    prints: "`print`",
    calls_a_helper_that_times: "`time.time`",
    branches: "reads a value",
    reads: "`asnumpy`",
    selects: "selection",
    solves: "`ldexp`",
    draws_from_dpnp: "`rand`",
    draws: "Generator",
    ticks: "`TICKS`",
    has_a_deque: "`QUEUED`",
    has_a_host_array: "ndarray",
    waits: "`.wait`",
    synchronizes: "waits",
    peeks: "`.__globals__`",
    reflects: "`getattr`",
    changes_a_flag: "memory",
    takes_raw_memory: "memory",
    returns_an_upload: "copied from the host",
    returns_a_function: "returns a function",
    returns_a_cycle: "holds itself",
}


@pytest.mark.parametrize("function", IMPURE, ids=lambda function: function.__name__)
def test_what_is_in_doubt_is_recorded_and_explained(function):
    fused, x = sp.fuse(function), dpnp.ones(8, dtype="f4")
    assert not any(replays_among(4, lambda: fused(x)))
    why = sp.explain(fused, x)
    assert not why.replayed
    assert IMPURE[function] in why.why_not_replayed.reason
    assert why.why_not_replayed in str(why)
    with open(why.why_not_replayed.file) as source:
        line = source.readlines()[why.why_not_replayed.line - 1]
    # The start of a handler has no line of its own on every Python.
    assert line.endswith("# here\n") or function is catches
    assert pickle.loads(pickle.dumps(why.why_not_replayed)).line == why.why_not_replayed.line


def test_a_list_that_is_reached_is_changed_by_every_call():
    def rotate(state):
        state[0], state[1] = state[1], state[0] + 1

    fused, state = sp.fuse(rotate), [dpnp.zeros(3), dpnp.zeros(3)]
    for _ in range(8):
        fused(state)
    assert [float(each[0]) for each in state] == [4, 4]


@pytest.mark.parametrize("function", [lambda x: x * 1e300, lambda x: x * (np.float32(1e30) ** 2)])
def test_every_call_gives_its_warning(function):
    fused, x = sp.fuse(function), dpnp.ones(4, dtype="f4")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert replays_among(4, lambda: fused(x)) == THIRD_ON
        with np.errstate(over="raise"), pytest.raises(FloatingPointError):
            fused(x)
    with pytest.warns(RuntimeWarning, match="overflow") as shown:
        assert not any(replays_among(4, lambda: fused(x)))
    assert len(shown) == 4


@needs_blas
def test_a_strict_function_does_not_take_a_lenient_replay():
    def square(x):
        return x @ x

    x = dpnp.ones((200, 200), dtype="f4")
    assert replays_among(4, lambda: sp.fuse(square)(x)) == THIRD_ON
    with pytest.raises(sp.FusionError):
        sp.fuse(square, strict=True)(x)


@pytest.mark.always
@pytest.mark.parametrize(
    ("name", "known", "reason"),
    [("HARMLESS", scans.HARMLESS - {"BINARY_OP"}, "BINARY_OP"), ("KNOWN_PYTHONS", (), "Python")],
)
def test_what_is_not_known_is_recorded(name, known, reason):
    fused, x = sp.fuse(eval("lambda x: x + 1")), dpnp.ones(4, dtype="f4")
    with mock.patch.object(scans, name, known):
        assert not any(replays_among(4, lambda: fused(x)))
        assert reason in sp.explain(fused, x).why_not_replayed


@pytest.mark.parametrize("function", [prints, appends, branches, lambda x, k: x + k])
def test_a_function_that_is_never_replayed_is_seldom_looked_up(function):
    fused, x, count = sp.fuse(function), dpnp.ones(4, dtype="f4"), 4 * history._CALLS_IN_A_PAUSE
    original = KeyedCall.__init__
    with mock.patch.object(KeyedCall, "__init__", autospec=True, side_effect=original) as lookups:
        for k in range(100 + count):
            if k == 100:
                lookups.reset_mock()
            fused(*(x, k)[: function.__code__.co_argcount])
    assert 0 < lookups.call_count <= count / 100


def test_a_function_is_replayed_again_after_a_pause():
    fused, x = sp.fuse(lambda x, k: x + k), dpnp.ones(4, dtype="f4")
    for k in range(200):
        fused(x, k)
    assert replays_among(2 * history._CALLS_IN_A_PAUSE, lambda: fused(x, -1))[-1]


def test_a_class_that_cannot_be_hashed_is_recorded():
    odd = type("Odd", (type,), {"__eq__": lambda *_: False})("Class", (), {"scale": 2})()
    fused = sp.fuse(lambda x, odd: x * odd.scale)
    assert [int(fused(dpnp.ones(1, dtype="i4"), odd)[0]) for _ in range(3)] == [2] * 3


def test_a_fused_object_does_not_hide_a_history_of_its_own():
    model = Model()
    model._history = losses = [0.5]
    assert sp.fuse(model)._history is losses
