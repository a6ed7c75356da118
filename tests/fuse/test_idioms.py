"""Whole programs stay fused: everyday idioms, and faults reported of other libraries."""

import warnings

import dpnp
import idioms
import numpy as np
import pytest
from support.fusing import explained, floats, noting, same_as_plain
from support.views import QUEUE

import syclprims as sp

NAN, ON_CPU = np.nan, QUEUE.sycl_device.is_cpu


def fused(function, *values):
    """What it gives for these values on the device, with no call left to dpnp."""
    result = sp.fuse(function, strict=True)(*map(dpnp.asarray, values))
    return [x.asnumpy() for x in result] if isinstance(result, tuple) else result.asnumpy()


def kernels_of(function, *values):
    return {name.split("_")[0] for name, *_ in explained(function, *values).launches}


@pytest.mark.slow
@pytest.mark.parametrize("name", [x for x in idioms.IDIOMS if x != "Monte Carlo option"])
def test_an_idiom_leaves_nothing_to_dpnp(name):
    if name == "corrcoef" and not ON_CPU:
        pytest.skip("dpnp's oneMKL refuses the double")
    on_host = idioms.inputs(400_000, "float32", 1)
    arrays = {key: dpnp.asarray(values) for key, values in on_host.items()}
    got = sp.fuse(idioms.program(name, dpnp, arrays), strict=True)()
    np.testing.assert_allclose(got.asnumpy(), idioms.program(name, np, on_host)(), 1e-3, 1e-3)


def f4(*values):
    return np.array(values, "f4")


CUBE, LARGE = np.arange(12).reshape(2, 2, 3), np.arange(100, dtype="u8") + 2**62
TIES = f4(2, -NAN, -0.0, 0, -np.inf, NAN, 2, -0.0)
REPORTED = {
    "argsort": (lambda x: dpnp.argsort(x, stable=True), [TIES], [4, 2, 3, 7, 0, 6, 1, 5]),
    "median": (dpnp.median, [f4(np.inf, 5, 4)], 5),
    "median of int16": (dpnp.median, [np.array([32767, -1], "i2")], 16383),
    "nanmedian": (lambda x: dpnp.nanmedian(x, 0), [np.array([[1, 4e4]], "f2")], [1, 4e4]),
    "left": (dpnp.searchsorted, [f4(1, 2, 2, 5), f4(2, NAN, 0)], [1, 4, 0]),
    "right": (lambda a, v: a.searchsorted(v, "right"), [f4(1, 2, 2, 5), f4(2, NAN, 0)], [3, 4, 0]),
    "a large key": (lambda a: dpnp.searchsorted(a, 2**62 + 25), [LARGE], 25),
    "a negative key": (dpnp.searchsorted, [LARGE, np.array([-1, 2**62 + 1])], [0, 1]),
    "an unsigned key": (
        dpnp.searchsorted,
        [np.array([-5, 2**62]), np.array([0, 2**63], "u8")],
        [1, 2],
    ),
    "unique": (
        lambda x: dpnp.unique(x, return_counts=True),
        [f4(3, NAN, 1, NAN, 3)],
        [[1, 3, NAN], [1, 2, 2]],
    ),
    "histogram": (lambda x: dpnp.histogram(x, 2, (0.7, 2))[0], [f4(0.7, 1.5, 2)], [1, 2]),
    "bincount": (dpnp.bincount, [np.arange(65536, dtype="i4")], np.ones(65536)),
    "a diagonal": (lambda x: dpnp.einsum("iij->ij", x), [CUBE], [[0, 1, 2], [9, 10, 11]]),
    "its sums": (lambda x: dpnp.einsum("iij->i", x), [CUBE], [3, 30]),
    "convolve": (
        lambda a, v: dpnp.convolve(a[::-1], v),
        [np.array([3, 2, 1]), np.array([1, 0, 0, 10])],
        [1, 2, 3, 10, 20, 30],
    ),
    "a longer filter": (
        lambda a, v: dpnp.convolve(a, v, "same"),
        [np.array([1, 2]), np.array([1, 10, 100, 1000])],
        [1, 12, 120, 1200],
    ),
    "an infinite tap": (dpnp.convolve, [f4(1, 2, 3), f4(1, np.inf)], [1, np.inf, np.inf, np.inf]),
}


@pytest.mark.parametrize("name", REPORTED)
def test_a_reported_fault(name):
    function, values, wanted = REPORTED[name]
    np.testing.assert_array_equal(fused(function, *values), wanted)


@pytest.mark.slow
def test_a_long_running_sum_of_bytes():
    x = np.random.default_rng(0).integers(-128, 128, (3, 4_300_001), "i1")
    np.testing.assert_array_equal(fused(lambda x: dpnp.cumsum(x, 1), x), x.cumsum(1))


@pytest.mark.parametrize(("bins", "ends"), [(7, None), (30, (0.1, 0.7)), (8, (1, 1 + 2**-20))])
def test_values_on_and_beside_the_edges_of_bins(bins, ends):
    edges = np.linspace(*ends or (-1, 3), bins + 1, dtype="f4")
    x = np.concatenate([edges, np.nextafter(edges, -9), np.nextafter(edges, 9)])
    x = np.append(x, f4(NAN, np.inf, -np.inf, 3e38)) if ends else x
    counts, got = fused(lambda x: dpnp.histogram(x, bins, ends), x)
    np.testing.assert_array_equal(got, np.histogram_bin_edges(x, bins, ends))
    np.testing.assert_array_equal(counts, np.histogram(x, got)[0])


@pytest.mark.parametrize("knots", [(-np.inf, 0, 1, np.inf), (-3, 0, 1, 2)])
def test_interp_beside_infinities(knots):
    x = np.array([-np.inf, -1, 0, 0.5, 1.5, 2, 3, np.inf, NAN])
    for values in (1, 2, 3, 4), (np.inf, 2, np.inf, np.inf), (1, -np.inf, np.inf, NAN), (2,) * 4:
        got = fused(dpnp.interp, *[f4(*each) for each in (x, knots, values)])
        np.testing.assert_allclose(got, np.interp(x, knots, values), 1e-6)


def test_a_histogram_is_in_the_memory_of_its_values():
    x = dpnp.ones(3, usm_type="shared")
    assert sp.fuse(dpnp.histogram, strict=True)(x, dpnp.arange(3))[0].usm_type == "shared"


@pytest.mark.parametrize("key", [[1], [True, False]])
def test_a_scalar_that_does_not_fit_is_not_scattered(key):
    x = dpnp.ones(2, dtype="u1")
    with pytest.raises(OverflowError):
        sp.fuse(lambda key: x.__setitem__(key, -1))(dpnp.asarray(key))
    assert x.tolist() == [1, 1]


def _with_ties(*shape):
    return np.where(floats(*shape, seed=1) > 1.9, NAN, floats(*shape).round(1))


@pytest.mark.parametrize("function", [dpnp.sort, dpnp.argsort])
@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("key", [np.s_[:, :5], np.s_[1:, -3:], np.s_[:, :-9:-2], np.s_[..., 7]])
def test_a_slice_of_a_sort_is_a_selection(function, descending, key):
    def program(x):
        ordered = function(x, descending=descending)
        x *= 2
        return ordered[key]

    same_as_plain(program, _with_ties(70, 300))
    assert "sort" not in kernels_of(program, _with_ties(70, 300))


@pytest.mark.parametrize("descending", [False, True])
def test_such_a_slice_is_still_a_view(descending):
    def program(x):
        order = dpnp.argsort(x, 0, descending=descending)
        first, last = order[:4], order[::-1][:2]
        first += 1000
        last[0] = -1
        middle = order[2:9] + order.sum()
        order[3] = 7
        return order, first, middle

    same_as_plain(program, _with_ties(300, 70))


def test_a_sort_that_is_put_off_is_made_for_any_user():
    def program(x):
        ordered = dpnp.sort(x)
        return dpnp.asarray(ordered.asnumpy()), dpnp.sort(x).get_array()[3], dpnp.sort(-x)

    x = floats(20_000)
    copy, element, returned = sp.fuse(program)(dpnp.asarray(x))
    np.testing.assert_array_equal(copy.asnumpy(), np.sort(x))
    np.testing.assert_array_equal(returned.asnumpy(), np.sort(-x))
    assert float(element) == np.sort(x)[3]


def test_a_selection_waits_once():
    with noting("download") as downloads:
        same_as_plain(lambda x: (x * 2)[x[:, 0] > 0].mean(axis=0), floats(900, 40))
    assert len(downloads) == 1


def test_a_sum_of_picked_rows_walks_along_them():
    x, picks = floats(600, 380), np.arange(0, 600, 2)
    (name, *_), *_ = explained(lambda x, picks: x[picks].sum(0), x, picks).launches
    assert name.startswith("reduce_columns")


def test_many_selections_hold_few_copies():
    def program(x):
        return [x[x > 1.9 + i / 4000] for i in range(200)]

    same_as_plain(program, x := floats(50_000))
    sp.empty_cache()
    before = sp.memory_stats().used_bytes  # an earlier test's mock may hold arrays
    sp.fuse(program)(dpnp.asarray(x))
    stats = sp.memory_stats()
    assert stats.used_bytes + stats.cached_bytes - before < 80 * x.nbytes


def test_of_equal_indices_the_last_wins_and_an_update_counts_once():
    def program(x, i):
        x[i] = i * 0 + dpnp.arange(4)
        x[i] += 10
        return x

    np.testing.assert_array_equal(
        fused(program, np.zeros(3), np.array([2, 0, -1, -9])), [13, 0, 12]
    )


@pytest.mark.parametrize("function", [dpnp.nanmax, dpnp.nanmin, dpnp.nanmedian])
def test_a_row_of_nans_warns_at_the_programs_line(function):
    x = f4([NAN, NAN], [-np.inf, NAN], [np.inf, NAN])
    with pytest.warns(RuntimeWarning, match="All-NaN") as caught:
        np.testing.assert_array_equal(fused(lambda x: function(x, 1), x), [NAN, -np.inf, np.inf])
    assert [each.filename for each in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        fused(lambda x: function(x, 1), x[1:])
    with pytest.raises(ValueError, match="All-NaN"):
        sp.fuse(dpnp.nanargmax)(dpnp.asarray(x), 1)


def _both_ways(a, x, y):
    y += a @ x
    return y[::-1] @ a


PAIRS = {
    "chained": (lambda a, x, y: (a @ x) @ a, True),
    "apart": (lambda a, x, y: (a.T @ y[::-1], a @ x + 1), True),
    "the second needs all of the first": (lambda a, x, y: a @ (y @ a), False),
    "its vector is written between": (_both_ways, False),
}


@pytest.mark.parametrize("name", PAIRS)
def test_products_that_share_a_matrix_read_it_once(name):
    (function, is_paired), values = PAIRS[name], [floats(1031, 1037), floats(1037), floats(1031)]
    wanted = function(*[each.astype("f8") for each in values])
    np.testing.assert_allclose(np.hstack(fused(function, *values)), np.hstack(wanted), 1e-4, 0.05)
    assert ("matvec" in kernels_of(function, *values)) == (is_paired and ON_CPU)


@pytest.mark.parametrize(
    "shapes",
    [
        [(9000, 3), (3, 3)],
        [(2000, 20), (20, 3)],
        [(3, 70), (70, 500)],
        [(3, 9000), (9000, 4)],
        [(900, 4, 4), (900, 4, 4)],
        [(30, 2, 40), (30, 40, 50)],
        [(5, 700, 1, 12), (12, 2)],
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_a_thin_or_batched_product_fuses(shapes, dtype):
    a, b = ((floats(*shape) * 9).astype(dtype) for shape in shapes)
    np.testing.assert_allclose(fused(dpnp.matmul, a, b), a @ b, 1e-4, 0.05, strict=True)


def _ranked_by_dpnp(x):
    return dpnp.sort_complex(x), dpnp.fft.fftshift(x)


@pytest.mark.parametrize("allow", [("sort_complex",), "sort_complex", ["dpnp.sort_complex", "fft"]])
def test_strict_allows_a_function_by_name(allow):
    same_as_plain(sp.fuse(_ranked_by_dpnp, strict=True, allow=allow), floats(9), strict=False)


@pytest.mark.skipif(not ON_CPU, reason="dpnp's oneMKL refuses the double")
def test_strict_allows_a_submodule_and_nothing_else():
    def program(x):
        return dpnp.linalg.solve(x @ x, dpnp.random.RandomState(0).rand(99) + dpnp.random.rand(99))

    x = dpnp.eye(99)
    sp.fuse(strict=True, allow=("matmul", "random", "linalg"))(program)(x)
    for allow, name in [(("random", "solve"), "matmul"), (("matmul", "linalg", "ran"), "rand")]:
        with pytest.raises(sp.FusionError, match=f"^{name} at"):
            sp.fuse(program, strict=True, allow=allow)(x)
    with pytest.raises(sp.FusionError, match="matmul"):  # an inner function allows no more
        sp.fuse(sp.fuse(lambda: x @ x, strict=True, allow="matmul"), strict=True)()
    with pytest.raises(TypeError, match="it must be names"):
        sp.fuse(allow=[dpnp.matmul])
