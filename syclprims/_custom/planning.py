"""Works out a `CustomPrimitive`'s outputs, defines and sizes from its inputs' layouts alone."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from syclprims._custom.arguments import (
    ANY_FORMAT,
    FORMATS,
    Input,
    Layout,
    Local,
    Output,
    Scratch,
    whole_number,
)
from syclprims._custom.defines import as_4d, builtin_defines, shape_words
from syclprims._custom.formulas import Extent, Formula, parse
from syclprims._custom.packing import describe
from syclprims._custom.work_sizes import as_sizes, check_sizes
from syclprims._ir.plan import Program
from syclprims._ir.specs import DType, Shape

Layouts: TypeAlias = Layout | Sequence[Layout]
OutputLayouts: TypeAlias = Layouts | Callable[..., Layouts] | None
WorkSizes: TypeAlias = int | str | Formula | Sequence[int | str] | Callable[..., Any] | None


@dataclass(frozen=True)
class CustomPlan:
    """What a `CustomPrimitive` does for inputs of given layouts.

    Attributes:
        program: The whole source with its defines, the entry point and the options.
        inputs: The inputs' layouts, as the kernel sees them.
        outputs: The outputs' layouts.
        arguments: The declared arguments, with each formula and function worked out.
        gws: The global size, in OpenCL's order.
        lws: The size of a work-group, or None to leave it to the kernel and the driver.
    """

    program: Program
    inputs: tuple[Layout, ...]
    outputs: tuple[Layout, ...]
    arguments: tuple[object, ...]
    gws: Shape
    lws: Shape | None


class Declaration:
    """A `CustomPrimitive`'s arguments, checked."""

    def __init__(
        self,
        program: Program,
        arguments: Sequence[object],
        output_layout: OutputLayouts,
        gws: WorkSizes,
        lws: WorkSizes,
    ) -> None:
        if not isinstance(arguments, list | tuple):
            raise TypeError(f"arguments must be a list, not {describe(arguments)}")
        self.name = program.entry or "the primitive"
        self._program = program
        self._shape_words = shape_words(program.source, program.options)
        self.arguments = [_declared(*pair) for pair in enumerate(arguments)]
        self._input_formats = _input_formats(arguments)
        self._input_count = max(self._input_formats, default=-1) + 1
        self._output_count = _count_outputs(arguments)
        self._gws, self._lws = _work_sizes(gws, "gws"), _work_sizes(lws, "lws")
        self._output_layout = output_layout
        self.output_formats: Mapping[int, str] = {}
        """Formats that overrule those of `output_layout`, as a layer's XML does."""
        if output_layout is not None and not callable(output_layout):
            self._as_outputs(output_layout)

    def layout_of(self, index: int, shape: Shape, strides: Shape, dtype: DType) -> Layout:
        """The layout of the array that is input `index`, if the kernel takes any; else C order."""
        if self._input_formats.get(index) == ANY_FORMAT and len(shape) <= 4:
            for layout in (Layout(shape, dtype, format) for format in FORMATS):
                steps = zip(shape, strides, layout.strides, strict=True)
                if all(extent == 1 or stride == wanted for extent, stride, wanted in steps):
                    return layout
        return Layout(shape, dtype)

    def plan(self, given: Sequence[Layout]) -> CustomPlan:
        if len(given) != self._input_count and not self._has_use_for(len(given) - 1):
            raise TypeError(f"{self.name} takes {self._input_count} inputs, not {len(given)}")
        inputs = _reformat(given, self._input_formats)
        outputs = _reformat(self._outputs(inputs), self.output_formats)
        tensors = {f"INPUT{index}": layout for index, layout in enumerate(inputs)}
        tensors |= {f"OUTPUT{index}": layout for index, layout in enumerate(outputs)}

        gws = _sizes(self._gws, "gws", tensors) or (outputs[0].size,)
        lws = _sizes(self._lws, "lws", tensors)
        check_sizes(gws, lws)
        arguments = tuple(
            _resolve(argument, f"arguments[{position}]", tensors)
            for position, argument in enumerate(self.arguments)
        )
        source = builtin_defines(tensors, gws, lws, self._shape_words) + self._program.source
        program = dataclasses.replace(self._program, source=source)
        return CustomPlan(program, inputs, outputs, arguments, gws, lws)

    def _has_use_for(self, index: int) -> bool:
        """Whether an input past those that are bound may still lend its layout to something."""
        if index < self._input_count:
            return False
        if index == 0 or callable(self._output_layout) or f"INPUT{index}_" in self._program.source:
            return True
        return any(
            isinstance(step, Extent) and step.tensor == f"INPUT{index}"
            for formula in (self._gws, self._lws, *self.arguments)
            if isinstance(formula, Formula)
            for step in formula.steps
        )

    def _outputs(self, inputs: Sequence[Layout]) -> Sequence[Layout]:
        declared = self._output_layout
        if declared is None:
            if not inputs:
                raise TypeError(f"{self.name} has no input 0, so it needs output_layout")
            return [inputs[0]] * self._output_count
        if callable(declared):
            names = [f"INPUT{index}" for index in range(len(inputs))]
            declared = _call(declared, "output_layout", dict(zip(names, inputs, strict=True)))
        return self._as_outputs(declared)

    def _as_outputs(self, declared: object) -> Sequence[Layout]:
        if isinstance(declared, Layout):
            return [declared] * self._output_count
        if not isinstance(declared, list | tuple) or not all(
            isinstance(layout, Layout) for layout in declared
        ):
            raise TypeError(
                f"output_layout must give an sp.Layout or a list of them, not {describe(declared)}"
            )
        if len(declared) != self._output_count:
            raise ValueError(
                f"output_layout gives {len(declared)} layouts for {self._output_count} outputs"
            )
        return declared


def _declared(position: int, argument: object) -> object:
    if isinstance(argument, str):
        return parse(argument, f"arguments[{position}]")
    if isinstance(argument, type):
        raise TypeError(f"arguments[{position}] is a class; write it as in sp.Input(0)")
    # A host array goes to a device only at the first call, by when the user may have changed it.
    return argument.copy() if isinstance(argument, np.ndarray | list) else argument


def _input_formats(arguments: Sequence[object]) -> dict[int, str]:
    formats: dict[int, str] = {}
    for bound in arguments:
        if (
            isinstance(bound, Input)
            and formats.setdefault(bound.index, bound.format) != bound.format
        ):
            raise ValueError(
                f"input {bound.index} is bound as {formats[bound.index]} and as {bound.format}; "
                "it can have only one format"
            )
    return formats


def _count_outputs(arguments: Sequence[object]) -> int:
    indices = sorted({bound.index for bound in arguments if isinstance(bound, Output)})
    if not indices or indices[-1] >= len(indices):
        raise ValueError(
            f"the arguments bind the outputs {indices}; they must bind Output(0), "
            "and any others without a gap"
        )
    return len(indices)


def _reformat(layouts: Sequence[Layout], formats: Mapping[int, str]) -> tuple[Layout, ...]:
    return tuple(
        layout
        if (format := formats.get(index, ANY_FORMAT)) == ANY_FORMAT
        else Layout(layout.shape, layout.dtype, format)
        for index, layout in enumerate(layouts)
    )


def _work_sizes(declared: Any, name: str) -> Any:
    """None, a function, a `Formula` or sizes."""
    if isinstance(declared, list | tuple) and any(isinstance(size, str) for size in declared):
        declared = ", ".join(map(str, declared))
    if isinstance(declared, str):
        return parse(declared, name, most=3) if declared.strip() else None
    if declared is None or callable(declared) or isinstance(declared, Formula):
        return declared
    return as_sizes(declared, name)


def _sizes(declared: Any, name: str, tensors: Mapping[str, Layout]) -> Shape | None:
    if isinstance(declared, Formula):
        return as_sizes(_evaluate(declared, tensors), f"{name}={declared!r}")
    sizes = _call(declared, name, tensors) if callable(declared) else declared
    return None if sizes is None else as_sizes(sizes, name)


def _resolve(argument: object, name: str, tensors: Mapping[str, Layout]) -> object:
    if isinstance(argument, Formula):
        return _evaluate(argument, tensors)[0]
    if isinstance(argument, Local):
        return Local(whole_number(_resolve(argument.nbytes, name, tensors), name))
    if isinstance(argument, Scratch):
        size = whole_number(_resolve(argument.size, name, tensors), name)
        return dataclasses.replace(argument, size=size)
    return _call(argument, name, tensors) if callable(argument) else argument


def _evaluate(formula: Formula, tensors: Mapping[str, Layout]) -> Shape:
    def extent(wanted: Extent, lacking: int = 0) -> int:
        """As in OpenVINO, an axis that is lacking from the right has an extent of 0."""
        if wanted.tensor not in tensors:
            raise ValueError(
                f"the formula {formula!r} needs {wanted.tensor}; there are: {', '.join(tensors)}"
            )
        if wanted.axis < 0:
            return ((lacking,) * 4 + tensors[wanted.tensor].shape)[wanted.axis]
        return as_4d(wanted.tensor, tensors[wanted.tensor]).shape[wanted.axis]

    values = formula.evaluate(extent)
    if 0 in values and 0 not in formula.evaluate(functools.partial(extent, lacking=1)):
        raise ValueError(
            f"the formula {formula!r} gives {values}, so nothing would run: with "
            'dim="input", X is the last axis and one that the input lacks is 0; name only those '
            "that it has, or reshape it to four axes"
        )
    return values


def _call(function: Callable[..., Any], name: str, tensors: Mapping[str, Layout]) -> Any:
    try:
        inspect.signature(function).bind(*tensors)
    except TypeError:
        raise TypeError(
            f"the function for {name} must take one layout for each of {', '.join(tensors)}"
        ) from None
    return function(*tensors.values())
