"""Gets the build log that dpctl drops, by building again through OpenCL's own interface.

Only the compiler's process calls this, so it leaves its context and program to that process's end.
"""

from collections.abc import Iterator
from ctypes import CDLL, byref, c_char_p, c_size_t, c_uint, c_uint64, c_void_p, create_string_buffer
from typing import Any

_DEVICE_TYPE_ALL = c_uint64(0xFFFFFFFF)
_DEVICE_NAME = 0x102B
_PROGRAM_BUILD_LOG = 0x1183
_MOST_HANDLES = 64


def build_log(device_name: str, source: str, options: str) -> str:
    cl = CDLL("libOpenCL.so.1")  # the one that dpctl has loaded
    cl.clCreateContext.restype = cl.clCreateProgramWithSource.restype = c_void_p
    for platform in _handles(cl.clGetPlatformIDs):
        for device in _handles(cl.clGetDeviceIDs, platform, _DEVICE_TYPE_ALL):
            if _text(cl.clGetDeviceInfo, device, _DEVICE_NAME) != device_name.strip():
                continue
            context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
            text = c_char_p(source.encode())
            program = c_void_p(cl.clCreateProgramWithSource(context, 1, byref(text), None, None))
            cl.clBuildProgram(program, 1, byref(device), options.encode(), None, None)
            return _text(cl.clGetProgramBuildInfo, program, device, _PROGRAM_BUILD_LOG)
    return ""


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
