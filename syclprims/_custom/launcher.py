"""A user's kernel built for one queue: it checks each argument against the signature."""

import dataclasses
import math
import struct
from collections.abc import Callable, Container, Sequence
from typing import Any, NoReturn, TypeAlias

from syclprims._core.cache import BoundedCache
from syclprims._core.plan import MAX_WORK_ITEMS, Program
from syclprims._core.specs import Shape
from syclprims._custom.arguments import Local
from syclprims._custom.c_types import C_NAMES
from syclprims._custom.packing import describe, pack, scalar_format
from syclprims._custom.signature import Parameter, choose_entry, read_signatures
from syclprims._custom.work_sizes import as_sizes, check_sizes, required_group
from syclprims._errors import BuildError
from syclprims._ops.staging import contiguous_copy, copy_into
from syclprims._runtime.arrays import UsmArray, common_queue, require_writable, usm_array
from syclprims._runtime.devices import Queue
from syclprims._runtime.kernel_arguments import by_value, local_memory, pointer_to
from syclprims._runtime.private import address_of
from syclprims._runtime.programs import LARGE_BUFFER_BYTES, build_kernel, spirv_of
from syclprims._runtime.stream import stream_of
from syclprims.selector import Explanation

# A checked launch: dpctl's arguments; by position, each array to copy in first, and whether to copy
# it back; and whether an allocation has 4 GB or more.
_Checked: TypeAlias = tuple[list[Any], dict[int, tuple[UsmArray, bool]], bool]
# In SYCL's order, as `Stream.submit` takes them.
_Ranges: TypeAlias = tuple[list[int], list[int] | None]


class Launcher:
    def __init__(self, queue: Queue, program: Program) -> None:
        """An empty `program.entry` stands for the source's only kernel."""
        self._stream = stream_of(queue)
        self._queue = queue
        signatures = read_signatures(spirv_of(queue.sycl_device, program, debug=True))
        self.signature = choose_entry(signatures, program.entry or None)
        self.program = dataclasses.replace(program, entry=self.signature.name)
        self._require_support()
        self._kernel = build_kernel(queue, self.program)
        self._large_kernel: Any = None
        self._group_limit: int = self._kernel.work_group_size
        self._ranges: BoundedCache[tuple[Shape, Shape | None], _Ranges] = BoundedCache(256)

        self._pointers: list[tuple[int, Parameter, frozenset[Any]]] = []
        self._values: list[tuple[int, Callable[[Any], bytes]]] = []
        self._locals: list[tuple[int, Parameter]] = []
        for position, parameter in enumerate(self.signature.parameters):
            if parameter.space == "value":
                self._values.append((position, _packer(parameter)))
            elif parameter.space == "local":
                self._locals.append((position, parameter))
            else:
                self._pointers.append((position, parameter, parameter.type.array_dtypes()))

    def launch(self, values: Sequence[object], gws: object, lws: object) -> None:
        """`values` has one item for each parameter. Nothing is queued unless all are right."""
        ranges = self.ranges(gws, lws)
        self.submit(self.check(values), ranges)

    def ranges(self, gws: object, lws: object) -> _Ranges:
        required = self.signature.group_size
        if lws is None and type(gws) is int and 0 <= gws <= MAX_WORK_ITEMS and not required:
            return [gws], None
        key = total, group = as_sizes(gws, "gws"), None if lws is None else as_sizes(lws, "lws")
        if known := self._ranges.get(key):
            return known
        if required:
            group = required_group(required, total, group)
        check_sizes(total, group)
        if group and math.prod(group) > self._group_limit:
            raise ValueError(
                f"lws={group} is a group of {math.prod(group)} work-items, and on "
                f"{self._queue.sycl_device.name} this kernel can have {self._group_limit} at most"
            )
        return self._ranges.put(key, ([*total[::-1]], [*group[::-1]] if group else None))

    def check(self, values: Sequence[Any], inputs: Container[int] = ()) -> _Checked:
        """The pointers at the positions `inputs` are only read, whether or not they say const."""
        arguments: list[Any] = [None] * len(values)
        staged = {}
        large = False
        for position, parameter, dtypes in self._pointers:
            array = usm_array(values[position], parameter.name)
            if array.sycl_queue != self._queue:
                common_queue([usm_array(values[at], p.name) for at, p, _ in self._pointers])
            if array.dtype not in dtypes:
                self._refuse_dtype(parameter, array)
            if parameter.type.kind != "scalar":
                _require_whole_items(parameter, array)
            flags = array.flags
            in_place = flags.c_contiguous and (parameter.const or flags.writable)
            if in_place and not address_of(array) % parameter.alignment:
                arguments[position] = pointer_to(array)
                large |= array.usm_data.nbytes >= LARGE_BUFFER_BYTES
            else:
                written = not (parameter.const or position in inputs)
                if written:
                    require_writable(array, f"the array for `{parameter}`, which is not const,")
                staged[position] = array, written
                large |= array.nbytes >= LARGE_BUFFER_BYTES
        for position, packer in self._values:
            arguments[position] = by_value(packer(values[position]))
        if self._locals:
            self._check_locals(values, arguments)
        return arguments, staged, large

    def submit(self, checked: _Checked, ranges: _Ranges) -> None:
        arguments, staged, large = checked
        if 0 in ranges[0]:
            return
        if large and self._large_kernel is None:
            self._large_kernel = build_kernel(self._queue, self.program, large_buffers=True)
        kernel = self._large_kernel if large else self._kernel
        if not staged:
            self._stream.submit(kernel, arguments, *ranges)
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
        self._stream.submit(kernel, arguments, *ranges)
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

    def _require_support(self) -> None:
        """Says what a driver would refuse without saying why."""
        signature, caps, device = self.signature, self._stream.caps, self._queue.sycl_device.name
        for parameter in signature.parameters:
            if parameter.space == "unsupported":
                raise TypeError(
                    f"parameter {parameter.name} of {signature.name} is an image, a sampler, a "
                    "pipe or a queue; only pointers and values can be passed"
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
        if total > self._stream.caps.local_bytes:
            raise ValueError(
                f"{self.signature.name} would use {total} bytes of local memory, "
                f"{self.signature.local_bytes} of them for its own variables, and "
                f"{self._queue.sycl_device.name} has {self._stream.caps.local_bytes}"
            )

    def _refuse_dtype(self, parameter: Parameter, array: UsmArray) -> NoReturn:
        wanted = " or ".join(sorted(dtype.name for dtype in parameter.type.array_dtypes()))
        raise TypeError(
            f"`{parameter}` of {self.signature.name} takes an array of {wanted}, not of "
            f"{array.dtype}; convert it with astype, or point to {C_NAMES[array.dtype]}"
        )


def _packer(parameter: Parameter) -> Callable[[Any], bytes]:
    ctype, name = parameter.type, parameter.name
    if ctype.kind != "scalar":
        return lambda value: pack(ctype, value, name)
    pack_number = scalar_format(ctype).pack

    def pack_scalar(value: Any) -> bytes:
        try:
            if type(value) is float or type(value) is int:
                return pack_number(value)
        except (struct.error, OverflowError):
            pass  # the general way says what is wrong
        return pack(ctype, value, name)

    return pack_scalar


def _require_whole_items(parameter: Parameter, array: UsmArray) -> None:
    """Catches the usual ways to overlook OpenCL C's padding."""
    ctype = parameter.type
    if ctype.kind == "vector" and ctype.count == 3 and array.shape[-1:] == (3,):
        raise ValueError(
            f"the array for `{parameter}` has shape {array.shape}, but a {ctype.name} takes the "
            "room of four; pad the last axis to 4, or use a scalar pointer and vload3"
        )
    if ctype.members and ctype.nbytes and array.nbytes % ctype.nbytes:
        raise ValueError(
            f"the array for `{parameter}` has {array.nbytes} bytes, which is not a multiple of "
            f"the {ctype.nbytes} that {ctype.name} has with its padding"
        )
