"""Whatever a replayed function can reach may change, and each guard is needed for some change."""

import contextlib
import inspect
import textwrap
from unittest import mock

import dpctl
import dpnp
import numpy as np
import pytest
from support.effort import EFFORT, SEED
from support.random_reaches import COVERING, Reaching, check
from support.replays import counting, replays_among

import syclprims as sp
from syclprims._dispatch.plan_cache import plans
from syclprims._dpnp.replay import names, reach, scans
from syclprims._dpnp.replay.reach import Reach
from syclprims._dpnp.replay.scans import Scan
from syclprims._runtime.sycl.backend import open_queue
from syclprims._tracing import allocations, fragments
from syclprims._tracing.allocations import Allocations
from syclprims._tracing.replays import Replay


@pytest.mark.replays
@pytest.mark.parametrize("seed", range(COVERING))
def test_a_function_is_replayed_until_each_kind_of_change(seed):
    # A GPU's indices aren't read before a replay, and the Level Zero double has no BLAS.
    is_for_cpus = any(f"'{leaf}'" in Reaching(seed).source for leaf in ("index", "strictness"))
    assert check(seed) or (is_for_cpus and open_queue().caps.is_gpu)


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("batch", range(SEED * 100, SEED * 100 + 2 * EFFORT))
def test_random_functions(batch, is_nested):
    with mock.patch.object(fragments, "_LEAST_ROWS", 1):
        for seed in range(COVERING + 20 * batch, COVERING + 20 * (batch + 1)):
            check(seed, is_nested)


@pytest.mark.always
def test_each_kind_of_change_within_another_call():
    with mock.patch.object(fragments, "_LEAST_ROWS", 1):
        for seed in range(COVERING):
            check(seed, is_nested=True)


@contextlib.contextmanager
def edited(function, old, new):
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(old) == 1
    exec("from __future__ import annotations\n" + source.replace(old, new), scope := {})
    original, function.__code__ = function.__code__, scope[function.__name__].__code__
    try:
        yield
    finally:
        function.__code__ = original


def unopened(kind):
    return lambda: mock.patch.dict(reach._OPENERS, {kind: lambda *_: None})


def without(function, old, new="pass"):
    return lambda: edited(function, old, new)


WALK, ARRAYS = Reach.__init__, Allocations.__init__
GUARDS = {
    "an exact value": without(WALK, "key += kind, value", "key.append(kind)"),
    "its type": without(WALK, "key += kind, value", "key.append(value)"),
    "a float's bits": without(WALK, "_bits(value)", "value"),
    "a listed function": without(WALK, "key.append((id(value),))"),
    "the identity of numbers": without(WALK, "if IDENTITY in names.used", "if False"),
    "a complex number": without(reach.atom_key, "_two_bits(value.real, value.imag)", "0"),
    "a NumPy scalar": without(reach.atom_key, "kind, value.tobytes()", "kind"),
    "its class": without(reach.atom_key, "kind, value.tobytes()", "0, value.tobytes()"),
    "a range": without(reach.atom_key, ", value.step", ""),
    "a dtype": without(reach.atom_key, "value.char", "0"),
    "a container's length": without(Reach._add, "self.key.append(added)"),
    "a member's name": without(Reach._add_members, "self.key += found"),
    "a dict's keys": without(Reach._open_dict, "self._open_sequence(value)"),
    "a dict's values": without(Reach._open_dict, "self._add(value.values())"),
    "our operation": without(Reach._open_function, "self.key.append(ref(function))"),
    "a function's attributes": without(Reach._open_function, "if function.__dict__", "if False"),
    "strictness": without(Reach._open_fused, "self.key.append(strict)"),
    "a fused helper": without(Reach._open_fused, "self._add((function,))"),
    "code": without(Reach._open_code, "self.key.append(scan)"),
    "globals": without(Reach._open_code, "if scan.paths", "if False"),
    "defaults": without(Reach._open_code, "(function.__defaults__, f", "(f"),
    "keywords' defaults": without(Reach._open_code, ", function.__kwdefaults__)", ",)"),
    "cells": without(Reach._open_code, "if function.__closure__", "if False"),
    "builtins": without(Reach._global, "function.__builtins__.get(path[0], _MISSING)", "0"),
    "a path through modules": without(Reach._global, "value = vars(value)[path[depth]]"),
    "a class's identity": without(Reach._open_class, "self.key.append(ref(base))"),
    "a class's members": without(Reach._open_class, "self._add_members(vars(base))"),
    "a class's bases": without(Reach._open_class, "cls.__mro__", "cls.__mro__[:1]"),
    "constructors": without(Reach._open_other, "self.needed.add(CONSTRUCTS)"),
    "our kernel": without(Reach._open_other, "self.key.append(ref(value))"),
    "an enum's values": without(Reach._open_class, "(x, x.value)", "(x,)"),
    "a cached property": without(Reach._open_cached_property, "member.func if", "None if"),
    "a class by `__class__`": without(names.Names.__init__, ', "__class__"', ""),
    "a format in a variable": without(WALK, 'if kind is str and "%" in value', "if False"),
    "what NumPy calls": without(WALK, "if id(value) in ATTRIBUTE_USED_BY", "if False"),
    "a dataclass's factories": without(Reach._open_generated, ", *factories", ""),
    "its fields": without(Reach._open_class, "if cls in self._classes or", "if"),
    "its setters": without(Reach._open_class, " or self._names.constructs", ""),
    "its hash": without(Reach._open_class, " or has_mutable_hash", ""),
    "a default's factory": without(Reach._open_default_dict, "self._add((value.default_factory,))"),
    "slots": without(Reach._open_instance, "if slots", "if False"),
    "attributes": without(Reach._open_instance, "if cls.__dictoffset__", "if False"),
    "a named tuple": without(Reach._open_instance, "if issubclass(cls, tuple)", "if False"),
    "inner functions": without(Scan._read_constant, "self._read(value)"),
    "special methods": lambda: mock.patch.object(names, "_ALWAYS", set()),
    "the arrays' allocations": without(
        ARRAYS, "(base, base + nbytes, queue.identity)", "(len(numbers), len(numbers), 0)"
    ),
    "their offsets": without(ARRAYS, "address - base - starts[number], ", ""),
    "their dtypes": without(ARRAYS, ", data.dtype.char", ""),
    "their shapes": without(ARRAYS, "data.shape, ", ""),
    "their strides": without(ARRAYS, "data.strides, ", ""),
    "their writability": without(ARRAYS, ", data.flags.writable", ""),
    "their USM types": without(ARRAYS, ", KINDS[type(memory)]", ""),
    "an index": without(Replay._finds_its_indices, "in self._indices", "in ()"),
}
_OPENED = (
    tuple,
    list,
    set,
    frozenset,
    reach.OrderedDict,
    reach.Namespace,
    slice,
    property,
    staticmethod,
    classmethod,
)
_OPENED += reach.SimpleNamespace, reach.ModuleType, reach.MethodType, reach.partial
GUARDS |= {f"a {kind.__name__}": unopened(kind) for kind in (*_OPENED, reach.fuse.FusedObject)}


@pytest.mark.once
@pytest.mark.replays
@pytest.mark.slow
@pytest.mark.parametrize("guard", GUARDS)
def test_some_change_is_missed_without(guard):
    def check_all():
        for seed in range(COVERING):
            check(seed)

    with GUARDS[guard](), pytest.raises(AssertionError, match="def outer"):
        check_all()
    scans._scans.clear()
    plans.clear()


def key_of(*arrays):
    return Allocations(arrays).key


def test_alignment_and_size_are_guarded():
    """Without these, a kernel would do wrong only on some devices."""
    x = dpnp.zeros(256, dtype="f4")
    assert key_of(x[:64]) == key_of(x[64:128]) != key_of(x[1:65])
    with mock.patch.object(allocations, "LARGE_BUFFER_BYTES", 1024):
        assert key_of(x[:64]) != key_of(dpnp.zeros(64, dtype="f4"))


@pytest.mark.replays
def test_the_queue_is_guarded():
    with_new = sp.fuse(lambda x: x + dpnp.ones(8, dtype="f4"))
    assert replays_among(3, lambda: with_new(dpnp.ones(8, dtype="f4")))[-1]
    other = dpctl.SyclQueue(dpnp.ones(1).sycl_context, dpnp.ones(1).sycl_device)
    with pytest.raises(dpnp.exceptions.ExecutionPlacementError):
        with_new(dpnp.ones(8, dtype="f4", sycl_queue=other))
    on = sp.fuse(lambda queue: dpnp.ones(8, dtype="f4", sycl_queue=queue))
    for queue in (other, dpnp.ones(1).sycl_queue):
        assert replays_among(3, lambda queue=queue: on(queue))[-1]
        assert on(queue).sycl_queue == queue


def test_memory_that_has_two_names_is_not_taken_for_two_arrays():
    def shift(x, y):
        x += 1
        return y * 1

    fused = sp.fuse(shift)
    for _ in range(3):
        fused(dpnp.zeros(8, dtype="f4"), dpnp.zeros(8, dtype="f4"))
    x = dpnp.zeros(16, dtype="f4")
    assert (fused(x[:8], dpnp.from_dlpack(x[:8])) == 1).all()


def test_the_sign_of_zero_with_all_results_kept():
    signed, x = sp.fuse(lambda x, c: dpnp.copysign(x + 1, c)), dpnp.ones(4, dtype="f4")
    results = [signed(x, c) for c in (0.0, 0.0, 0.0, -0.0, 0.0, -0.0)]
    assert [float(each[0]) for each in results] == [2, 2, 2, -2, 2, -2]
    assert len({each.data.ptr for each in results}) == 6


def test_equal_numbers_of_other_types():
    def plus(x, k):
        return x + k

    fused, x = sp.fuse(plus), dpnp.array([True])
    for k in [1] * 3 + [True] * 3 + [1.0] * 3 + [1]:
        np.testing.assert_array_equal(fused(x, k).asnumpy(), plus(x, k).asnumpy(), strict=True)


@pytest.mark.replays
def test_indices_that_go_out_of_bounds_raise():
    lookup, table, ids = sp.fuse(lambda t, i: sp.gather(t, i) * 2), dpnp.arange(9), dpnp.arange(4)
    assert replays_among(3, lambda: lookup(table, ids))[-1]
    ids += 2
    assert lookup(table, ids).tolist() == [4, 6, 8, 10]
    ids += 5
    with pytest.raises(IndexError):
        lookup(table, ids)


def test_an_index_that_the_call_has_written_is_read_each_time():
    @sp.fuse
    def chase(x, at):
        at += 1
        return x[at[0]] * 1

    x, at = dpnp.arange(9), dpnp.zeros(1, dtype="i4")
    assert [int(chase(x, at)) for _ in range(5)] == [1, 2, 3, 4, 5]
    for _ in range(3):
        at[0] = 0
        assert int(chase(x, at)) == 1
    at[0] = 1  # as the recordings read it
    assert int(chase(x, at)) == 2


@pytest.mark.replays
def test_a_change_to_the_class_of_arrays_is_seen():
    total, x = sp.fuse(lambda x: x.sum()), dpnp.ones(4, dtype="f4")
    assert replays_among(3, lambda: total(x))[-1]
    with mock.patch.object(dpnp.ndarray, "sum", return_value="patched"):
        assert total(x) == "patched"
    assert total(x) == 4


@pytest.mark.replays
@pytest.mark.usefixtures("either_path")
def test_a_slice_may_start_anywhere_and_its_indices_are_checked_there():
    table, labels = dpnp.arange(1, 10, dtype="f4"), dpnp.arange(80, dtype="i4") // 8
    lookup = sp.fuse(lambda ids: sp.gather(table, ids) * 2)
    with counting() as replays:
        results = [lookup(labels[start : start + 8]).tolist() for start in range(0, 72, 8)]
    assert (results, replays.call_count) == ([[2 * k] * 8 for k in range(1, 10)], 7)
    with pytest.raises(IndexError):
        lookup(labels[72:])


ADDRESS = "kernel void note(global {} *x, global int *seen) {{ *seen = (ulong)x % sizeof(*x); }}"


@pytest.mark.replays
@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("vector", ["float4", "float16"])
def test_a_kernel_gets_the_alignment_that_it_needs(vector, is_nested):
    note, x = sp.Kernel(ADDRESS.format(vector)), dpnp.zeros(128, dtype="f4")
    fused = inner = sp.fuse(lambda x, seen: note(x, seen, gws=1))
    if is_nested:
        fused = sp.fuse(lambda *arrays: print(end="") or inner(*arrays))
    with mock.patch.object(fragments, "_LEAST_ROWS", 1):
        for start in (0, 0, 0, 0, 8, 1):
            fused(x[start : start + 64], seen := dpnp.ones(1, dtype="i4"))
            assert seen.tolist() == [0]
