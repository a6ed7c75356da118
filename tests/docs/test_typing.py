"""What a user's type checker makes of the installed package."""

import re
import sys

import pytest

import syclprims as sp

RIGHT = [
    'sp.gather(x, [0, 1], axis=1, mode="fill", fill_value=-1).shape',
    'sp.contract(sp.tile(x, (2, 1)), "sum", (0, 1), keepdims=True).asnumpy()',
    "sp.explain(sp.broadcast, x, (2, 3)).kernel.upper()",
    'sp.Kernel("", defines={"N": 4})(x, sp.Local(64), gws=(4, 4), a=2.0)',
    'sp.CustomPrimitive("", None, [sp.Input(0), sp.Output(0)], gws="B*F")(x)',
    'sp.ReductionKernel("T x", "T y", "x", "sum")(x, axis=-1)',
]
WRONG = {
    "sp.gather(x, [0], axes=1)": "call-arg",
    'sp.gather(x, [0], mode="warp")': "arg-type",
    "sp.tile(x)": "call-arg",
    "sp.sum(x, axis=0.5)": "arg-type",
    'sp.Kernel("")(x)': "call-arg",
    "sp.explain(sp.sum, x).kernal": "attr-defined",
    "sp.top_k(x, 1).shape": "attr-defined",
    "sp.shuffle": "attr-defined",
}


@pytest.mark.slow
@pytest.mark.once
@pytest.mark.skipif(sys.platform == "win32", reason="mypy's parser doesn't load under Wine 8")
def test_mypy_sees_the_real_signatures(run, require_module):
    require_module("mypy", "lint")
    revealed = [*(f"sp.{name}" for name in sp.__all__), "sp.gather(x, [0])"]
    lines = [
        "import dpnp  # type: ignore",
        "import syclprims as sp",
        "x = dpnp.ones((2, 3))",
        *RIGHT,
        *WRONG,
        *(f"reveal_type({each})" for each in revealed),
    ]
    (run.folder / "user.py").write_text("\n".join(lines))

    report = run(sys.executable, "-m", "mypy", "--config-file=", "user.py", status=1)

    errors = re.findall(r"^(.+?):(\d+): error: .*\[(.+)\]$", report, re.MULTILINE)
    assert {file for file, _, _ in errors} == {"user.py"}, report
    assert {lines[int(line) - 1]: code for _, line, code in errors} == WRONG, report
    *signatures, result = re.findall(r'Revealed type is "(.*)"', report)
    assert len(signatures) == len(sp.__all__)
    assert all(signature.startswith(("def (", "Overload(def ")) for signature in signatures), report
    assert not re.search(r"\bCall\b", " ".join([*signatures, result]))
