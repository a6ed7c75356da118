"""A user's kernel, built for one target. It checks values and sizes against the signature."""

import dataclasses
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from syclprims._cache import BoundedCache
from syclprims._custom.arguments import Local
from syclprims._custom.extensions import with_extensions
from syclprims._custom.packing import converter, describe
from syclprims._custom.pointers import Pointer
from syclprims._custom.signature import Parameter, choose_entry, read_signatures
from syclprims._custom.work_sizes import as_sizes, check_sizes, required_group, tiny_group
from syclprims._dispatch.executable import Kernels
from syclprims._errors import BuildError, warn
from syclprims._explanation import Explanation, explained_launch
from syclprims._ir.plan import MAX_ARGUMENT_BYTES, MAX_WORK_ITEMS, Program
from syclprims._ir.specs import Shape
from syclprims._runtime.backend import Queue
from syclprims._runtime.compiler.cache import spirv_of
from syclprims._runtime.compiler.includes import without_comments
from syclprims._runtime.compiler.spirv import has_global_atomics

Ranges: TypeAlias = tuple[list[int], list[int] | None]
"""`gws` and `lws`, checked."""


def _described(queue: Queue, program: Program) -> bytes:
    """Its SPIR-V, with the names and types of its parameters."""
    try:
        return spirv_of(queue.caps, program, debug=True)
    except BuildError as error:
        code = without_comments(program.source)
        if "__global__" not in code or re.search(
            r"(define\s+|-D\s*)__global__", code + program.options
        ):
            raise
        raise BuildError(
            "the source is CUDA (it has __global__), and a kernel must be OpenCL C; the manual's "
            'docs/tutorials/porting.md has a table of what to change, under "CuPy\'s RawKernel"',
            error.log,
        ) from None


class CompiledKernel:
    def __init__(self, queue: Queue, program: Program) -> None:
        self._caps, self._device = queue.caps, queue.facts.name
        program = with_extensions(program, queue.extensions)
        spirv = _described(queue, program)
        self.signature = choose_entry(read_signatures(spirv), program.entry or None)
        self.has_atomics = has_global_atomics(spirv)
        self.program = dataclasses.replace(program, entry=self.signature.name)
        self._require_support()
        kernel = queue.build(self.program)
        if kernel.parameter_count != len(self.signature.parameters):
            raise BuildError(
                f"the driver's {self.signature.name} has {kernel.parameter_count} parameters, "
                f"unlike {self.signature}; they must not depend on a macro that the driver defines"
            )
        self.built: Kernels = {(self.program, False): kernel}
        """For every plan of this kernel, so that none reads its headers again."""
        self._may_warn, self._group_limit = self._caps.is_gpu, kernel.group_limit
        self._ranges: BoundedCache[tuple[Shape, Shape | None], Ranges] = BoundedCache(256)

        self.pointers: list[Pointer] = []
        self._values: list[tuple[int, Callable[[Any], object]]] = []
        self._locals: list[tuple[int, Parameter]] = []
        for position, parameter in enumerate(self.signature.parameters):
            if parameter.space == "value":
                convert = converter(parameter.type, parameter.name, queue.by_value)
                self._values.append((position, convert))
            elif parameter.space == "local":
                self._locals.append((position, parameter))
            else:
                self.pointers.append(Pointer(position, parameter))
        self.written = [k for k, each in enumerate(self.pointers) if not each.parameter.const]
        """The numbers of the pointers that aren't const."""

    def ranges(self, gws: object, lws: object) -> Ranges:
        required = self.signature.group_size
        if lws is None and type(gws) is int and 0 <= gws <= MAX_WORK_ITEMS and not required:
            if self._may_warn:
                self._warn_of_tiny_groups((gws,))
            return [gws], None
        key = total, group = as_sizes(gws, "gws"), None if lws is None else as_sizes(lws, "lws")
        if known := self._ranges.get(key):
            return known
        if required:
            group = required_group(required, total, group)
        check_sizes(total, group)
        if group is None and self._may_warn:
            self._warn_of_tiny_groups(total)
        if group and math.prod(group) > self._group_limit:
            raise ValueError(
                f"lws={group} is a group of {math.prod(group)} work-items, and on "
                f"{self._device} this kernel can have {self._group_limit} at most"
            )
        return self._ranges.put(key, ([*total], [*group] if group else None))

    def arguments(self, queue: Queue, values: Sequence[Any]) -> list[Any]:
        """The kernel's arguments, given each parameter's value. Global pointers are left None."""
        arguments: list[Any] = [None] * len(values)
        for position, convert in self._values:
            arguments[position] = convert(values[position])
        if self._locals:
            self._fill_locals(queue, values, arguments)
        return arguments

    def explain(self, gws: object, lws: object) -> Explanation:
        total, group = self.ranges(gws, lws)
        return Explanation(
            kernel=self.signature.name,
            candidates=(self.signature.name,),
            rejected={},
            source=self.program.source,
            gws=tuple(total),
            lws=tuple(group) if group else None,
            launches=(explained_launch(self.program, total, group or ()),),
        )

    def _warn_of_tiny_groups(self, gws: Shape) -> None:
        if group := tiny_group(gws, self._group_limit):
            self._may_warn = False
            warn(
                f"{self.signature.name} will be slow: the largest group that divides gws={gws} "
                f"has a size of {group}; round gws up to a multiple of 64, and let the extra "
                "work-items return"
            )

    def _require_support(self) -> None:
        """A driver would refuse these too, but without saying why."""
        signature, caps, device = self.signature, self._caps, self._device
        for parameter in signature.parameters:
            if parameter.space == "unsupported":
                raise TypeError(
                    f"parameter {parameter.name} of {signature.name} is an image, a sampler, a "
                    "pipe or a queue; only pointers and values can be passed"
                )
        if caps.is_gpu and signature.argument_bytes > MAX_ARGUMENT_BYTES:
            raise BuildError(
                f"{signature.name} takes {signature.argument_bytes} bytes of arguments, and a "
                f"GPU's limit is {MAX_ARGUMENT_BYTES}; pass large values in an array"
            )
        if signature.local_bytes > caps.local_bytes:
            raise BuildError(
                f"{signature.name} declares {signature.local_bytes} bytes of local memory, "
                f"and {device} has {caps.local_bytes}"
            )
        if not set(signature.sub_group_size) <= set(caps.sub_group_sizes):
            raise BuildError(
                f"{signature.name} requires sub-groups of {signature.sub_group_size[0]}, "
                f"and {device} has {caps.sub_group_sizes}"
            )

    def _fill_locals(self, queue: Queue, values: Sequence[Any], arguments: list[Any]) -> None:
        total = self.signature.local_bytes
        for position, parameter in self._locals:
            value = values[position]
            if not (isinstance(value, Local) and isinstance(value.nbytes, int)):
                raise TypeError(
                    f"`{parameter}` takes sp.Local(nbytes) with an int, not {describe(value)}"
                )
            if value.nbytes < (least := parameter.type.nbytes or 1):
                raise ValueError(f"{value} is less than one item of `{parameter}`: {least} bytes")
            total += value.nbytes
            arguments[position] = queue.local_memory(value.nbytes)
        if total > self._caps.local_bytes:
            raise ValueError(
                f"{self.signature.name} would use {total} bytes of local memory, "
                f"{self.signature.local_bytes} of them for its own variables, and "
                f"{self._device} has {self._caps.local_bytes}"
            )
