"""Linux's side of what differs between systems."""

import ctypes
import mmap
import os
import re
import resource
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

assert sys.platform != "win32"

T = TypeVar("T")

NAME = "linux"

CPU_RUNTIME, CLANG = "libintelocl.so", "libcommon_clang.so"
OPENCL_LOADER, LEVEL_ZERO_LOADER = "libOpenCL.so.1", "libze_loader.so.1"
RUNTIME_FOLDERS = ("lib", "lib/intel-ocl-cpu")
"""Where an environment has intel-opencl-rt. The first is pip's."""

SYCL_SYMBOLS = {
    "context::getNative": "_ZNK4sycl3_V17context9getNativeEv",
    "device::getNative": "_ZNK4sycl3_V16device9getNativeEv",
    "kernel::getNative": "_ZNK4sycl3_V16kernel9getNativeEv",
    "make_kernel_bundle": (
        "_ZN4sycl3_V16detail18make_kernel_bundleEmRKNS0_7contextEbNS0_12bundle_stateENS0_7backendE"
    ),
}

NOWHERE = "/dev/null"
"""A path that nothing can lie under."""
RESET_SECONDS = 14
"""After how long the driver may reset a GPU that is still on one launch. This is i915's."""
WITHOUT_CTRL_C: dict[str, Any] = {"start_new_session": True}
"""The keywords of `Popen` that keep a terminal's Ctrl-C from the child."""

GPU_ADVICE = """\
- For an Intel GPU: install Intel's compute runtime (intel-opencl-icd), and join the group that
  owns /dev/dri/renderD*."""

_CPU_FIELDS = ("vendor_id", "cpu family", "model", "flags")
_libc = ctypes.CDLL(None)


def prepare_opencl(runtime: Path) -> str:
    """Loads the OpenCL loader beside the CPU's runtime, and gives that one's name for it.

    A process has one loader, and the system's ignores OCL_ICD_FILENAMES. The wheel's has no search
    path of its own, so what it links to comes first.
    """
    for name in ("libintlc.so.5", "libimf.so", "libsvml.so", "libirng.so", OPENCL_LOADER):
        try:
            ctypes.CDLL(str(runtime.with_name(name)))
        except OSError:  # in conda's layout, SYCL is left to find a loader by itself
            break
    return str(runtime)


def loaded_sycl() -> ctypes.CDLL:
    """It raises OSError if dpctl has loaded one with another ABI."""
    return ctypes.CDLL("libsycl.so.9", os.RTLD_NOLOAD)


def operator_new() -> Any:
    return loaded_sycl()._Znwm


def level_zero_version() -> str | None:
    """That of the loader that is loaded."""
    named = re.search(rb"libze_loader\.so\.(\d+\.\d+\.\d+)", Path("/proc/self/maps").read_bytes())
    return named[1].decode() if named else None


def cpu_model() -> list[str]:
    first_core = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].splitlines()
    return [line for line in first_core if line.partition(":")[0].strip() in _CPU_FIELDS]


def ask_for_huge_pages(address: int, nbytes: int) -> None:
    """It is a hint, and may fail."""
    skipped = address % mmap.PAGESIZE
    start, length = ctypes.c_void_p(address - skipped), ctypes.c_size_t(nbytes + skipped)
    _libc.madvise(start, length, mmap.MADV_HUGEPAGE)


def script_path(argument: str) -> str:
    """What Python makes of a script's path, for its `__file__`."""
    return os.path.join(os.getcwd(), argument)


@contextmanager
def surviving_broken_pipes() -> Iterator[None]:
    """A write that nothing reads raises `OSError`, even if the program asked for SIGPIPE."""
    handler = signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGPIPE, handler or signal.SIG_DFL)


def in_forked_child(callback: Callable[[], object]) -> None:
    os.register_at_fork(after_in_child=callback)


def crash_quietly() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def crash_of(status: int) -> str | None:
    """What ended a process with this return code, if it didn't exit."""
    return signal.strsignal(-status) if status < 0 else None


def fault_of(error: OSError) -> str | None:
    """The crash in a library's code that ctypes has turned into this error. Here it turns none."""
    return None


def has_lost_thread(native_id: int | None) -> bool:
    """Whether a crash has ended just that thread. Here it would have ended the process."""
    return False


def is_own_file(descriptor: int) -> bool:
    return os.fstat(descriptor).st_uid == os.geteuid()


def once_free(use_file: Callable[[], T]) -> T:
    """Here no other process's use of a file stands in the way."""
    return use_file()
