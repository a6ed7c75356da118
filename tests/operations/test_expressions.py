"""Maps made straight from expression trees, against NumPy."""

import itertools

import numpy as np
import pytest
from support.effort import sample
from support.views import DTYPES, FP64, assert_same, put

from syclprims._dispatch.calls import Call, run
from syclprims._ir import dtypes, loops, ufuncs
from syclprims._ir.expressions import Constant, Load, Outputs, cast
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor, Functors
from syclprims._ir.jobs import Job
from syclprims._ir.lookups import Entry, Lookup, Row
from syclprims._ir.problems import FAULT, MapProblem, Operand, Role, TableAxis
from syclprims._runtime.arrays import as_array


def evaluate(results, *arrays, table=None):
    """The expressions `results` of 1-D inputs in0, in1 and so on, and of a table."""
    outputs = {f"out{k}": result for k, result in enumerate(results)}
    given = {f"in{k}": values for k, values in enumerate(arrays)}
    given |= {} if table is None else {"table": table}

    def job_of(caps, *specs):
        inputs = specs[: len(given)]
        targets = tuple(
            out.view(e.dtype, arrays[0].shape)
            for e, out in zip(results, specs[len(given) :], strict=True)
        )
        roles = [Role.INPUT] * len(arrays) + [Role.TABLE] * (table is not None)
        roles += [Role.OUTPUT] * len(results)
        operands = [*map(Operand.of, [*given, *outputs], roles, inputs + targets)]
        operands.reverse()  # an output comes first
        problem = MapProblem.over(
            [loops.Axis(arrays[0].size, tuple(int(o.role is not Role.TABLE) for o in operands))],
            operands,
            dtype=arrays[0].dtype,
            functors=Functors(Functor("map", ELEMENT_PARAMETERS, Outputs(outputs))),
            buffers=(FAULT,),
            table_axes=() if table is None else (*map(TableAxis, *inputs[-1][2:4]),),
        )
        return Job(problem, targets, checks_inline=True)

    def raise_fault():
        raise IndexError

    inputs = tuple(as_array(put(values), name) for name, values in given.items())
    return run(Call(job_of, inputs, (None,) * len(results), (), raise_fault=raise_fault))


def edge_values(dtype):
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return [*np.array([0, 1, 2, 7, 64, -1, -7]).astype(dtype).tolist(), limits.min, limits.max]
    if dtype.kind == "c":
        return [0, 1, -2.5j, 3 + 4j, -0.1 + 7j]
    return [0, 1] if dtype.kind == "b" else [0, -0.0, 0.1, 1, -1, 2.5, -7, np.inf, -np.inf, np.nan]


def functions_of(*arguments):
    """Each function that NumPy and we have for these, and that the device can store."""
    for name in sorted(ufuncs.FUNCTIONS.keys() & vars(np).keys()):
        used = arguments[: getattr(np, name).nin]
        try:
            result = ufuncs.ufunc(name, *used)
        except TypeError:
            continue
        if FP64 or not any(dtypes.needs_fp64(node.dtype) for node in result.nodes()):
            yield name, result


MIXED = list(itertools.permutations(DTYPES, 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    "pair", [*zip(DTYPES, DTYPES, strict=True), ("i8", "u8"), *sample(MIXED, 3)], ids=str
)
def test_every_function_is_numpys(pair):
    types = [np.dtype(code) for code in pair]
    if dtypes.needs_fp64(np.result_type(*types)) and not FP64:
        pytest.skip("NumPy computes this pair in float64")
    values = zip(*itertools.product(*map(edge_values, types)), strict=True)
    arrays = [np.array(each, dtype) for each, dtype in zip(values, types, strict=True)]
    functions = dict(functions_of(*map(Load, ("in0", "in1"), types)))
    assert {"add", "multiply", "equal"} <= functions.keys()
    for names in np.array_split([*functions], 2):  # as many outputs as a kernel's arguments hold
        results = evaluate([functions[name] for name in names], *arrays)
        for name, result in zip(names, results, strict=True):
            function, got = getattr(np, name), result.asnumpy()
            # NumPy refuses a negative exponent of an integer.
            defined = arrays[1] >= 0 if name == "power" and got.dtype.kind == "i" else ...
            with np.errstate(all="ignore"):
                want = function(*(array[defined] for array in arrays[: function.nin]))
            assert got.dtype == want.dtype, name
            if want.dtype.kind in "fc":
                tolerance = 16 * float(np.finfo(want.dtype).eps)
                np.testing.assert_allclose(got[defined], want, rtol=tolerance, err_msg=name)
            else:
                np.testing.assert_array_equal(got[defined], want, err_msg=name)


@pytest.mark.parametrize("source", ["f4", "i8", "c8", "?"])
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_casts_are_numpys(source):
    x = np.array([0, 1, 2.5, 100, 127.9]).astype(source)
    results = evaluate([cast(Load("in0", x.dtype), np.dtype(code)) for code in DTYPES], x)
    for code, result in zip(DTYPES, results, strict=True):
        assert_same(result, x.astype(code))


def test_each_index_of_a_lookup_has_its_own_bounds_mode():
    table = np.arange(2 * 3 * 4 * 5, dtype="f4").reshape(2, 3, 4, 5)
    modes, index = ("raise", "wrap", "clip", "fill"), np.dtype("i4")
    entry = Entry([Row(Load(f"in{k}", index), k, mode) for k, mode in enumerate(modes)])
    element = Lookup("table", table.dtype, entry, Constant(-1, table.dtype))
    indices = np.array([[1, -2, 0], [7, -4, 0], [9, -1, 0], [-5, 4, 5]], index)
    (result,) = evaluate([element], *indices, table=table)
    assert result.asnumpy().tolist() == [table[1, 1, 3, 0], table[0, 2, 0, 4], -1]
    indices[0, 2] = 2
    with pytest.raises(IndexError):
        evaluate([element], *indices, table=table)
