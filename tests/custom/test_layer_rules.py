"""Where a layer relies on what OpenVINO does with its XML."""

import pickle

import dpnp
import numpy as np
import pytest
from support.fusing import noting
from support.systems import needs_linux

import syclprims as sp

X = np.arange(24, dtype="f4").reshape(8, 3)
TENSORS = """<Tensor arg-index="0" type="input" port-index="0"/>
    <Tensor arg-index="1" type="output" port-index="0"/>"""
FLAT = "size_t k = get_global_id(0);"


@pytest.fixture
def layer(tmp_path):
    """`more` are the kernel's parameters after `x` and `y`."""

    def load(body, tensors=TENSORS, define="", sizes="", more="", **options):
        source = f"kernel void run(global const float *x, global float *y{more}) {{ {body}; }}"
        (tmp_path / "run.cl").write_text(source)
        (tmp_path / "run.xml").write_text(
            f"""<CustomLayer name="Run" type="SimpleGPU" version="1">
              <Kernel entry="run"><Source filename="run.cl"/>{define}</Kernel>
              <Buffers>{tensors}</Buffers>{sizes}
            </CustomLayer>"""
        )
        return sp.CustomPrimitive.from_xml(tmp_path / "run.xml", **options)

    return load


def test_a_layer_that_adds_gives_the_same_on_every_call(layer):
    internal = '<Tensor arg-index="2" type="internal" port-index="0" size="B*F"/>'
    adding = layer(f"{FLAT} y[k] += t[k] += x[k]", TENSORS + internal, more=", global float *t")
    for each in (adding, adding, pickle.loads(pickle.dumps(adding))):
        np.testing.assert_array_equal(each(dpnp.asarray(X)).asnumpy(), X)
    out = dpnp.ones_like(x := dpnp.asarray(X))
    np.testing.assert_array_equal(adding(x, out=out).asnumpy(), X + 1)
    np.testing.assert_array_equal(adding(x, out=x).asnumpy(), 2 * X)


OVERLAPS = {
    "the input itself": lambda a: (a, a),
    "shifted": lambda a: (a[1:], a[:-1]),
    "strided": lambda a: (a[:, ::2], a[::-1, 1::2]),
    "transposed": lambda a: (a, a.T),
}


@pytest.mark.parametrize("format", ["bfyx", "yxfb"])
@pytest.mark.parametrize("zeroed", [True, False])
def test_an_out_that_overlaps_an_input_keeps_its_values(layer, zeroed, format):
    tensors = TENSORS.replace("/>", f' format="{format}"/>')
    clip = layer(f"{FLAT} if (x[k] < 0) y[k] = 0", tensors, zeroed=zeroed)
    for name, views in OVERLAPS.items():
        expected = np.random.default_rng().standard_normal((6, 6), "f4")
        x, out = views(whole := dpnp.asarray(expected))
        clip(x, out=out)
        x, out = views(expected)
        out[x < 0] = 0
        np.testing.assert_array_equal(whole.asnumpy(), expected, name)


@pytest.mark.parametrize(("zeroed", "launches"), [(True, 2), (False, 1)])
def test_the_caller_can_opt_out_of_zeroing(layer, zeroed, launches):
    copy, x = layer(f"{FLAT} y[k] = x[k]", zeroed=zeroed), dpnp.asarray(X)
    with noting("submit") as submitted:
        y = copy(x)
    assert len(submitted) == launches
    np.testing.assert_array_equal(y.asnumpy(), X)


def test_the_extents_of_an_input_fill_from_the_right(layer):
    body = "size_t k = get_global_id(1) * get_global_size(0) + get_global_id(0); y[k] = -x[k]"
    negate = layer(body, sizes='<WorkSizes dim="input" global="X,Y"/>')
    assert negate.plan(sp.Layout(X.shape, X.dtype)).gws == (3, 8)
    np.testing.assert_array_equal(negate(dpnp.asarray(X)).asnumpy(), -X)


@pytest.mark.parametrize(
    ("sizes", "shape", "gws"),
    [
        ('dim="input" global="X,Y,B+F"', (2, 3, 4), (4, 3, 2)),
        ('dim="input,0" global="X,Y,B*F"', (7, 2, 3, 4, 5), (5, 4, 6)),
        ('dim="input" global="Y"', (8, 3), (8,)),
        ('dim="input" global="X,Y"', (0, 3), (3, 0)),
        ('dim="input"', (8, 3), (5,)),
        ('dim="output" global="B,F,X"', (8, 3), (5, 1, 1)),
    ],
)
def test_global_sizes(layer, sizes, shape, gws):
    sized = layer("", sizes=f"<WorkSizes {sizes}/>", output_layout=sp.Layout(5, "f4"))
    assert sized.plan(sp.Layout(shape, "f4")).gws == gws


@pytest.mark.parametrize(("sizes", "shape"), [("F,B", (8, 3)), ("X,Y,B*F", (2, 3, 4))])
def test_an_axis_that_the_input_lacks_is_named(layer, sizes, shape):
    sized = layer("", sizes=f'<WorkSizes dim="input" global="{sizes}"/>')
    with pytest.raises(ValueError, match=r"nothing would run.* reshape it to four axes"):
        sized.plan(sp.Layout(shape, "f4"))


def test_output_ports_need_not_start_at_0(layer):
    only = TENSORS.replace('"output" port-index="0"', '"output" port-index="1" format="yxfb"')
    y = layer(f"{FLAT} y[k] = k", only)(dpnp.asarray(X))
    np.testing.assert_array_equal(y.asnumpy(), np.arange(24).reshape(3, 8).T)
    two = (
        only.replace('"1" format', '"3" format')
        + '<Tensor arg-index="2" type="output" port-index="2"/>'
    )
    z, y = layer(f"{FLAT} y[k] = 1; z[k] = 2", two, more=", global float *z")(dpnp.asarray(X))
    assert (y[0, 0], z[0, 0], y.flags.f_contiguous, z.flags.c_contiguous) == (1, 2, True, True)


def test_an_input_that_is_bound_twice_has_its_first_format(layer):
    again = TENSORS + '<Tensor arg-index="2" type="input" port-index="0" format="yxfb"/>'
    twice = layer(f"{FLAT} y[k] = x[k] + same[k]", again, more=", global const float *same")
    np.testing.assert_array_equal(twice(dpnp.asarray(X)).asnumpy(), 2 * X)


def test_a_decimal_comma_is_an_error(layer):
    def scaled(default, **options):
        define = f'<Define name="K" type="float" param="k" default="{default}"/>'
        return layer(f"{FLAT} y[k] = K", define=define, **options)

    with pytest.raises(ValueError, match=r"run\.xml:2: <Define> has the value '0,25'.* comma"):
        scaled("0,25")
    with pytest.raises(ValueError, match="comma"):
        scaled("1", params={"k": "0,5"})
    assert scaled("fmax(1.f, 2.f)")(dpnp.asarray(X))[0, 0] == 2


@needs_linux("links without a privilege")
def test_sources_lie_beside_the_target_of_a_link(layer, tmp_path):
    layer(f"{FLAT} y[k] = 1")
    (tmp_path / "links").mkdir()
    (link := tmp_path / "links/run.xml").symlink_to(tmp_path / "run.xml")
    assert sp.CustomPrimitive.from_xml(link)(dpnp.asarray(X)).sum() == 24
