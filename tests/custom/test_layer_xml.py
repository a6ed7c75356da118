"""OpenVINO's custom layers, as people write and save them."""

import re
import shutil
from pathlib import Path

import dpnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import syclprims as sp

LAYERS = Path(__file__).parent / "layers"
XML = (LAYERS / "layers.xml").read_text()
X = np.random.default_rng(0).standard_normal((2, 3, 4, 5)).astype("f4")
LAYOUT = sp.Layout(X.shape, X.dtype)
BIAS = {"bias": [1, 2, 3]}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Loads a layer from other XML, beside the same sources."""
    folder = shutil.copytree(LAYERS, tmp_path_factory.mktemp("xml") / "my layers")

    def load(xml, name="LeakyReLU", **options):
        (folder / "edited.xml").write_bytes(xml if isinstance(xml, bytes) else xml.encode())
        return sp.CustomPrimitive.from_xml(folder / "edited.xml", name, **options)

    return load


@pytest.mark.parametrize(
    ("dtype", "params", "slope"), [("f4", None, 0.25), ("f2", {"negative_slope": 2}, 2)]
)
def test_a_layer_with_its_own_formats(dtype, params, slope):
    relu = sp.CustomPrimitive.from_xml(str(LAYERS / "layers.xml"), "LeakyReLU", params=params)
    x = X.astype(dtype)
    y = relu(dpnp.asarray(x))
    assert_array_equal(dpnp.asnumpy(y), np.where(x < 0, x * slope, x), strict=True)
    assert y.transpose(2, 3, 1, 0).flags.c_contiguous


@pytest.mark.parametrize("on_device", [False, True])
def test_a_layer_with_two_outputs_data_and_an_internal_buffer(load, on_device):
    bias = np.array([1.0, -2.0, 0.5])
    channel_range = load(
        XML,
        "ChannelRange",
        params={"bias": dpnp.asarray(bias, dtype="f4") if on_device else bias, "gains": (2, 0.5)},
        output_layout=lambda x: sp.Layout(x.shape[:2], x.dtype),
    )
    channels_last = dpnp.asarray(X.transpose(0, 2, 3, 1).copy()).transpose(0, 3, 1, 2)
    assert "INPUT0_FORMAT_BYXF 1" in sp.explain(channel_range, channels_last).source
    low, high = map(dpnp.asnumpy, channel_range(channels_last))
    assert_allclose(low, 2 * (X.min((2, 3)) + bias), atol=1e-6)
    assert_allclose(high, 0.5 * (X.max((2, 3)) + bias), atol=1e-6)


def recase(change):
    """Changes the case of tags, attribute names and keywords."""
    words = r'</?\w+|[\w-]+(?==")|"(input|output|SimpleGPU|[BFYX,*]+)"'
    return re.sub(words, lambda match: change(match[0]), XML)


SAVED = {
    "BOM and CRLF": b"\xef\xbb\xbf" + XML.replace("\n", "\r\n").encode(),
    "Latin-1": XML.replace("UTF-8", "ISO-8859-1").replace("Several", "Señor's").encode("latin-1"),
    "no declaration": XML.partition("\n")[2],
    "files joined": "\n\n" + XML + XML,
    "a root": XML.replace("-->", "--><Layers>") + "</Layers>",
    "dashes in a comment": XML.replace("<Buffers>", "<Buffers><!-- ---- a & <b> --->"),
    "lower case": recase(str.lower),
    "upper case": recase(str.upper),
    "padded and single-quoted": re.sub(r'="([^"]*)"', r" = ' \1 '", XML),
    "backslashes": XML.replace('filename="', 'filename="..\\my layers\\'),
    "a twin for another device": XML + '<CustomLayer name="LeakyReLU" type="MVCL"/>',
}


@pytest.mark.parametrize("xml", SAVED.values(), ids=list(SAVED))
def test_files_as_people_save_them(load, xml):
    def plan(text):
        found = load(text).plan(LAYOUT)
        return found, found.program.source.replace("/../my layers", "")

    (edited, source), (clean, clean_source) = plan(xml), plan(XML)
    assert source == clean_source
    assert edited.program.options == "-cl-mad-enable"
    assert (edited.arguments, edited.outputs) == (clean.arguments, clean.outputs)
    assert edited.gws == (5, 4, 6)


@pytest.mark.parametrize(
    ("sizes", "gws", "lws"),
    [
        ("", (7,), None),
        ('<WorkSizes global="" local=""/>', (7,), None),
        ('<WorkSizes dim="input"/>', (7,), None),
        ('<WorkSizes dim="input 0" global="x,y," local="x,1"/>', (5, 4), (5, 1)),
        ('<WorkSizes dim="output" global="B % 4 + 10 / 4"/>', (5,), None),
    ],
)
def test_work_sizes(load, sizes, gws, lws):
    xml = XML.replace('<WorkSizes global="X,Y,B*F"/>', sizes)
    plan = load(xml, output_layout=sp.Layout(7, "f4")).plan(LAYOUT)
    assert (plan.gws, plan.lws) == (gws, lws)


@pytest.mark.parametrize(("format", "expected"), [("ANY", "fyxb"), ("", "bfyx"), ("byxf", "byxf")])
def test_the_xmls_output_format_wins_unless_it_is_any(load, format, expected):
    layer = load(XML.replace("YXFB", format), output_layout=sp.Layout(X.shape, "f4", "fyxb"))
    assert layer.plan(LAYOUT).outputs[0].format == expected


@pytest.mark.parametrize(
    ("define", "value", "expected"),
    [
        ('name="N" type="int"', np.int64(3), "N 3"),
        ('name="N" type="float"', 1, "N 1.0f"),
        ('name="N" type="int[]"', range(2), "N (int []){ 0, 1 }"),
        ('name="N" type="float[]"', "1,2", "N (float []){ 1,2 }"),
        ('name="N"', [1, 2], "N 1, 2"),
        ('name="N(a) a *"', True, "N(a) a * 1"),
    ],
)
def test_defines_from_params(load, define, value, expected):
    xml = XML.replace("</Kernel>", f'<Define {define} param="n"/></Kernel>')
    assert f"#define {expected}\n" in load(xml, params={"n": value}).plan(LAYOUT).program.source


MALFORMED = [
    ("</Kernel>", "", "edited.xml:17: malformed XML: mismatched tag, inside the <Kernel> at"),
    ("-->", "", "edited.xml:2: malformed XML: <!-- is never closed"),
    ("<!--", '<!DOCTYPE a [<!ENTITY b "c">]><!--', "has a <!DOCTYPE>"),
    ("<Buffers>", "<a>" * 99, "is past the limit"),
    ("CustomLayer", "Layer", "has no <CustomLayer>"),
    ("LeakyReLU", "Leaky", "no layer has name='LeakyReLU'; the layers of"),
    ("SimpleGPU", "MVCL", "edited.xml:3: <CustomLayer> has type='MVCL'; it must be SimpleGPU"),
    ('version="1"', 'version="2"', "has version='2'; it must be 1"),
    ('entry="leaky_relu"', "", "edited.xml:4: <Kernel> needs the attribute entry"),
    ('default="0.25f"', "", "has no default, so params needs 'negative_slope'"),
    ('name="SLOPE"', 'name="2"', "does not start with a macro's name"),
    ("BYXF", "NHWC", "edited.xml:11: <Tensor> has format='NHWC'; it must be bfyx or"),
    ('arg-index="1"', 'arg-index="0"', "binds arg-index 0 a second time"),
    ('arg-index="1"', 'arg-index="2"', "binds nothing to arg-index 1"),
    ('arg-index="1"', 'arg-index="-1"', "has arg-index='-1'"),
    ('type="output"', 'type="internal"', "needs the attribute size"),
    ('type="output"', 'type="input"', 'has no <Tensor type="output">'),
    ("</Buffers>", '<Data name="w" arg-index="2"/></Buffers>', "so params needs 'w'"),
    ("X,Y,B*F", "X,Y,B,F", "edited.xml:16: global='X,Y,B,F' is no valid formula"),
    ("X,Y,B*F", "__import__('os')", "found '__IMPORT__'"),
    ('global="X', 'dim="weights" global="X', "it must be output, input or input,N"),
]


@pytest.mark.parametrize(("old", "new", "message"), MALFORMED, ids=[m[2] for m in MALFORMED])
def test_malformed(load, old, new, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        load(XML.replace(old, new))


def test_other_mistakes(load):
    with pytest.raises(ValueError, match=r"name is needed.*: LeakyReLU, ChannelRange"):
        load(XML, None)
    with pytest.raises(ValueError, match=r"params \['slope'\]; it takes \['negative_slope'\]"):
        load(XML, params={"slope": 1})
    with pytest.raises(TypeError, match="has the type float in the XML"):
        load(XML, params={"negative_slope": [1]})
    with pytest.raises(FileNotFoundError, match=r"edited.xml:5: <Source> names .*gone\.cl"):
        load(XML.replace("offsets.cl", "gone.cl"))
    with pytest.raises(ValueError, match="save it as UTF-8"):
        load(XML.encode("utf-16"))
    with pytest.warns(UserWarning, match="ignoring <WorkSize> in <CustomLayer>"):
        load(XML.replace("WorkSizes", "WorkSize"))


PIECES = re.findall(r'"[^"]*"|[\w-]+|\s+|.', XML)
edits = st.tuples(
    st.integers(0, len(PIECES) - 1),
    st.sampled_from(PIECES) | st.text(max_size=4) | st.text(max_size=6).map('"{}"'.format),
)
value_edits = st.tuples(
    st.sampled_from([at for at, piece in enumerate(PIECES) if piece[0] == '"']),
    st.sampled_from([piece for piece in PIECES if piece[0] == '"']),
)


@pytest.mark.filterwarnings("ignore:.*ignoring")
@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(edits | value_edits, min_size=1, max_size=3), st.booleans())
def test_any_edit_gives_a_plan_or_a_clear_error(load, changes, second):
    xml = "".join((dict(enumerate(PIECES)) | dict(changes)).values())
    try:
        layer = load(xml, "ChannelRange", params=BIAS) if second else load(xml)
        outcome = layer.plan(LAYOUT)
    except (ValueError, TypeError, FileNotFoundError) as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert re.search(r"edited\.xml|formula|[gl]ws|inputs|outputs|format", outcome)
    else:
        assert outcome.outputs[0].shape == X.shape
