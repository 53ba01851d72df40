"""The manual's Python examples run as tests of their own. These check the rest of it."""

import re
from pathlib import Path

import pytest

import neurosim as ns

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(path):
    return path.read_text(encoding="utf-8")


def test_every_public_name_exists_and_is_listed():
    listed = set(re.findall(r"`(\w+)`", text(ROOT / "docs/library.md"))) - {"ValueError"}
    assert listed == {name for name in dir(ns) if getattr(ns, name)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / file if file else page
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_network_file_in_the_manual_runs(tmp_path):
    (example,) = re.findall(r"```toml\n(.*?)```", text(ROOT / "docs/files.md"), re.DOTALL)
    (tmp_path / "net.toml").write_text(example, encoding="utf-8")
    assert ns.simulate(ns.load(tmp_path / "net.toml"), 500).final["mean"] == 255 / 256
