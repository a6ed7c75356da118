"""Turns OpenCL C into SPIR-V with the opencl-clang that dpnp installs. It needs no device."""

import functools
import os
import re

from syclprims._errors import BuildError
from syclprims._runtime.compiler import clang
from syclprims._runtime.compiler.options import is_cpp
from syclprims._runtime.sycl.icd import runtime_library
from syclprims._runtime.systems import system

# Nothing lies beside or above this name, so `#include` finds files only through `-I`.
_MAIN_FILE = f"{system.NOWHERE}/source"
# Drivers reject the default set, some of which turn up in any code. Each of these turns up only
# if the source calls a built-in of its own.
_SPIRV_EXTENSIONS = (
    "SPV_EXT_shader_atomic_float16_add",
    "SPV_EXT_shader_atomic_float_add",
    "SPV_EXT_shader_atomic_float_min_max",
    "SPV_INTEL_bfloat16_conversion",
    "SPV_INTEL_split_barrier",
    "SPV_INTEL_subgroups",
    "SPV_KHR_bit_instructions",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_shader_clock",
    "SPV_KHR_subgroup_rotate",
)


@functools.cache
def is_installed() -> bool:
    return runtime_library(system.CLANG) is not None


@functools.cache
def library() -> str:
    path = runtime_library(system.CLANG)
    if path is None:
        raise BuildError(f"{system.CLANG} is missing: `pip install intel-opencl-rt` brings it")
    return str(path)


@functools.cache
def compiler_identity() -> str:
    """Changes when the compiler is replaced."""
    status = os.stat(library())
    return f"{library()} {status.st_size} {status.st_mtime_ns}"


def clang_options(*, fp64: bool, fp16: bool) -> str:
    """fp64 must be stated either way."""
    double, half = "+" if fp64 else "-", "+" if fp16 else "-"
    return (
        f"-ferror-limit 20 -emit-spirv -spirv-ext=-all,+{',+'.join(_SPIRV_EXTENSIONS)} "
        f"-cl-ext={double}cl_khr_fp64,{double}__opencl_c_fp64,{half}cl_khr_fp16,"
        "-cl_intel_channels,-cl_intel_fpga_host_pipe"  # for FPGAs: they make `channel` a keyword
    )


def to_spirv(source: str, options: str = "", *, fp64: bool, fp16: bool) -> bytes:
    """Compiles in this process, which the compiler can end: see process.py."""
    if unknown := clang.unknown_options(library(), options):
        raise BuildError(
            f"unknown or incomplete build option: {unknown}; the options are those of "
            "clBuildProgram, such as -D, -I, -cl-std=CL3.0 and -cl-fast-relaxed-math"
        )
    spirv, log = clang.translate(
        library(),
        f'#line 1 "<source>"\n{source}',
        f"-s {_MAIN_FILE} {options}",
        clang_options(fp64=fp64, fp16=fp16),
    )
    if spirv:
        return spirv
    errors = "\n".join(line for line in log.splitlines() if " error: " in line)
    if not fp64 and "'double" in errors:
        raise BuildError("the source uses double, and the device has no fp64; use float", log)
    if re.search(r"incompatible operand types .*__private", errors) and is_cpp(options):
        raise BuildError(
            "in C++ for OpenCL, ?: can't choose between a variable of a class and a temporary; "
            "copy the variable, as in c ? T(z) : z * z",
            log,
        )
    raise BuildError("the OpenCL C source does not compile", log)
