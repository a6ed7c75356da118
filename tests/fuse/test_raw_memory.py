"""Every way to an array's memory sees what the plain function would have done."""

import io
import pdb
from concurrent.futures import ThreadPoolExecutor
from operator import setitem

import dpctl
import dpnp
import numpy as np
import pytest
from dpctl.utils import SequentialOrderManager
from support.fusing import floats, noting, same_as_plain

import syclprims as sp

pytestmark = pytest.mark.always


def _written_through_a_slice(x):
    y = x * 2
    y[: y.argmax()] = 7
    return y


@pytest.mark.parametrize(
    "program",
    [
        lambda x: (y := x * 2)[: y.argmax()],
        lambda x: (y := x * 2)[y.argmin() :: (y > 0).any() + 1],
        lambda x: (y := x * 2)[y.argmax()] + y.reshape((y > -9).sum(), 1)[:, 0],
        lambda x: dpnp.split(y := x * 2, [y.argmax()])[0],
        _written_through_a_slice,
    ],
)
def test_an_index_that_is_computed(program):
    same_as_plain(program, floats(41))


@pytest.mark.parametrize(
    "use", [lambda d, k: d.sum(axis=k), lambda d, k: dpnp.roll(d, 1, axis=k)[:5], dpnp.flip]
)
def test_an_axis_that_is_computed_beside_a_deferred_array(use):
    def program(a, b):
        d = a[:, None] - b
        return use(d, (a == a.max()).sum())

    same_as_plain(program, floats(300), floats(300, seed=1))


@pytest.mark.parametrize("name", ["real", "imag"])
def test_a_setter_writes(name):
    def program(z):
        y = z * 2
        setattr(z, name, 0.5)
        return y

    values = floats(9) + 1j * floats(9, seed=1)
    same_as_plain(program, values, strict=False)
    sp.explain(sp.fuse(program), z := dpnp.asarray(values))
    np.testing.assert_array_equal(z.asnumpy(), values)


def test_a_new_shape_and_new_flags():
    def program(x):
        y, z = x * 2, x + 1
        y.shape, x.shape, z.flags.writable = (2, 3), (3, 2), False
        assert z.flags["C"]
        assert not z.flags["W"]
        return y + x.T

    same_as_plain(program, floats(6))


def _protect_in_another_thread(flags):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(setattr, flags, "writable", False).result()


@pytest.mark.parametrize(
    "protect",
    [
        lambda flags: setattr(flags, "writable", False),
        lambda flags: setitem(flags, "W", False),
        _protect_in_another_thread,
    ],
)
def test_flags_from_before_the_call_stop_a_later_write(protect):
    @sp.fuse
    def program(x, flags):
        x += 1
        protect(flags)
        x += 1

    x = dpnp.zeros(6, dtype="f4")
    with pytest.raises(ValueError, match="read-only"):
        program(x, x.flags)
    np.testing.assert_array_equal(x.asnumpy(), np.ones(6))


@pytest.mark.parametrize("is_computed", [False, True])
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[1],
        lambda x: x[1, 2],
        lambda x: x[:, 1:2],
        lambda x: x[::-1],
        lambda x: x[::9],
        lambda x: x[:0, ::2],
        lambda x: dpnp.broadcast_to(x, (2, 3, 4)),
    ],
)
def test_flags_read_and_compare_as_dpnps_do(view, is_computed):
    def program(x):
        flags = view(x * 2 if is_computed else x).flags
        equals = [(flags == each, each == flags, flags != each, each != flags) for each in others]
        return repr(flags), flags.flags, flags.forc, flags["FNC"], flags == x.flags, equals

    x = dpnp.asarray(floats(3, 4))
    others = [x.flags, x.T.flags, x[0].flags, x[:, ::2].flags, x.flags.flags, None]
    assert sp.fuse(program)(x) == program(x)


def test_reading_flags_ends_no_batch():
    same_as_plain(lambda x: (y := x * 2) + y.flags["W"], floats(9000), launches=1)


def _in_another_thread(queue):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(queue.wait).result()


BOUND_EARLY = dpnp.empty(0).sycl_queue.wait
WAITS = {
    "the queue's": lambda x: x.sycl_queue.wait(),
    "one that was bound earlier": lambda x: BOUND_EARLY(),
    "the device's": lambda x: x.device.wait(),
    "the order manager's": lambda x: SequentialOrderManager[x.sycl_queue].wait(),
    "dpnp's": dpnp.synchronize_array_data,
    "a barrier's": lambda x: x.sycl_queue.submit_barrier().wait(),
    "a read of another array": lambda x: float(x[0]),
    "another thread's": lambda x: _in_another_thread(x.sycl_queue),
}


@pytest.mark.parametrize("wait", WAITS)
def test_a_host_view_after_a_wait(wait):
    y, total = dpnp.zeros((2, 5), dtype="f4", usm_type="shared")
    other, values = dpnp.ones(1, dtype="f4"), floats(3, 5)
    y.sycl_queue.wait()
    view, seen = np.frombuffer(y.data, "f4"), []

    @sp.fuse
    def program(total):
        for row in values:
            view[:5] = row
            total += y
            WAITS[wait](other)
            seen.append(view[5:10].copy())

    program(total)
    np.testing.assert_allclose(seen, values.cumsum(0), 1e-6)


@pytest.mark.parametrize("wait", ["the queue's", "a read of another array"])
def test_a_deferred_array_does_not_see_a_later_write_on_the_host(wait):
    x = dpnp.asarray(values := floats(300), usm_type="shared")
    view = np.frombuffer(x.data, "f4")

    @sp.fuse
    def program():
        table = x[:, None] * x
        WAITS[wait](x)
        view[:] = 0
        return table

    np.testing.assert_array_equal(program().asnumpy(), values[:, None] * values)


def test_dlpack_takes_any_copy_option_that_dpnp_takes():
    x = dpnp.asarray(floats(8))
    assert type(x.__dlpack__(copy=x)) is type(x.__dlpack__())


def _copied_by_dpctl(raw):
    raw.sycl_queue.wait()
    return dpnp.asarray(raw.usm_data.copy_to_host().view("f4")[: raw.size])


@pytest.mark.parametrize(
    "read",
    [
        dpnp.tensor.copy,
        dpnp.copy,
        lambda raw: dpnp.from_dlpack(raw, copy=True),
        lambda raw: raw + float(raw[0]),
        lambda raw: dpnp.array([[raw]]),
        lambda raw: sp.tile(raw, 2),
        lambda raw: sp.ElementwiseKernel("T x", "T y", "y = x")(raw),
        _copied_by_dpctl,
    ],
)
def test_a_usm_ndarray_that_was_taken_earlier(read):
    def run(decorate):
        x = dpnp.asarray(floats(8))
        held = {"raw": x.get_array()}

        def program(x):
            x += 1
            seen, doubled = read(held["raw"]), x * 2
            held["raw"][...] = 0
            return seen, doubled

        return [dpnp.asnumpy(each).tolist() for each in decorate(program)(x)]

    assert run(sp.fuse) == run(lambda plain: plain)


@pytest.mark.parametrize("use", [lambda v, k: v[k], lambda v, k: v[:k], dpnp.roll])
def test_a_usm_ndarray_as_an_index(use):
    def program(v, k):
        raw = k.get_array()
        k += 1
        return use(v * 2, raw)

    same_as_plain(program, floats(5), np.array(1))


def test_data_of_a_view_that_is_taken_before_a_write():
    def program(y):
        data = y[:].data
        y += 1
        y.sycl_queue.wait()
        return dpnp.asarray(data.copy_to_host().view("f4")[: y.size])

    same_as_plain(program, floats(8))


def test_dpctls_timer_has_the_work_between_its_barriers():
    @sp.fuse
    def program(x):
        x += 1
        with noting("submit") as kernels:
            dpctl.SyclQueue.submit_barrier(x.sycl_queue)
        return len(kernels)

    assert program(dpnp.asarray(floats(8))) == 1


@pytest.mark.parametrize("commands", ["s", "s\np [*locals().values()]"])
def test_a_debugger_changes_no_result(commands):
    def program(x):
        y = x * 2
        z = y[y > 0].sum()
        return y.sum(axis=0) + z

    fused, x = sp.fuse(program), dpnp.asarray(floats(7, 9))
    fused(x)
    typed = io.StringIO(f"{commands}\n" * 3000 + "c\n")
    debugger = pdb.Pdb(stdin=typed, stdout=io.StringIO(), nosigint=True, readrc=False)
    np.testing.assert_allclose(debugger.runcall(fused, x).asnumpy(), program(x).asnumpy(), 1e-5)
