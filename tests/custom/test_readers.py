"""The formula and SPIR-V readers give a result or a clear error, whatever they are given."""

import functools
import math
import struct
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import odd_paths
from support.processes import run_python

from syclprims._custom import formulas
from syclprims._custom.signature import read_signatures
from syclprims._runtime.compiler.frontend import to_spirv
from syclprims._runtime.compiler.spirv import link_faults

seeded = settings(max_examples=400, derandomize=True, deadline=None)
EXTENTS = (2, 3, 5, 7)


def evaluate(text):
    return formulas.parse(text, "gws", most=3).evaluate(lambda extent: EXTENTS[extent.axis])


def combine(left, symbol, right):
    """Of two pairs of a text and its value, by way of exact fractions."""
    (_, a), (_, b) = left, right
    if symbol in "/%" and b == 0:
        return left
    quotient = math.trunc(Fraction(a, b or 1))
    value = {"+": a + b, "-": a - b, "*": a * b, "/": quotient, "%": a - quotient * b}[symbol]
    return f"({left[0]} {symbol}{right[0]})", value


expressions = st.recursive(
    st.sampled_from(list(zip("BFYXbfyx", EXTENTS * 2, strict=True)))
    | st.integers(-99, 99).map(lambda n: (str(n), n)),
    lambda inner: st.builds(combine, inner, st.sampled_from("+-*/%"), inner),
    max_leaves=12,
)


@settings(seeded, max_examples=150)
@given(st.lists(expressions, min_size=1, max_size=3))
def test_formulas_are_integer_arithmetic_as_in_c(pairs):
    texts, values = zip(*pairs, strict=True)
    assert evaluate(",".join(texts)) == values


def test_precedence_and_association():
    assert evaluate("1 + X * 2 - Y - F, 100 / Y / B * F % X, -X / B") == (7, 2, -3)


@seeded
@given(st.text("BFYXb019+-*/%(), .e_[]²", max_size=12) | st.text(max_size=8))
def test_any_text_is_a_formula_or_a_clear_error(text):
    try:
        outcome = evaluate(text)
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert "formula" in outcome
    else:
        assert 1 <= len(outcome) <= 3
        assert {type(size) for size in outcome} == {int}


def test_formula_limits():
    depth = formulas.MAX_DEPTH
    assert evaluate("(" * depth + "X" + ")" * depth) == (7,)
    assert evaluate("+".join("1" * 2000)) == (2000,)
    for text in ("(" * (depth + 1) + "X" + ")" * (depth + 1), "-" * 2000 + "1"):
        with pytest.raises(ValueError, match=f"nested more than {depth} deep"):
            evaluate(text)
    with pytest.raises(ValueError, match="the limit is 4096"):
        evaluate("1" * 10**6)


@functools.cache
def module():
    source = """
        typedef unsigned short u16; typedef const global u16 *view; struct hidden;
        struct __attribute__((packed)) node { char tag; global struct node *next; int3 at[2]; };
        __attribute__((reqd_work_group_size(8, 4, 1)))
        kernel void first(view v, local float4 *entry, constant long *k, struct node n, u16 count,
                          global struct hidden *h) {
            local struct node nodes[3];
            nodes[count].tag = v[0];
        }
        kernel void second(void) { local char flag[5]; flag[0] = 1; }"""
    return to_spirv(source, "-g -cl-std=CL2.0", fp64=False, fp16=False)


def test_signatures():
    first, second = read_signatures(module()).values()
    assert str(first) == (
        "first(global const ushort *v, local float4 *entry, constant long *k, struct node n, "
        "ushort count, global struct hidden *h)"
    )
    assert [parameter.alignment for parameter in first.parameters[:3]] == [2, 16, 8]
    assert [member.offset for member in first.parameters[3].type.members] == [0, 1, 9]
    assert (first.group_size, first.local_bytes) == ((8, 4, 1), 3 * 41)
    assert (str(second), second.group_size, second.local_bytes) == ("second()", (), 5)


@pytest.mark.parametrize("reader", [read_signatures, link_faults])
@seeded
@given(random=st.randoms(use_true_random=True), cut=st.booleans())
def test_any_damage_to_spirv_gives_a_result_or_a_clear_error(reader, random, cut):
    damaged = bytearray(module())
    for _ in range(random.randint(1, 6)):
        word = random.choice([random.randrange(200), random.getrandbits(32)])
        struct.pack_into("<I", damaged, random.randrange(0, len(damaged), 4), word)
    try:
        outcome = reader(bytes(damaged[: random.randrange(len(damaged)) if cut else None]))
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert outcome.startswith("the SPIR-V module is malformed")
    else:
        assert len(outcome) <= 2


def test_files_with_crlf_in_a_folder_with_a_space_and_other_letters(tmp_path):
    job = odd_paths.write_job(tmp_path)
    assert run_python(f"import runpy; runpy.run_path({str(job)!a})") == odd_paths.PRINTED
