"""Turns OpenCL C into SPIR-V with the opencl-clang that dpnp installs. It needs no device."""

import functools

from syclprims._errors import BuildError
from syclprims._icd import runtime_library
from syclprims._runtime import clang


@functools.cache
def library() -> str:
    path = runtime_library("libcommon_clang.so")
    if path is None:
        raise BuildError("libcommon_clang.so is missing: `pip install intel-opencl-rt` brings it")
    return str(path)


def clang_options(*, fp64: bool, fp16: bool) -> str:
    """Drivers reject the default set of SPIR-V extensions, and fp64 must be stated either way."""
    double, half = "+" if fp64 else "-", "+" if fp16 else "-"
    return (
        "-emit-spirv -spirv-ext=-all,+SPV_INTEL_subgroups "
        f"-cl-ext={double}cl_khr_fp64,{double}__opencl_c_fp64,{half}cl_khr_fp16"
    )


def to_spirv(source: str, options: str = "", *, fp64: bool, fp16: bool) -> bytes:
    """Compiles in this process, so the source must be ours: the compiler can end the process."""
    spirv, log = clang.translate(library(), source, options, clang_options(fp64=fp64, fp16=fp16))
    if not spirv:
        raise BuildError("the OpenCL C source does not compile", log)
    return spirv
