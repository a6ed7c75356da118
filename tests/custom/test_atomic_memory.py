"""Atomics on host and shared memory. The CPU has them, and the Level Zero double promises none."""

import dpnp
import numpy as np
import pytest

import syclprims as sp
from syclprims._runtime.sycl.backend import DpctlQueue

HAS_THEM = dpnp.empty(0).sycl_device.has_aspect_usm_atomic_host_allocations
KINDS = ["shared", "host"]
SOURCE = """kernel void total(global const float *x, global int *sum) {
    atomic_add(sum, (int)x[get_global_id(0)]);
}"""
kernel = sp.Kernel(SOURCE)
primitive = sp.CustomPrimitive(
    SOURCE, None, [sp.Input(0), sp.Output(0)], output_layout=sp.Layout(1, "i4"), gws=100
)
hidden = sp.ElementwiseKernel(
    "raw T x", "raw int32 y", "ADD(y, (int)x[i])", preamble="#define ADD atomic_add"
)
TOTALS = {
    "a snippet": sp.ElementwiseKernel("T x", "raw int32 y", "atomicAdd(&y[0], (int)x)"),
    "a macro": lambda x, y: hidden(x, y, size=100),
    "a raw input": sp.ElementwiseKernel("T x, raw int32 y", "T z", "atomicAdd(&y[0], (int)x)"),
    "a kernel": lambda x, y: kernel(x, y, gws=100),
    "a primitive": lambda x, y: primitive(x, out=y),
}


def values():
    return np.random.default_rng().uniform(1, 50, 100).astype("f4")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", TOTALS)
def test_an_atomic_is_right_or_refused(name, kind):
    x = dpnp.asarray(given := values(), usm_type=kind)
    near, far = (dpnp.zeros(1, dtype="i4", usm_type=each) for each in ("device", kind))
    TOTALS[name](x, near)
    assert near.tolist() == [given.astype("i4").sum()]
    if HAS_THEM:
        TOTALS[name](x, far)
        assert far.tolist() == near.tolist()
    else:
        with pytest.raises(sp.DeviceError, match=f'in {kind} memory.* usm_type="device"'):
            TOTALS[name](x, far)


def test_a_new_output_in_host_memory_is_right_or_refused():
    x = dpnp.asarray(given := values(), usm_type="host")
    swap = sp.ElementwiseKernel("raw T x", "raw T y", "atomic_xchg(&y[i], x[i])")
    if HAS_THEM:
        np.testing.assert_array_equal(swap(x, size=100).asnumpy(), given)
    else:
        for call in (lambda: swap(x, size=100), lambda: primitive(x)):
            with pytest.raises(sp.DeviceError, match="in host memory"):
                call()


def test_atomics_on_local_memory_leave_the_arrays_free():
    count = sp.Kernel("""kernel void count(global int *y) {
        local int seen[2];
        seen[1] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_inc(seen + 1);
        barrier(CLK_LOCAL_MEM_FENCE);
        y[0] = seen[1];
    }""")
    count(y := dpnp.zeros(1, dtype="i4", usm_type="host"), gws=8, lws=8)
    assert y.tolist() == [8]


def test_a_scatter_has_its_atomics_in_scratch_on_the_device(monkeypatch):
    updates, rows = values(), np.random.default_rng().integers(0, 7, 100)
    arrays = [dpnp.asarray(a, usm_type="host") for a in (np.zeros(7, "f4"), rows, updates)]
    allocate, elsewhere = DpctlQueue.allocate, []

    def note(queue, nbytes, kind="device"):
        elsewhere.extend([nbytes] * (kind != "device"))
        return allocate(queue, nbytes, kind)

    monkeypatch.setattr(DpctlQueue, "allocate", note)
    result = sp.scatter(*arrays, reduce="sum", kernel="scatter_atomics_gpu")
    np.testing.assert_allclose(result.asnumpy(), np.bincount(rows, updates, 7), 1e-6)
    assert elsewhere == [result.nbytes]
