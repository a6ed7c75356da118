"""SPIR-V and other results of compiling, remembered in memory and on disk."""

import functools
from collections.abc import Callable

from syclprims._cache import BoundedCache
from syclprims._errors import BuildError
from syclprims._ir.plan import Program
from syclprims._ir.specs import DeviceCaps
from syclprims._runtime.compiler import disk_cache, frontend, options, process
from syclprims._runtime.compiler.includes import headers_of
from syclprims._runtime.monitors import Activity, probed

_results: BoundedCache[str, bytes] = BoundedCache(256)


def spirv_of(caps: DeviceCaps, program: Program, *, debug: bool = False) -> bytes:
    """With `debug`, the SPIR-V also describes types, names and lines."""
    name, translate = _translation(caps, program, debug)
    return remembered(name, translate) if name else translate()


def compiles(caps: DeviceCaps, program: Program) -> bool:
    """Whether the front end accepts it. A refusal is remembered too."""
    name, translate = _translation(caps, program, debug=False)

    def verdict() -> bytes:
        try:
            return translate()[:1]
        except BuildError:
            return b""

    return bool(remembered(disk_cache.entry_name(name, "compiles"), verdict) if name else verdict())


def _translation(
    caps: DeviceCaps, program: Program, debug: bool
) -> tuple[str | None, Callable[[], bytes]]:
    """A name for all that the SPIR-V depends on, if that can be known, and what makes it."""
    features = {"fp64": caps.fp64, "fp16": caps.fp16}
    flags = f"{'-g' if debug else ''} -DSYCLPRIMS_SPIRV {options.for_front_end(program.options)}"
    to_spirv = frontend.to_spirv if program.trusted else process.to_spirv
    translate = functools.partial(to_spirv, program.source, flags, **features)
    headers = {} if program.trusted else headers_of(program.source, flags)
    if headers is None:
        return None, translate
    compiler = (frontend.compiler_identity(), frontend.clang_options(**features))
    key = (*compiler, program.source, flags, *headers, *headers.values())
    return disk_cache.entry_name(*key), translate


@probed(Activity.BUILDING)
def remembered(name: str, make: Callable[[], bytes]) -> bytes:
    if (result := _results.get(name)) is not None:
        return result
    if (result := disk_cache.load(name)) is None:
        result = make()
        disk_cache.store(name, result)
    return _results.put(name, result)
