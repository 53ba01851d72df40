"""The manual's examples run as tests of their own. These check the rest of it, and that an example can fail."""

import re
from contextlib import chdir

import pytest
import typer

import neurosim as ns
from tests.manual import COMMANDS, ROOT, reader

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


def follow(page, folder, slow=False):
    with chdir(folder):
        for example in reader(slow=slow).parse(page).examples():
            example.evaluate()


@pytest.mark.full
@pytest.mark.parametrize("page", [page for page in PAGES if "```sh slow" in text(page)], ids=lambda page: page.name)
def test_a_page_with_its_slow_commands(page, tmp_path):
    follow(page, tmp_path, slow=True)


def test_only_installing_a_board_and_a_cluster_are_untried():
    blocks = re.findall(r"```sh untried\n(.*?)```", "".join(map(text, PAGES)), re.DOTALL)
    for line in "".join(blocks).splitlines():
        assert re.match(r"make |pip install |dask |neurosim (program |verify .*--port /|sweep .*--cluster )", line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_options_named_in_the_text_exist(page):
    for span in re.findall(r"`([^`\n]*--[^`\n]*)`", text(page)):
        first = span.removeprefix("neurosim ").split()[0]
        if first in COMMANDS or first.startswith("--"):
            commands = [COMMANDS[first]] if first in COMMANDS else COMMANDS.values()
            known = {name for command in commands for p in command.params for name in p.opts + p.secondary_opts}
            assert set(re.findall(r"--[\w-]+", span)) <= known | {"--help"}, span


@pytest.mark.parametrize(
    ("kind", "block", "message"),
    [
        ("sh", "neurosim --version\nneurosim run absent.toml", "exits with 2"),
        ("sh", "ls", "only neurosim is run"),
        ("sh slow", "neurosim run absent.toml", "exits with 2"),
        ("sh untried", "neurosim program core --flush", "No such option"),
        ("sh untried", "neurosim program", "Missing"),
        ("console", "$ neurosim --version\nneurosim 0.0.0", "prints"),
        ("console", "neurosim --version", "starts with"),
        ("toml", "version = 1", "must name the file"),
        ("toml", "# net.toml\nversion = 1", "nothing uses net.toml"),
        ("toml", "# net.toml\nverison = 1\n```\n```sh\nneurosim run net.toml", "exits with 2"),
        ("bash", "neurosim --version", "nothing runs"),
        ("", "neurosim --version", "nothing runs"),
    ],
)
def test_a_wrong_example_fails(kind, block, message, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```{kind}\n{block}\n```\n", encoding="utf-8")
    with pytest.raises((AssertionError, typer.TyperException), match=message):
        follow(page, tmp_path, slow=True)
