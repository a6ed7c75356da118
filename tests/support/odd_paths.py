"""A user's files as Windows' editors save them, in a folder that has a space and other letters."""

FOLDER = "Zoë 李's kernels"
PRINTED = "[2.0, 5.0] [[1.5, 4.5]] True True"

_FILES = {
    "fäctor.h": "// é\n#define FACTOR \\\n    1.5f\n",
    "scale.cl": """#include "fäctor.h"
kernel void scale(global const float *x, global float *y) {
    y[get_global_id(0)] = FACTOR * x[get_global_id(0)];
}
""",
    "add.cl": """#include <fäctor.h>
kernel void add(global float *x) { x[get_global_id(0)] = FACTOR * x[get_global_id(0)] + 0.5f; }
""",
    "wrong.cl": "\n\nkernel void wrong(global float *x) { x[0] = é; }\n",
    "scale.xml": """<CustomLayer name="Scale" type="SimpleGPU" version="1">
  <Kernel entry="scale"><Source filename="scale.cl"/></Kernel>
  <Buffers>
    <Tensor arg-index="0" type="input" port-index="0"/>
    <Tensor arg-index="1" type="output" port-index="0"/>
  </Buffers>
</CustomLayer>
""",
    "job.py": """import os, pathlib, syclprims as sp, dpnp
here = pathlib.Path(__file__).parent
os.environ["SYCLPRIMS_CACHE_DIR"] = str(here / "my cäche")
x, y = dpnp.asarray([1, 3], dtype="f4"), dpnp.asarray([[1, 3]], dtype="f4")
sp.Kernel(here / "add.cl", options=f'-I "{here}"')(x, gws=2)
try:
    sp.Kernel(here / "wrong.cl")(x, gws=1)
except sp.BuildError as error:
    is_named = f"{here.name}/wrong.cl:3:" in error.log
y = sp.CustomPrimitive.from_xml(here / "scale.xml")(y)
print(sp.tile(x, 1).tolist(), y.tolist(), is_named, any((here / "my cäche").iterdir()))
""",
}


def write_job(parent):
    """It prints PRINTED."""
    (folder := parent / FOLDER).mkdir(exist_ok=True)
    for name, text in _FILES.items():
        (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return folder / "job.py"
