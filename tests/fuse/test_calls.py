"""A fused function is ordinary Python: its names, its errors, its threads, and `explain`."""

import copy
import functools
import inspect
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import dpnp
import numpy as np
import pytest
from dpnp import exp, where
from dpnp import sum as total
from support.fusing import explained, floats, same_as_plain

import syclprims as sp
from syclprims._runtime.sycl import private

SCALE = 2.0


def ones(count=4):
    return dpnp.ones(count, dtype="f4")


def test_imported_names_helpers_and_containers():
    state = SimpleNamespace(weights={"w": [ones(9)]})

    def helper(x):
        return where(x > 0, exp(x), state.weights["w"][0])

    same_as_plain(lambda x: total(helper(x)), floats(9), launches=1)


def test_a_global_is_read_on_each_call(monkeypatch):
    scaled = sp.fuse(lambda x: x * SCALE)
    assert float(scaled(ones())[0]) == 2
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert float(scaled(ones())[0]) == 5


def test_a_branch_on_data():
    @sp.fuse(strict=True)
    def halved(x):
        while x.max() > 1:
            x = x / 2
        return x

    assert [float(halved(ones() * k)[0]) for k in (1, 6, 16)] == [1, 0.75, 1]


def test_it_raises_each_time_and_keeps_the_writes_before():
    kept = []

    @sp.fuse
    def failing(x):
        x += 1
        kept.append(x * 2)
        raise KeyError("late")

    x = ones()
    for _ in range(2):
        with pytest.raises(KeyError, match="late"):
            failing(x)
    assert [float(each[0]) for each in (x, *kept)] == [3, 4, 6]


@pytest.mark.parametrize(
    "program",
    [
        lambda x: x * 2 + x[:3],
        lambda x: (x * 2)[7],
        lambda x: (x * 2).reshape(3),
        lambda x: (x * 2).sum(axis=1),
        lambda x: (x * 2)[:0].max(),
        lambda x: (x * 2) & 1,
        lambda x: x.astype("i1") + 300,
        lambda x: x.astype("i4").__iadd__(x),
        lambda x: dpnp.add(x, x, out=x[:2]),
        lambda x: x * 2 + np.ones(4),
        lambda x: bool(x * 2),
        lambda x: len((x * 2).sum()),
        lambda x: dpnp.zeros(-1),
        lambda x: dpnp.concatenate([x * 2, x[None]]),
        lambda x: sp.gather(x * 2, dpnp.arange(9)),
        lambda x: sp.tile(x * 2, -1),
    ],
)
@pytest.mark.parametrize("strict", [False, True])
def test_an_error_is_the_plain_one(program, strict):
    with pytest.raises((TypeError, ValueError, IndexError, OverflowError)) as plain:
        program(ones())
    with pytest.raises((plain.type, *[sp.FusionError] * strict)) as fused:
        sp.fuse(program, strict=strict)(ones())
    assert fused.type is sp.FusionError or str(fused.value) == str(plain.value)


def test_a_read_only_array_and_its_views_stay_so():
    x = ones()
    x.flags.writable = False
    assert not sp.fuse(lambda x: dpnp.flip(x))(x).flags.writable
    with pytest.raises(ValueError, match="read-only"):
        sp.fuse(lambda x: x[1:].__imul__(2))(x)


def test_results_are_real_arrays_with_dpnps_layouts_and_views():
    def program(x):
        y = x.T * 2
        assert (type(y), y.shape, y.dtype, y.device) == (dpnp.ndarray, (3, 2), x.dtype, x.device)
        return y, y[1:], x[::-1, ::-1] * x[::-1, ::-1], x, dpnp.asarray(x)

    x = dpnp.asarray(floats(2, 3))
    got, wanted = sp.fuse(program, strict=True)(x), program(x)
    assert [each.strides for each in got] == [each.strides for each in wanted]
    assert got[3] is got[4] is x
    assert got[0].__array_namespace__() is dpnp
    got[0][...] = 7
    assert (got[1] == 7).all()


def test_two_dtypes_over_one_allocation():
    def program(z):
        doubled = z * 2
        z.real[...] = 5
        z += z.imag
        return doubled + z

    same_as_plain(program, floats(8) + 1j * floats(8, seed=1), strict=False)


def test_raw_data_that_was_handed_out_sees_later_writes():
    def program(x):
        raw = x.get_array()
        x += 1
        first = dpnp.asnumpy(raw)[0]
        doubled = x * 2
        raw[...] = 0
        return doubled + float(first)

    same_as_plain(program, floats(8), strict=False)


def test_a_usm_ndarray_argument_that_is_also_a_dpnp_one():
    @sp.fuse
    def program(x, raw):
        x += 1
        return dpnp.tensor.sum(raw)

    x = ones()
    assert float(program(x, x.get_array())) == 8


def test_a_kernel_of_ones_own_sees_and_makes_writes():
    increment = sp.Kernel("kernel void f(global float *x) { x[get_global_id(0)] += 1; }")

    def program(x):
        x *= 2
        before = x * 3
        increment(x, gws=x.size)
        return before + x

    same_as_plain(program, floats(8))


def test_arrays_on_two_queues():
    x = ones()
    y = dpnp.ones(4, dtype="f4", sycl_queue=type(x.sycl_queue)(x.sycl_context, x.sycl_device))
    first, second = sp.fuse(lambda: (x * 2, y * 3), strict=True)()
    assert (first.sycl_queue, second.sycl_queue) == (x.sycl_queue, y.sycl_queue)
    assert (float(first[0]), float(second[0])) == (2, 3)
    with pytest.raises(dpnp.exceptions.ExecutionPlacementError):
        sp.fuse(lambda: x + y)()


def test_another_thread_runs_plain_dpnp_and_sees_what_is_pending():
    x = ones()

    def look(y):
        assert type(private.data_of(x * 5)).__name__ == "usm_ndarray"
        return float(x[0]), float(y[0])

    @sp.fuse
    def program():
        x[...] = 3
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(look, x * 2).result()

    assert program() == (3, 6)


def test_threads_fuse_at_once():
    shared, start = ones(), threading.Barrier(3)
    step = sp.fuse(lambda x, k: x.__iadd__(shared * k))

    def work(k):
        x = ones()
        start.wait()
        for _ in range(50):
            step(x, float(k))
        return float(x[0])

    step(ones(), 0.0)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(3))) == [1, 51, 101]


def test_dpnp_is_as_it_was_outside_a_call():
    sp.fuse(lambda x: x * 2)(ones())
    assert type((ones() * 2).get_array()) is dpnp.tensor.usm_ndarray
    assert dpnp.sum is total
    assert list(inspect.signature(dpnp.sum).parameters)[:2] == ["a", "axis"]
    assert "Sum of array elements" in dpnp.sum.__doc__


def test_the_private_names_that_the_hooks_rest_on():
    x = ones()
    assert private.data_of(x) is x.get_array()
    assert dpnp.ndarray.__slots__ == (private.DATA_SLOT.__name__,)
    assert tuple(map(type, (dpnp.exp, dpnp.add))) == private.UFUNC_CLASSES
    assert (dpnp.exp.name_, dpnp.true_divide.name_) == ("exp", "divide")
    assert [type(each) for each in (dpnp.frexp, dpnp.divmod)] == [*private.TWO_OUTPUT_CLASSES]
    assert isinstance(x.data, private.MEMORY_CLASS)
    assert private.choose_queue(device=x.device) == x.sycl_queue


def test_a_method_and_a_fused_function_within_another():
    class Model:
        @sp.fuse
        def forward(self, x):
            """Doubles it."""
            return x * 2

    assert Model.forward.__doc__ == "Doubles it."
    assert len(sp.explain(Model().forward, ones()).launches) == 1
    same_as_plain(lambda x: Model().forward(x) + 1, floats(5), launches=1)


class Model:
    k = 1

    def __call__(self, x):
        """Scales it."""
        self.calls = getattr(self, "calls", 0) + 1
        return x * self.k

    @sp.fuse
    @staticmethod
    def doubled(x):
        return x * 2

    @sp.fuse
    @classmethod
    def scaled(cls, x):
        return x * cls.k


@pytest.mark.always
def test_a_fused_object_shares_its_attributes():
    model = sp.fuse(original := Model())
    model.k = 3
    assert (float(model(ones())[0]), original.k, model.calls) == (3, 3, 1)
    assert len(sp.explain(model, ones()).launches) == 1
    for twin in (copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        twin.k = 5
        assert (float(twin(ones())[0]), model.k) == (5, 3)
    del model.k
    assert original.k == 1


@pytest.mark.always
@pytest.mark.parametrize("owner", [Model, Model()])
def test_fuse_above_staticmethod_and_classmethod(owner):
    assert [float(method(ones())[0]) for method in (owner.doubled, owner.scaled)] == [2, 1]
    assert len(sp.explain(owner.scaled, ones()).launches) == 1


def test_a_fused_container_and_a_decorator_above_fuse():
    class Layers(list):
        def __call__(self, x):
            return functools.reduce(lambda y, layer: layer(y), self, x)

    model = sp.fuse(Layers([abs, abs]))
    model[1] = dpnp.negative
    assert (len(model), [*model], float(model(ones())[0])) == (2, [abs, dpnp.negative], -1)
    inner = sp.fuse(lambda x, k: dpnp.ldexp(x, k), strict=True)
    outer = functools.wraps(inner)(lambda x: inner(x, 2))
    assert [call.name for call in sp.explain(outer, ones()).unfused] == ["ldexp"]


def _sorting(x):
    x += 1
    y = dpnp.sort(x * 2, kind="radixsort")
    x.sort(kind="radixsort")
    return dpnp.ldexp(y, 2)[y > 0]


def test_explain_says_what_is_left_to_dpnp_and_where():
    why = explained(_sorting, floats(9))
    first = _sorting.__code__.co_firstlineno
    assert [(call.name, call.file, call.line - first) for call in why.unfused] == [
        ("sort", __file__, 2),
        ("sort", __file__, 3),
        ("ldexp", __file__, 4),
    ]
    assert "no kernel computes ldexp" in str(why)
    assert why.kernel == why.launches[0][0]


def test_strict_raises_before_dpnp_does_the_work():
    x = dpnp.asarray(floats(9))
    with pytest.raises(sp.FusionError, match=r"sort at .*test_calls\.py:\d+: "):
        sp.fuse(strict=True)(lambda: x.sort(kind="radixsort"))()
    np.testing.assert_array_equal(x.asnumpy(), floats(9))


def test_fuse_takes_a_function():
    with pytest.raises(TypeError, match=r"write @sp\.fuse"):
        sp.fuse(True)
