"""What dpctl can't do, through OpenCL's own interface: build logs, binaries and features."""

import functools
from collections.abc import Iterator
from ctypes import (
    CDLL,
    addressof,
    byref,
    c_char_p,
    c_size_t,
    c_uint,
    c_uint64,
    c_void_p,
    create_string_buffer,
)
from typing import Any, NamedTuple

from syclprims._runtime.systems import system

_DEVICE_TYPE_ALL = c_uint64(0xFFFFFFFF)
_DEVICE_NAME, _DEVICE_EXTENSIONS = 0x102B, 0x1030
_HOST_MEMORY_CAPABILITIES, _ATOMIC_ACCESS = 0x4190, 2  # of cl_intel_unified_shared_memory
_PROGRAM_BINARY_SIZES, _PROGRAM_BINARIES = 0x1165, 0x1166
_PROGRAM_BUILD_LOG = 0x1183
_MOST_HANDLES = 64


class Handles(NamedTuple):
    context: c_void_p
    device: c_void_p


@functools.cache
def _library() -> CDLL:
    cl = CDLL(system.OPENCL_LOADER)  # the one that dpctl has loaded
    for creator in (cl.clCreateContext, cl.clCreateProgramWithSource, cl.clCreateProgramWithBinary):
        creator.restype = c_void_p
    return cl


def build_log(device_name: str, source: str, options: str) -> str:
    """Only the compiler's process calls this, so the context and program are left to its end."""
    cl = _library()
    if not (device := _device_named(device_name)):
        return ""
    context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
    program = _with_source(context, source)
    _builds(program, device, options)
    return _text(cl.clGetProgramBuildInfo, program, device, _PROGRAM_BUILD_LOG)


@functools.cache
def extensions_of(device_name: str) -> frozenset[str] | None:
    """None if OpenCL has no such device. Level Zero gives a GPU the same name, but no such list."""
    if not (device := _device_named(device_name)):
        return None
    return frozenset(_text(_library().clGetDeviceInfo, device, _DEVICE_EXTENSIONS).split())


@functools.cache
def has_host_atomics(device_name: str) -> bool:
    """Whether its kernels can do atomics on host memory. False if OpenCL has no such device."""
    bits = c_uint64()
    if device := _device_named(device_name):
        query = _library().clGetDeviceInfo
        query(device, _HOST_MEMORY_CAPABILITIES, c_size_t(8), byref(bits), None)
    return bool(bits.value & _ATOMIC_ACCESS)


def _device_named(name: str) -> c_void_p | None:
    cl = _library()
    for platform in _handles(cl.clGetPlatformIDs):
        for device in _handles(cl.clGetDeviceIDs, platform, _DEVICE_TYPE_ALL):
            if _text(cl.clGetDeviceInfo, device, _DEVICE_NAME) == name.strip():
                return device
    return None


def binary_of(handles: Handles, source: str, options: str) -> bytes:
    """Empty if the source doesn't build. The context must have one device."""
    cl, size = _library(), c_size_t()
    program = _with_source(handles.context, source)
    if _builds(program, handles.device, options):
        cl.clGetProgramInfo(program, _PROGRAM_BINARY_SIZES, c_size_t(8), byref(size), None)
    binary = create_string_buffer(size.value)
    failed = size and cl.clGetProgramInfo(
        program, _PROGRAM_BINARIES, c_size_t(8), byref(c_void_p(addressof(binary))), None
    )
    cl.clReleaseProgram(program)
    return b"" if failed else binary.raw


def program_of(handles: Handles, binary: bytes, options: str) -> c_void_p | None:
    """A built program, or None if the driver refuses the binary."""
    cl, size, start = _library(), c_size_t(len(binary)), c_char_p(binary)
    program = c_void_p(
        cl.clCreateProgramWithBinary(
            handles.context, 1, byref(handles.device), byref(size), byref(start), None, None
        )
    )
    if program and not _builds(program, handles.device, options):
        cl.clReleaseProgram(program)
        return None
    return program or None


def _with_source(context: c_void_p, source: str) -> c_void_p:
    text = c_char_p(source.encode())
    return c_void_p(_library().clCreateProgramWithSource(context, 1, byref(text), None, None))


def _builds(program: c_void_p, device: c_void_p, options: str) -> bool:
    return not _library().clBuildProgram(program, 1, byref(device), options.encode(), None, None)


def _handles(query: Any, *arguments: object) -> Iterator[c_void_p]:
    handles, count = (c_void_p * _MOST_HANDLES)(), c_uint()
    query(*arguments, _MOST_HANDLES, handles, byref(count))
    return map(c_void_p, handles[: count.value])


def _text(query: Any, *arguments: object) -> str:
    size = c_size_t()
    query(*arguments, c_size_t(0), None, byref(size))
    text = create_string_buffer(size.value)
    query(*arguments, size, text, None)
    return text.value.decode(errors="replace").strip()
