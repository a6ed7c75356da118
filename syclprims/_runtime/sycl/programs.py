"""Builds programs for a device: from source on OpenCL, and through SPIR-V on Level Zero.

OpenCL takes SPIR-V too, but the CPU's driver then makes reductions three to four times slower.
C++ takes that way on every GPU, whose OpenCL refuses it as source.
A user's source goes through the front end and the driver in a child process first.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import dpctl
import dpctl.program

from syclprims._cache import BoundedCache
from syclprims._errors import BuildError
from syclprims._ir.plan import Program
from syclprims._runtime import background
from syclprims._runtime.backend import BuiltKernel
from syclprims._runtime.compiler import cache, disk_cache, frontend, options, process
from syclprims._runtime.compiler.includes import has_includes
from syclprims._runtime.compiler.spirv import link_faults
from syclprims._runtime.monitors import Activity, probed
from syclprims._runtime.sycl import cpu_binaries
from syclprims._runtime.sycl.devices import Target, facts_of, is_intel_gpu
from syclprims._runtime.sycl.level_zero import allow_indirect_access
from syclprims._runtime.sycl.private import native_kernel

# A built program, and those of its kernels that were asked for. Level Zero frees no kernel.
_built: BoundedCache[Any, tuple[Any, dict[str, BuiltKernel]]] = BoundedCache(1024)
_build_lock = threading.RLock()
_LONGEST_WAIT_SECONDS = 1
# Starting the compiler's process takes as long as a few builds.
_LEAST_BUILT_AHEAD = 5


@contextmanager
def _building() -> Iterator[None]:
    """Keeps two threads from building the same program.

    It doesn't wait for long: the other thread may be in a signal's handler that waits for this one.
    """
    try:
        _build_lock.acquire(timeout=_LONGEST_WAIT_SECONDS)
        yield
    finally:
        with suppress(RuntimeError):  # it wasn't taken
            _build_lock.release()


def build_kernel(
    queue: dpctl.SyclQueue, target: Target, program: Program, large_buffers: bool
) -> BuiltKernel:
    # A user's headers can change while the source stays the same, and the SPIR-V shows it.
    checked = cache.spirv_of(target.caps, program) if _reads_headers(program) else None
    key = _key(target, program, checked, large_buffers)
    if (found := _built.get(key)) and program.entry in found[1]:
        return found[1][program.entry]
    with _building():
        built, kernels = _built.get(key) or _built.put(
            key, (_build(queue, target, program, key[-1]), {})
        )
        if program.entry not in kernels:
            if not built.has_sycl_kernel(program.entry):  # launching a missing one segfaults
                raise BuildError(f"the source has no kernel named {program.entry!r}")
            kernel = built.get_sycl_kernel(program.entry)
            if queue.backend.name == "level_zero":
                allow_indirect_access(native_kernel(kernel))
            kernels[program.entry] = BuiltKernel(kernel, kernel.work_group_size, kernel.num_args)
        return kernels[program.entry]


def _key(target: Target, program: Program, checked: bytes | None, large_buffers: bool) -> Any:
    flags = _driver_options(target, program, large_buffers)
    return target, program.source, program.options, checked, flags


def _reads_headers(program: Program) -> bool:
    return not program.trusted and has_includes(program.source)


def _is_opencl(target: Target) -> bool:
    return bool(target.device.backend == dpctl.backend_type.opencl)


def _builds_from_source(target: Target, program: Program) -> bool:
    return _is_opencl(target) and not (options.is_cpp(program.options) and target.caps.is_gpu)


def _driver_options(target: Target, program: Program, large_buffers: bool) -> str:
    wanted = f"{options.LARGE_BUFFERS} {program.options}" if large_buffers else program.options
    if not wanted:
        return ""
    words = [options.for_front_end(wanted)] if _builds_from_source(target, program) else []
    if is_intel_gpu(target.device):
        words += options.for_intel_gpu(wanted, level_zero=not _is_opencl(target))
    return " ".join(words).strip()


@probed(Activity.BUILDING, lambda queue, target, program, flags: program)
def _build(queue: dpctl.SyclQueue, target: Target, program: Program, flags: str) -> Any:
    code: str | bytes
    if _builds_from_source(target, program):
        create, code = dpctl.program.create_program_from_source, program.source
        if not program.trusted:
            flags += " -w"  # the driver would count its warnings on our stderr
        binary = _cpu_binary(queue, target, program, flags)
        if binary and (loaded := cpu_binaries.load(queue, binary, flags)):
            return loaded
    else:
        create, code = dpctl.program.create_program_from_spirv, cache.spirv_of(target.caps, program)
    if not program.trusted:
        _try_in_child(target, program, code, flags)
    try:
        return create(queue, code, flags)
    except dpctl.program.SyclProgramCompilationError:
        log = process.driver_error(facts_of(target.device).filter, code, flags)
        raise _build_error(target, program, log or "") from None


def _cpu_binary(queue: dpctl.SyclQueue, target: Target, program: Program, flags: str) -> bytes:
    """Empty if there is none. A build from source then says what is wrong, if anything."""
    if _reads_headers(program) or not cpu_binaries.are_supported(target.context, target.device):
        return b""
    device = facts_of(target.device)

    def build() -> bytes:
        if program.trusted:
            return cpu_binaries.binary_of(queue, program.source, flags)
        cache.spirv_of(target.caps, program)  # the front end has the clearer errors
        return process.cpu_binary(device.filter, program.source, flags)

    return cache.remembered(_binary_name(target, program, flags), build)


def _binary_name(target: Target, program: Program, flags: str) -> str:
    device = facts_of(target.device)
    compiler = device.name, device.driver, frontend.compiler_identity(), cpu_binaries.cpu_identity()
    return disk_cache.entry_name(*compiler, program.source, flags)


def build_ahead(target: Target, programs: Sequence[Program]) -> None:
    """Has the compiler's process build a CPU's programs from the last, as we do from the first.

    Threads would gain nothing, as the driver builds one program at a time in each process. Nobody
    waits for it: what it finishes in time is found in the cache.
    """
    if len(programs) < _LEAST_BUILT_AHEAD or target.caps.compute_units == 1:
        return
    if not cpu_binaries.are_supported(target.context, target.device):
        return
    unbuilt = [x for x in dict.fromkeys(programs) if not _built.get(_key(target, x, None, False))]
    names = {_binary_name(target, each, ""): each for each in unbuilt if not each.options}
    missing = [name for name in names if not disk_cache.has(name)]

    def build_last_first() -> None:
        with suppress(BuildError):  # our own build reports it
            for name in reversed(missing):
                source, device = names[name].source, facts_of(target.device).filter
                if disk_cache.has(name) or not (binary := process.cpu_binary(device, source, "")):
                    return
                disk_cache.store(name, binary)

    if len(missing) >= _LEAST_BUILT_AHEAD:
        background.start(build_last_first)


def _try_in_child(target: Target, program: Program, code: str | bytes, flags: str) -> None:
    """Raises what would fail or crash in the driver. A pass is kept, as an empty cache entry."""
    device = facts_of(target.device)

    def trial() -> bytes:
        log = process.driver_error(device.filter, code, flags)
        if log is not None:
            raise _build_error(target, program, log)
        return b""

    driver = (device.backend, device.name, device.driver)
    spirv = cache.spirv_of(target.caps, program)
    cache.remembered(disk_cache.entry_name(*driver, code, spirv, flags), trial)


def _build_error(target: Target, program: Program, driver_log: str) -> BuildError:
    """If the front end refuses the source too, its error is raised from here."""
    faults = link_faults(cache.spirv_of(target.caps, program, debug=True))
    log = "\n".join([*faults, driver_log]).strip()
    return BuildError(f"the driver of {target.device.name} could not build {program.entry}", log)
