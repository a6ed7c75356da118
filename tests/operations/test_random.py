"""default_rng: Philox's known answers, distributions, and one stream however it is run."""

import copy
import pickle

import dpnp
import numpy as np
import pytest
from scipy import stats
from support import oracles
from support.fusing import interpreting
from support.outcomes import HAS_FP64

import syclprims as sp
from syclprims._ir import sources
from syclprims._ops.random import draw

FLOATS = ["f4", "f8"][: 1 + HAS_FP64]
# From Random123's kat_vectors, by D. E. Shaw Research: a counter, a key, and the block.
KNOWN_ANSWERS = [
    ([0, 0, 0, 0], [0, 0], [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([2**32 - 1] * 4, [2**32 - 1] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]


def run_with_includes(body, words):
    """Runs a line of C on the array `w`, with the generator's functions of float32 in scope."""
    names = {"REAL": "float", "BITS": "uint", "NAMED(name)": "name"}
    text = sources.instantiate("include/random_floats.cl", names)
    source = sources.defines({"INDEX_BITS": 32, "GROUP_SIZE": 1})
    source += sources.expand(
        "test.cl", {"test.cl": f"{text}kernel void k(global uint *w) {{ {body} }}"}
    )
    sp.Kernel(source)(array := dpnp.asarray(np.array(words, "u4")), gws=1)
    return array.asnumpy()


@pytest.mark.always
@pytest.mark.parametrize(("counter", "key", "block"), KNOWN_ANSWERS)
def test_philox_gives_its_published_answers(counter, key, block):
    body = "*(global philox_t *)w = philox(*(global philox_t *)w, upsample(w[5], w[4]));"
    assert run_with_includes(body, counter + key)[:4].tolist() == block
    low, high, whole_key = (a + (b << 32) for a, b in (counter[:2], counter[2:], key))
    assert oracles.philox(low, whole_key, high).tolist() == block


def test_the_highest_bits_are_less_than_one():
    (bits,) = run_with_includes("w[0] = as_uint(unit_interval(w[0], w[0]));", [2**32 - 1])
    assert bits.view("f4") == np.float32(0.99999994)


@pytest.mark.parametrize("dtype", FLOATS)
def test_each_kernel_makes_its_floats_of_the_block_of_each_element(dtype):
    count, start, key, like = 1031, 2**32 - 500, 2**63 + 5, dpnp.ones(1)
    words = oracles.philox(np.arange(count) + start, key).astype("u8")
    digits = np.finfo(dtype).nmant + 1
    first, second = words[0] << 32 | words[1], words[2] << 32 | words[3]
    tail = (words[0] + 0.5) / 2**32 if dtype == "f4" else 1 - (first >> 12) / 2**52
    angle = ((second >> 65 - digits) + 0.5) / 2 ** (digits - 2) - 1
    normal = np.sqrt(-2 * np.log(tail.astype(dtype).astype("f8"))) * np.sin(angle * np.pi / 2)
    for name, wanted, ulps in [
        ("uniform", (first >> 64 - digits) / 2**digits, 0),
        ("normal", normal, 4),
    ]:
        arguments = like, f"random {name}", key, start, (count,), np.dtype(dtype), 0, 1
        results = [
            draw(*arguments, kernel=k).asnumpy() for k in sp.explain(draw, *arguments).candidates
        ]
        assert len({each.tobytes() for each in results}) == 1 < len(results)
        np.testing.assert_allclose(results[0], wanted, ulps * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_have_their_distributions(dtype):
    rng, count = sp.default_rng(1), 400_000
    draws = {
        stats.uniform(): rng.random(count, dtype),
        stats.uniform(-2, 5): rng.uniform(-2, 3, count, dtype),
        stats.norm(): (normal := rng.standard_normal(count, dtype)),
        stats.norm(7, 0.5): rng.normal(7, 0.5, count, dtype),
    }
    for law, values in draws.items():
        assert values.dtype == dtype
        assert stats.kstest(values := values.asnumpy(), law.cdf).pvalue > 1e-3
        assert stats.pearsonr(values[1:], values[:-1]).pvalue > 1e-3
    assert stats.normaltest(normal.asnumpy().astype("f8")).pvalue > 1e-3
    assert (
        stats.binomtest(int((abs(normal) > 3.5).sum()), count, 2 * stats.norm.sf(3.5)).pvalue > 1e-3
    )


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [(-3, 4, "i1"), (0, 2, "?"), (0, 3 << 62, "u8"), (-(2**63), 2**63, "i8"), (5, 1005, "u2")],
)
def test_integers_are_even(low, high, dtype):
    values = sp.default_rng(2).integers(low, high, 60_000, dtype).asnumpy()
    assert values.dtype == dtype
    assert low <= int(values.min()) <= int(values.max()) < high
    bins = min(high - low, 50)
    for numbers in (
        [(x - low) * bins // (high - low) for x in values.tolist()],
        [(x - low) % bins for x in values.tolist()],
    ):
        assert stats.chisquare(np.bincount(numbers, minlength=bins)).pvalue > 1e-3


def _draws(seed, size):
    rng = sp.default_rng(seed)
    rng.random(5)
    row, same = rng.standard_normal(size), rng.random(size, "f4")
    others = rng.integers(-5, 5, (2, size), "i2")[1, ::-1], rng.normal(row, 2.0), rng.uniform(1, 2)
    return row * dpnp.ones((64, size)), same - same, *others


@pytest.mark.always
@pytest.mark.parametrize("limit", [0, 16384])
def test_a_seed_gives_the_same_bits_fused_or_not(limit):
    with interpreting(limit):
        fused = sp.fuse(_draws, strict=True)(3, 33)
    for got, wanted in zip(fused, _draws(3, 33), strict=True):
        assert got.asnumpy().tobytes() == wanted.asnumpy().tobytes()
    rows, zeros, *_ = fused
    assert (rows == rows[0]).all()
    assert not zeros.any()


def test_a_draw_fuses_into_what_reads_it():
    rng = sp.default_rng(4)
    why = sp.explain(sp.fuse(lambda: dpnp.exp(rng.standard_normal((50, 999))).sum(axis=1)))
    assert (len(why.launches), why.unfused) == (1, ())


def test_a_stream_goes_on_however_it_is_cut_or_copied():
    whole, rng = sp.default_rng([5, 6]).random(10).asnumpy(), sp.default_rng([5, 6])
    with pytest.raises(ValueError, match="negative"):
        rng.random(-1)
    assert rng.random((2, 2)).asnumpy().tobytes() == whole[:4].tobytes()
    for each in (copy.deepcopy(rng), pickle.loads(pickle.dumps(rng)), sp.default_rng(rng)):
        assert each.random(6).asnumpy().tobytes() == whole[4:].tobytes()
    assert len({float(sp.default_rng(seed).random()) for seed in (None, None, 0, 1, 2**99)}) == 5


def test_draws_go_beside_like():
    like = dpnp.ones(1, usm_type="shared", sycl_queue=dpnp.ones(1).sycl_queue)
    assert sp.default_rng(0, like=like).random(3).usm_type == "shared"


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda _: sp.default_rng(-1), ValueError, "seed is -1"),
        (lambda _: sp.default_rng(1.5), TypeError, "seed is 1.5"),
        (lambda rng: rng.random(3, "f2"), TypeError, "float32 or float64"),
        (lambda rng: rng.random(2.5), TypeError, "size is 2.5"),
        (lambda rng: rng.normal(0, -1), ValueError, "scale is -1"),
        (lambda rng: rng.normal([0, 1]), TypeError, "loc is of list"),
        (lambda rng: rng.normal(dpnp.ones(3), size=4), ValueError, "don't fit size=4"),
        (lambda rng: rng.uniform(0, np.inf), ValueError, "finite"),
        (lambda rng: rng.uniform(-3e38, 3e38, dtype="f4"), ValueError, "finite"),
        (lambda rng: rng.integers(3, 3), ValueError, "from 3 to 2"),
        (lambda rng: rng.integers(300, dtype="u1"), ValueError, "within uint8"),
        (lambda rng: rng.integers(3, dtype="f4"), TypeError, "an integer or bool"),
    ],
)
def test_bad_input_gets_a_clear_error(call, error, text):
    with pytest.raises(error, match=text):
        call(sp.default_rng(0))
