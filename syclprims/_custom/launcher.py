"""A user's kernel built for one target: it checks each argument against the signature."""

import dataclasses
import math
import struct
import weakref
from collections.abc import Callable, Container, Sequence
from typing import Any, TypeAlias

from syclprims._core.cache import BoundedCache
from syclprims._core.plan import MAX_WORK_ITEMS, Program
from syclprims._core.specs import Shape
from syclprims._custom.arguments import Local
from syclprims._custom.packing import describe, pack, scalar_format
from syclprims._custom.pointers import Pointer
from syclprims._custom.signature import Parameter, choose_entry, read_signatures
from syclprims._custom.work_sizes import as_sizes, check_sizes, required_group, tiny_group
from syclprims._errors import BuildError, warn
from syclprims._ops.call import contiguous_copy, copy_into
from syclprims._runtime.arrays import UsmArray, require_writable, usm_array
from syclprims._runtime.kernel_arguments import by_value, local_memory, pointer_to
from syclprims._runtime.private import address_of
from syclprims._runtime.programs import LARGE_BUFFER_BYTES, build_kernel, spirv_of
from syclprims._runtime.stream import Stream
from syclprims._variants.launching import MAX_PARAMETER_BYTES
from syclprims.selector import Explanation

# A checked launch: dpctl's arguments; by position, each array to copy in first, and whether to copy
# it back; and whether an allocation has 4 GB or more.
_Checked: TypeAlias = tuple[list[Any], dict[int, tuple[UsmArray, bool]], bool]
# In SYCL's order, as `Stream.submit` takes them.
_Ranges: TypeAlias = tuple[list[int], list[int] | None]


class Launcher:
    def __init__(self, stream: Stream, program: Program) -> None:
        """An empty `program.entry` stands for the source's only kernel."""
        self._caps, self._device = stream.caps, stream.target.device
        signatures = read_signatures(spirv_of(self._device, program, debug=True))
        self.signature = choose_entry(signatures, program.entry or None)
        self.program = dataclasses.replace(program, entry=self.signature.name)
        self._require_support()
        self._kernel = build_kernel(stream.queue, self.program)
        if self._kernel.num_args != len(self.signature.parameters):
            raise BuildError(
                f"the driver's {self.signature.name} has {self._kernel.num_args} parameters, "
                f"unlike {self.signature}; they must not depend on a macro that the driver defines"
            )
        self._large_kernel: Any = None
        self._may_warn = self._caps.is_gpu
        self._group_limit: int = self._kernel.work_group_size
        self._ranges: BoundedCache[tuple[Shape, Shape | None], _Ranges] = BoundedCache(256)

        self._pointers: list[Pointer] = []
        self._values: list[tuple[int, Callable[[Any], object]]] = []
        self._locals: list[tuple[int, Parameter]] = []
        for position, parameter in enumerate(self.signature.parameters):
            if parameter.space == "value":
                self._values.append((position, _converter(parameter)))
            elif parameter.space == "local":
                self._locals.append((position, parameter))
            else:
                self._pointers.append(Pointer(position, parameter))

    def ranges(self, gws: object, lws: object) -> _Ranges:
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
                f"{self._device.name} this kernel can have {self._group_limit} at most"
            )
        return self._ranges.put(key, ([*total[::-1]], [*group[::-1]] if group else None))

    def check(self, values: Sequence[Any], inputs: Container[int] = ()) -> _Checked:
        """`values` has one item for each parameter. Nothing is queued until `submit`.

        The caller sees to it that the arrays are on one queue. The pointers at the positions
        `inputs` are only read, whether or not they say const.
        """
        arguments: list[Any] = [None] * len(values)
        staged = {}
        large = False
        for pointer in self._pointers:
            position, parameter = pointer.position, pointer.parameter
            array = usm_array(values[position], parameter.name)
            known = array is pointer.last_whole()
            if known and (parameter.const or array.flags.writable):
                arguments[position] = array.usm_data
                continue
            pointer.check(array, self.signature.name)
            if pointer.takes_in_place(array):
                memory = arguments[position] = pointer_to(array)
                if array.usm_data.nbytes >= LARGE_BUFFER_BYTES:
                    large = True
                elif memory is array.usm_data:
                    pointer.last_whole = weakref.ref(array)
            else:
                written = not (parameter.const or position in inputs)
                if written:
                    require_writable(array, f"the array for `{parameter}`, which is not const,")
                staged[position] = array, written
                large |= array.nbytes >= LARGE_BUFFER_BYTES
        for position, convert in self._values:
            arguments[position] = convert(values[position])
        if self._locals:
            self._check_locals(values, arguments)
        return arguments, staged, large

    def submit(self, stream: Stream, checked: _Checked, ranges: _Ranges) -> None:
        arguments, staged, large = checked
        gws, lws = ranges
        if 0 in gws:
            return
        if large and self._large_kernel is None:
            self._large_kernel = build_kernel(stream.queue, self.program, large_buffers=True)
        kernel = self._large_kernel if large else self._kernel
        if not staged:
            stream.submit(kernel, arguments, gws, lws)
            return
        copies: dict[object, UsmArray] = {}  # one view passed twice is still one piece of memory
        targets = {}
        for position, (array, written) in staged.items():
            view = (address_of(array), array.shape, array.strides, array.dtype)
            if view not in copies:
                copies[view] = contiguous_copy(array)
            arguments[position] = pointer_to(copies[view])
            if written:
                targets[view] = array
        stream.submit(kernel, arguments, gws, lws)
        for view, array in targets.items():
            copy_into(array, copies[view])

    def explain(self, gws: object, lws: object) -> Explanation:
        total, group = self.ranges(gws, lws)
        return Explanation(
            kernel=self.signature.name,
            candidates=(self.signature.name,),
            rejected={},
            source=self.program.source,
            gws=tuple(total[::-1]),
            lws=tuple(group[::-1]) if group else None,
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
        """Says what a driver would refuse without saying why."""
        signature, caps, device = self.signature, self._caps, self._device.name
        for parameter in signature.parameters:
            if parameter.space == "unsupported":
                raise TypeError(
                    f"parameter {parameter.name} of {signature.name} is an image, a sampler, a "
                    "pipe or a queue; only pointers and values can be passed"
                )
        if caps.is_gpu and signature.argument_bytes > MAX_PARAMETER_BYTES:
            raise BuildError(
                f"{signature.name} takes {signature.argument_bytes} bytes of arguments, and a "
                f"GPU's limit is {MAX_PARAMETER_BYTES}; pass large values in an array"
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

    def _check_locals(self, values: Sequence[Any], arguments: list[Any]) -> None:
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
            arguments[position] = local_memory(value.nbytes)
        if total > self._caps.local_bytes:
            raise ValueError(
                f"{self.signature.name} would use {total} bytes of local memory, "
                f"{self.signature.local_bytes} of them for its own variables, and "
                f"{self._device.name} has {self._caps.local_bytes}"
            )


def _converter(parameter: Parameter) -> Callable[[Any], object]:
    """From a value to dpctl's argument. A loop that passes the same number gets the same one."""
    ctype, name = parameter.type, parameter.name
    if ctype.kind != "scalar":
        return lambda value: by_value(pack(ctype, value, name))
    pack_number = scalar_format(ctype).pack
    last: tuple[object, object] = (object(), None)

    def convert(value: Any) -> object:
        nonlocal last
        number, argument = last
        if value is number:
            return argument
        if type(value) is float or type(value) is int:
            try:
                argument = by_value(pack_number(value))
            except (struct.error, OverflowError):
                pass  # the general way says what is wrong
            else:
                last = value, argument
                return argument
        return by_value(pack(ctype, value, name))

    return convert
