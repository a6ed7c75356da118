"""A search in a sorted array. `fuse` runs `searchsorted` on this; it has no public name."""

import functools

from syclprims._dispatch.calls import Call, operation
from syclprims._ir import dtypes, loops
from syclprims._ir.dtypes import INT64
from syclprims._ir.expressions import Apply, Load, Opaque, Outputs, Variable
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor, Functors
from syclprims._ir.jobs import Job, Out
from syclprims._ir.lookups import table_axis
from syclprims._ir.problems import MapProblem, Operand, Problem, Role, TableAxis
from syclprims._ir.sources import instantiate
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._ir.views import View
from syclprims._runtime.arrays import as_array
from syclprims._runtime.backend import Array


@operation
def insertion_places(
    table: Array,
    values: Array,
    is_right: bool,
    *,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """As `numpy.searchsorted`, for a table that has elements, and the real dtype of the values."""
    inputs = as_array(table, "table"), as_array(values, "values")
    return Call(insertion_job, inputs, (out,), (is_right,), kernel)


def insertion_job(
    caps: DeviceCaps, table: View, values: View, out: Out, is_right: bool
) -> Job[Problem]:
    if (
        table.ndim != 1
        or not table.size
        or table.dtype != values.dtype
        or table.dtype.char in "eFD"
    ):
        raise ValueError("the table can't be searched for these values")
    target = out.view(INT64, values.shape)
    problem = MapProblem.over(
        loops.axes_of(values.shape, target.strides, values.strides),
        [Operand.of("target", Role.OUTPUT, target), Operand.of("source", Role.INPUT, values)],
        dtype=values.dtype,
        functors=_functors(values.dtype, is_right),
        buffers=(Operand.of("table", Role.BUFFER, table),),
        table_axes=(TableAxis(table.size, table.strides[0]),),
    )
    return Job(problem, (target,))


@functools.cache
def _functors(dtype: DType, is_right: bool) -> Functors:
    table = Variable("c.table", Opaque("global table_t *"))
    place = Apply("insertion_place", INT64, table, table_axis(0), Load("source", dtype))
    names = {"NUMBER": dtypes.value_ctype(dtype), "IS_RIGHT": str(int(is_right))}
    place.header = instantiate("include/insertion.cl", names)
    return Functors(Functor("map", ELEMENT_PARAMETERS, Outputs({"target": place})), is_heavy=True)
