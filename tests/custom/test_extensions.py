"""OpenCL's extensions and C++ in a user's kernel, where they can be executed."""

import dpnp
import numpy as np
import pytest

import syclprims as sp


def test_float_atomics():
    source = """kernel void total(global const float *x, volatile global atomic_float *sum) {
        atomic_fetch_add_explicit(sum, x[get_global_id(0)], memory_order_relaxed);
    }"""
    total = dpnp.zeros(1, dtype="f4")
    sp.Kernel(source, options="-cl-std=CL3.0")(dpnp.arange(1024, dtype="f4"), total, gws=1024)
    assert total.tolist() == [1023 * 512]


def test_bfloat16_conversions():
    source = """kernel void scale(global ushort *x) {
        const size_t i = get_global_id(0);
        x[i] = intel_convert_bfloat16_as_ushort(3 * intel_convert_as_bfloat16_float(x[i]));
    }"""
    values = np.array([1, -2.5, 0.125, 2.0**100], "f4")
    bits = dpnp.asarray((values.view("u4") >> 16).astype("u2"))
    sp.Kernel(source)(bits, gws=4)
    np.testing.assert_array_equal((bits.asnumpy().astype("u4") << 16).view("f4"), 3 * values)


def test_a_built_in_that_the_device_lacks_is_named():
    source = """kernel void product(global int *x) {
        x[0] = intel_sub_group_i8_i8_matrix_mad_k32(x[1], (int8)1, 0);
    }"""
    x = dpnp.zeros(2, dtype="i4")
    if not x.sycl_device.is_cpu and "double" not in x.sycl_device.name.lower():
        pytest.skip("a real GPU may have XMX")
    with pytest.raises(
        sp.BuildError, match=r"device lacks cl_intel_subgroup_m|mad_k32.* not defined"
    ):
        sp.Kernel(source)(x, gws=1)


def test_a_kernel_in_cpp():
    source = """template <class V> V twice(V v) { return v + v; }
        kernel void apply(global int *x, int k) { x[get_global_id(0)] = twice(k); }"""
    x = dpnp.zeros(2, dtype="i4")
    sp.Kernel(source, options="-cl-std=CLC++2021")(x, 4, gws=2)
    assert x.tolist() == [8, 8]


def test_cuda_source_is_named():
    source = 'extern "C" __global__ void fill(float *x) { x[threadIdx.x] = 1; }'
    with pytest.raises(sp.BuildError, match=r"source is CUDA.*docs/tutorials/porting\.md"):
        sp.Kernel(source)(dpnp.zeros(1, dtype="f4"), gws=1)
    ported = "#define __global__ kernel\n__global__ void fill(global float *x) { *x = oops; }"
    with pytest.raises(sp.BuildError, match=r"^the OpenCL C source does not compile"):
        sp.Kernel(ported)(dpnp.zeros(1, dtype="f4"), gws=1)
