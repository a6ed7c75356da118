"""An ElementwiseKernel as a map."""

import math
import re
from collections.abc import Sequence
from typing import Any

from syclprims._core import loops
from syclprims._core.dtypes import INT64, Element
from syclprims._core.problems import Job, MapProblem, Operand, Role
from syclprims._core.specs import ArraySpec, DeviceCaps, Shape, c_strides
from syclprims._problems import fused_reading as reading
from syclprims._problems.arguments import operand, result_spec
from syclprims._problems.fused import Definition, Signature, common_shape, spread_strides
from syclprims._problems.fused_code import UserCode, Value, loaded, stored_results

# With only raw arrays it is the one operand, and the kernels size their work by its element.
_COUNTER = Operand("counter", Role.COUNTER, element=Element("index_t", 4))
# Also matches `if (` and `for (`.
_CALL_OR_INDEX = re.compile(r"\w\s*[(\[]")


class Elementwise(Definition):
    def __init__(
        self,
        in_params: str,
        out_params: str,
        operation: str,
        name: str = "kernel",
        preamble: str = "",
    ) -> None:
        snippets = {"preamble": preamble, "operation": operation}
        super().__init__(name, in_params, out_params, snippets, reserved=["i"])

    def job(self, caps: DeviceCaps, *arguments: Any, size: int | None = None) -> tuple[Job, bytes]:
        """The job and its scalars. Its slots are the inputs that are arrays, then the outputs."""
        return self._job_and_scalars(caps, arguments, size)

    def _in_step(self, signature: Signature) -> tuple[int, ...]:
        if any(p.raw for p in signature.outputs):
            return ()
        return tuple(p.slot for p in signature.inputs if not (p.raw or p.is_scalar))

    def _keeps_old_value(self, name: str) -> bool:
        """Whether what an output held can matter: it may be read, or left as it is."""
        # A macro may do either. If it doesn't, the compiler drops the load.
        has_macros = "#" in self.snippets["preamble"]
        return has_macros or not reading.overwrites(name, self.snippets["operation"])

    def _job(
        self, caps: DeviceCaps, signature: Signature, specs: Sequence[Any], *options: Any
    ) -> Job:
        inputs, outputs, _ = signature
        (size,) = options
        shape = _loop_shape(signature, specs, size)
        code = UserCode(self.name, self.snippets, signature, caps)
        targets, writers, readers = [], [], []
        seen, results = code.sizes(ind=math.prod(shape)), []

        for p in outputs:
            given = specs[p.slot]
            if p.raw and not given and size is None:
                raise ValueError(f"{p.name} is raw, so its size is unknown; pass it as an array")
            target = given if p.raw and given else result_spec(p.dtype, shape, given)
            targets.append(target)
            if p.raw:
                seen += code.raw(p, target, writable=True)
                continue
            writers.append((operand(f"array{p.slot}", Role.OUTPUT, p.slot, target), target.strides))
            if given and self._keeps_old_value(p.name):
                readers.append((operand(f"old{p.slot}", Role.INPUT, p.slot, given), given.strides))
                results.append(loaded(p, "old"))
            else:
                results.append(Value.of(p.name, p.dtype))

        sources = []
        for p in inputs:
            seen += code.raw(p, specs[p.slot]) if p.raw else [loaded(p)]
            if not (p.raw or p.is_scalar):
                array = specs[p.slot]
                source = operand(f"array{p.slot}", Role.INPUT, p.slot, array)
                sources.append((source, spread_strides(array, shape)))
        walked = [*writers, *sources, *readers]
        if code.mentions("i") or not writers:
            walked.insert(len(walked) if writers else 0, (_COUNTER, c_strides(shape)))
            seen.append(Value.of("i", INT64, "at.of[AT_counter]"))

        hooks = f"""
INLINE outputs_t map(context_t c, inputs_t in, position_t at)
{{
    const _results_t results = {code.statements("operation", seen, results)};
    return {stored_results([p for p in outputs if not p.raw], "results")};
}}"""
        problem = MapProblem.over(
            loops.axes_of(shape, *(strides for _, strides in walked)),
            [each for each, _ in walked],
            family="map",
            dtype=next(p.dtype for p in (*inputs, *outputs) if not p.is_scalar),
            hooks=hooks,
            buffers=tuple(code.buffers),
            scalars=sum(p.is_scalar for p in inputs),
            constants=code.constants,
            user_code=code.text(),
            plain_arithmetic=not _CALL_OR_INDEX.search(self.snippets["operation"]),
        )
        return Job(problem, len(specs) - len(outputs), tuple(targets))


def _loop_shape(signature: Signature, specs: Sequence[ArraySpec | None], size: int | None) -> Shape:
    """As in CuPy and NumPy, the inputs also broadcast to the outputs that are given."""
    arrays = {
        p.name: spec
        for p in (*signature.inputs, *signature.outputs)
        if not (p.raw or p.is_scalar) and (spec := specs[p.slot])
    }
    if size is None:
        if not arrays:
            raise ValueError("no array that isn't raw says how many steps to take; pass size=")
        return common_shape(arrays)
    if arrays:
        raise ValueError(
            f"size is {size}, but {next(iter(arrays))} is not raw, so its shape sets the loop's; "
            "leave size out"
        )
    if not 0 <= size < 2**62:
        raise ValueError(f"size is {size}; it must be from 0 to 2**62 - 1")
    return (size,)
