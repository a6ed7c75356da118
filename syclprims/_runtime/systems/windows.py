"""Windows' side of what differs between systems. linux.py says what each name is for."""

import ctypes
import functools
import msvcrt
import os
import re
import sys
import time
import winreg
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from ctypes import byref, c_ulong, c_void_p
from pathlib import Path
from typing import Any, TypeVar

assert sys.platform == "win32"

T = TypeVar("T")

NAME = "windows"

CPU_RUNTIME, CLANG = "intelocl64.dll", "common_clang64.dll"
OPENCL_LOADER, LEVEL_ZERO_LOADER = "OpenCL.dll", "ze_loader.dll"
RUNTIME_FOLDERS = ("Library/bin", "Library/bin/intel-ocl-cpu", "Library/lib")

SYCL_SYMBOLS = {
    "context::getNative": "?getNative@context@_V1@sycl@@AEBA_KXZ",
    "device::getNative": "?getNative@device@_V1@sycl@@AEBA_KXZ",
    "kernel::getNative": "?getNative@kernel@_V1@sycl@@AEBA_KXZ",
    "make_kernel_bundle": (
        "?make_kernel_bundle@detail@_V1@sycl@@YA?AV?$shared_ptr@Vkernel_bundle_impl@detail@_V1@sycl"
        "@@@std@@_KAEBVcontext@23@_NW4bundle_state@23@W4backend@23@@Z"
    ),
}

NOWHERE = "/|"
RESET_SECONDS = 2
"""The default of Timeout Detection and Recovery."""
_NEW_PROCESS_GROUP, _NO_WINDOW = 0x200, 0x8000000
WITHOUT_CTRL_C: dict[str, Any] = {"creationflags": _NEW_PROCESS_GROUP | _NO_WINDOW}

GPU_ADVICE = """\
- As an administrator, the CPU is found only through the registry: use a plain terminal.
- For an Intel GPU: install Intel's graphics driver."""

_CPU_KEY = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
_PROCESSOR_FEATURES = range(64)
_FIRST_ERROR_STATUS = 0xC0000000
_CRASHES = {
    0xC0000005: "access violation",
    0xC000001D: "illegal instruction",
    0xC00000FD: "stack overflow",
    0xC0000409: "aborted",
}
_NO_ERROR_DIALOGS, _SYNCHRONIZE = 0x8003, 0x100000
_CURRENT_TOKEN, _TOKEN_USER, _TOKEN_OWNER = c_void_p(-4), 1, 4
_FILE_OBJECT = _OWNER_INFORMATION = 1
_RETRIES, _RETRY_SECONDS = 200, 0.01

_kernel32, _advapi32 = ctypes.WinDLL("kernel32"), ctypes.WinDLL("advapi32")


def prepare_opencl(runtime: Path) -> str:
    """dpctl finds the DLLs beside the runtime only in a virtual environment, or by conda's PATH.

    The loader takes a name in the ANSI code page. A DLL that is loaded needs no folder in its name.
    """
    folder, path = str(runtime.parent), os.environ.get("PATH", "")
    os.add_dll_directory(folder)
    if folder not in path.split(os.pathsep):
        os.environ["PATH"] = path + os.pathsep + folder
    if not folder.isascii():
        with suppress(OSError):
            ctypes.CDLL(str(runtime))
            return runtime.name
    return str(runtime)


def loaded_sycl() -> ctypes.CDLL:
    return ctypes.CDLL("sycl9.dll")


def operator_new() -> Any:
    """Each DLL has its own, which only calls this."""
    return ctypes.CDLL("ucrtbase.dll").malloc


def level_zero_version() -> str | None:
    """The loader comes with the graphics driver, whose version says more."""
    return None


def cpu_model() -> list[str]:
    with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _CPU_KEY) as key:
        names = [winreg.QueryValueEx(key, name)[0] for name in ("VendorIdentifier", "Identifier")]
    return [*names, str([*filter(_kernel32.IsProcessorFeaturePresent, _PROCESSOR_FEATURES)])]


def ask_for_huge_pages(address: int, nbytes: int) -> None:
    """Only the one who allocates may ask, and needs a privilege for it."""


def script_path(argument: str) -> str:
    return os.path.abspath(argument)


def surviving_broken_pipes() -> AbstractContextManager[None]:
    return nullcontext()


def in_forked_child(callback: Callable[[], object]) -> None:
    """There is none."""


def crash_quietly() -> None:
    _kernel32.SetErrorMode(_NO_ERROR_DIALOGS)


def crash_of(status: int) -> str | None:
    return _CRASHES.get(status, f"exception {status:#x}") if status >= _FIRST_ERROR_STATUS else None


def fault_of(error: OSError) -> str | None:
    if str(error).startswith("exception: "):
        return re.sub("^exception: | (reading|writing) .*", "", str(error))
    return crash_of((error.winerror or 0) % 2**32)


def has_lost_thread(native_id: int | None) -> bool:
    """Wine does that at a stack overflow."""
    if not (handle := _kernel32.OpenThread(_SYNCHRONIZE, False, native_id)):
        return True
    has_ended: bool = _kernel32.WaitForSingleObject(handle, 0) == 0
    _kernel32.CloseHandle(handle)
    return has_ended


def is_own_file(descriptor: int) -> bool:
    owner, security, handle = c_void_p(), c_void_p(), c_void_p(msvcrt.get_osfhandle(descriptor))
    wanted = _FILE_OBJECT, _OWNER_INFORMATION, byref(owner), None, None, None
    if _advapi32.GetSecurityInfo(handle, *wanted, byref(security)):
        return False
    try:
        # An administrator's files belong to that group, which is then the token's owner.
        ours = [c_void_p(_token_part(kind)[0]) for kind in (_TOKEN_USER, _TOKEN_OWNER)]
        return bool(owner) and any(sid and _advapi32.EqualSid(owner, sid) for sid in ours)
    finally:
        _kernel32.LocalFree(security)


@functools.cache
def _token_part(kind: int) -> Any:
    """It starts with the address of a SID that is further on in it."""
    part = (c_void_p * 32)()
    _advapi32.GetTokenInformation(_CURRENT_TOKEN, kind, part, ctypes.sizeof(part), byref(c_ulong()))
    return part


def once_free(use_file: Callable[[], T]) -> T:
    """A file can't be replaced while another process has it open, nor opened while it is."""
    for _ in range(_RETRIES):
        with suppress(PermissionError):
            return use_file()
        time.sleep(_RETRY_SECONDS)
    return use_file()
