"""The manual as MkDocs builds it."""

import html
import inspect
import re
import sys
from pathlib import Path

import pytest

import syclprims as sp

ROOT = Path(__file__).parents[2]


def signature_shown(api, name):
    """The text of the first code block after the name's heading."""
    block = re.search(rf'<h3 id="syclprims\.{name}".*?<pre>(.*?)</pre>', api, re.DOTALL)
    assert block, f"docs/api.md lacks {name}"
    return html.unescape(re.sub(r"<.*?>", "", block[1]))


@pytest.mark.slow
@pytest.mark.once
def test_the_manual_builds_and_shows_every_public_name(run, require_module):
    require_module("mkdocs", "docs")
    site = run.folder / "site"
    run(sys.executable, "-m", "mkdocs", "build", "--strict", "-f", ROOT / "mkdocs.yml", "-d", site)

    api = (site / "api.html").read_text(encoding="utf-8")
    for name in sp.__all__:
        public, shown = getattr(sp, name), signature_shown(api, name)
        if public not in (sp.DeviceError, sp.FusionError):  # they have no signature of their own
            assert re.findall(r"(\w+):", shown) == list(inspect.signature(public).parameters)
    assert signature_shown(api, "gather").rstrip().endswith("-> dpnp.ndarray")
    assert not re.search(r"\bCall\b|syclprims\._", re.sub(r"<.*?>", "", api))

    for page in site.rglob("*.html"):
        text = page.read_text(encoding="utf-8")
        assert not re.findall(r'<(?:link|script|img)\b[^>]*"(?:https?:)?//[^>]*>', text)
