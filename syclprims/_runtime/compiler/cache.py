"""SPIR-V and other results of compiling, remembered in memory and on disk."""

from collections.abc import Callable

from syclprims._cache import BoundedCache
from syclprims._ir.plan import Program
from syclprims._ir.specs import DeviceCaps
from syclprims._runtime.compiler import disk_cache, frontend, options, process
from syclprims._runtime.compiler.includes import headers_of

_results: BoundedCache[str, bytes] = BoundedCache(256)


def spirv_of(caps: DeviceCaps, program: Program, *, debug: bool = False) -> bytes:
    """With `debug`, the SPIR-V also describes types, names and lines."""
    features = {"fp64": caps.fp64, "fp16": caps.fp16}
    flags = f"{'-g' if debug else ''} -DSYCLPRIMS_SPIRV {options.for_front_end(program.options)}"
    to_spirv = frontend.to_spirv if program.trusted else process.to_spirv
    headers = {} if program.trusted else headers_of(program.source, flags)
    if headers is None:
        return to_spirv(program.source, flags, **features)
    compiler = (frontend.compiler_identity(), frontend.clang_options(**features))
    return remembered(
        disk_cache.entry_name(*compiler, program.source, flags, *headers, *headers.values()),
        lambda: to_spirv(program.source, flags, **features),
    )


def remembered(name: str, make: Callable[[], bytes]) -> bytes:
    if (result := _results.get(name)) is not None:
        return result
    if (result := disk_cache.load(name)) is None:
        result = make()
        disk_cache.store(name, result)
    return _results.put(name, result)
