"""`CustomPrimitive`: clDNN's custom_gpu_primitive."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from syclprims._custom.arguments import Layout
from syclprims._custom.defines import with_user_defines
from syclprims._custom.openvino.layer_xml import read_layer
from syclprims._custom.packing import describe
from syclprims._custom.planning import CustomPlan, Declaration, OutputLayouts, WorkSizes
from syclprims._custom.primitive_calls import PrimitiveCalls
from syclprims._custom.sources import Sources, load, require_text
from syclprims._dispatch.tracers import recordable
from syclprims._explanation import Explanation


class CustomPrimitive:
    """An operation made of a user's OpenCL C kernel. Declared once, it allocates its outputs.

    The kernel gets clDNN's defines, such as `INPUT0_TYPE` and `OUTPUT0_DIMS`. Its body is trusted
    code: nothing stops it from reading or writing outside an array.

    A formula is integer arithmetic over `B F Y X`, the extents of output 0. A function of the
    layouts takes one `Layout` for each input and then, except for `output_layout`, one for each
    output. Its results are remembered.

    Args:
        sources: The code as a str, a `pathlib.Path` to it, or a list of these to join in order.
        entry: The kernel's name, or None if the source has one kernel.
        arguments: What each of the kernel's parameters gets: an `Input`, `Output`, `Scratch` or
            `Local`, a constant array, a scalar, a formula, or a function of the layouts.
        output_layout: A `Layout`, one for each output, or a function of the layouts that gives
            these. The default is input 0's.
        build_options: As `clBuildProgram` takes them.
        defines: Macros by name, as for `Kernel`.
        gws: Up to three ints or formulas, or a function of the layouts. The default is the number
            of elements in output 0.
        lws: Likewise. By default it is the kernel's required size, or the driver's choice.

    Examples:
        >>> source = '''
        ... kernel void add(global const INPUT0_TYPE *a, global const INPUT1_TYPE *b,
        ...                 global OUTPUT0_TYPE *sum) {
        ...     size_t i = get_global_id(0);
        ...     sum[i] = a[i] + b[i];
        ... }'''
        >>> add = sp.CustomPrimitive(source, "add", [sp.Input(0), sp.Input(1), sp.Output(0)])
        >>> print(add(dpnp.arange(3), dpnp.full(3, 10)))
        [10 11 12]
    """

    __module__ = "syclprims"

    def __init__(
        self,
        sources: Sources,
        entry: str | None,
        arguments: Sequence[object],
        *,
        output_layout: OutputLayouts = None,
        build_options: str = "",
        defines: Mapping[str, object] | None = None,
        gws: WorkSizes = None,
        lws: WorkSizes = None,
    ) -> None:
        program = load(sources, entry, require_text(build_options, "build_options"))
        program = with_user_defines(program, defines)
        self._declaration = Declaration(program, arguments, output_layout, gws, lws)
        self._calls = PrimitiveCalls(self._declaration)

    @classmethod
    def from_xml(
        cls,
        path: str | os.PathLike[str],
        name: str | None = None,
        *,
        params: Mapping[str, object] | None = None,
        output_layout: OutputLayouts = None,
        zeroed: bool = True,
    ) -> Self:
        """Loads one of OpenVINO's GPU custom layers.

        Args:
            path: The XML file. Its sources are found relative to it.
            name: Which `CustomLayer`. It may be left out when the file has one.
            params: What a model would supply: a value for each `Define`'s `param`, and an array
                for each `Data`'s `name`.
            output_layout: As for the class. The XML's format wins, unless that is `ANY`.
            zeroed: Whether new outputs and internal tensors start as zeros, as a layer that adds
                to them needs. False saves a launch for each, if the kernel writes all that is read.

        Raises:
            ValueError: The file is malformed, or `params` does not suit it.

        Examples:
            >>> import pathlib, tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     _ = pathlib.Path(folder, "scale.cl").write_text('''
            ...         kernel void scale(global const float *x, global float *y) {
            ...             y[get_global_id(0)] = FACTOR * x[get_global_id(0)];
            ...         }''')
            ...     _ = pathlib.Path(folder, "scale.xml").write_text('''
            ...         <CustomLayer name="Scale" type="SimpleGPU" version="1">
            ...           <Kernel entry="scale">
            ...             <Source filename="scale.cl"/>
            ...             <Define name="FACTOR" type="float" param="factor" default="1"/>
            ...           </Kernel>
            ...           <Buffers>
            ...             <Tensor arg-index="0" type="input" port-index="0"/>
            ...             <Tensor arg-index="1" type="output" port-index="0"/>
            ...           </Buffers>
            ...         </CustomLayer>''')
            ...     xml = f"{folder}/scale.xml"
            ...     half = sp.CustomPrimitive.from_xml(xml, params={"factor": 0.5})
            >>> print(half(dpnp.arange(3, dtype="float32")))
            [0.  0.5 1. ]
        """
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"path must be a str or a pathlib.Path, not {describe(path)}")
        if not isinstance(params, Mapping | None):
            raise TypeError(f"params must be a dict, not {describe(params)}")
        layer = read_layer(Path(path), name, params or {}, bool(zeroed))
        primitive = cls(
            layer.sources,
            layer.entry,
            layer.arguments,
            output_layout=output_layout,
            build_options=layer.options,
            defines=layer.defines,
            gws=layer.gws,
            lws=layer.lws,
        )
        primitive._declaration.output_formats = layer.output_formats
        return primitive

    @recordable
    def __call__(self, /, *inputs: object, out: object = None, **scalars: object) -> Any:
        """Queues the kernel, in order with dpnp's work.

        Args:
            *inputs: dpnp arrays, whose axes are b, f, y, x.
            out: An array to write to, or a tuple with one for each output.
            **scalars: Values that replace declared ones, by the names of the kernel's parameters.

        Returns:
            The output, or a tuple of several. Each has its layout's shape, and the strides of its
            format.
        """
        return self._calls.run(inputs, out, scalars)

    def plan(self, *inputs: Layout) -> CustomPlan:
        """What a call with inputs of these layouts would do. It needs no device.

        Returns:
            An object with `inputs` and `outputs` (layouts), `arguments`, `gws`, `lws`, and the
            `program` with its `source`, `entry` and `options`.

        Examples:
            >>> pool = sp.CustomPrimitive(
            ...     "/* compiled only when called */", "pool", [sp.Input(0), sp.Output(0)],
            ...     output_layout=lambda x: sp.Layout(x.shape[:2], x.dtype), gws="F, B")
            >>> plan = pool.plan(sp.Layout((8, 3, 32, 32), "float32"))
            >>> plan.outputs[0].shape, plan.gws
            ((8, 3), (3, 8))
        """
        for layout in inputs:
            if not isinstance(layout, Layout):
                raise TypeError(f"plan takes an sp.Layout for each input, not {describe(layout)}")
        return self._declaration.plan(inputs)

    def __repr__(self) -> str:
        return f"<CustomPrimitive {self._declaration.name}>"

    def __getstate__(self) -> Declaration:
        """Pickles without what is built, so that a spawned worker can be sent one."""
        return self._declaration

    def __setstate__(self, declaration: Declaration) -> None:
        self._declaration, self._calls = declaration, PrimitiveCalls(declaration)

    def _explain(self, /, *inputs: object, out: object = None, **scalars: object) -> Explanation:
        return self._calls.explain(inputs, out, scalars)
