"""da4ml has wheels for few platforms, and only one series of it can be read."""

import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import neurosim as ns
from neurosim_hdl.choose import source_of
from neurosim_hdl.fpga.boards import BOARDS
from neurosim_hdl.fpga.fit import fitting_options
from tests.hdl.fpga.small_models import threshold_network


def test_the_extra_asks_for_da4ml_only_where_it_has_a_wheel():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (da4ml,) = [Requirement(line) for line in project["optional-dependencies"]["fpga"] if line.startswith("da4ml")]
    assert list(da4ml.specifier.filter(["0.4.1", "0.5.1", "0.6.0", "0.7.0"])) == ["0.6.0"]
    platforms = [
        ("linux", "x86_64"),
        ("linux", "aarch64"),
        ("win32", "AMD64"),
        ("darwin", "x86_64"),
        ("darwin", "arm64"),
    ]
    asked = [da4ml.marker.evaluate({"sys_platform": system, "platform_machine": cpu}) for system, cpu in platforms]
    assert asked == [True, False, False, False, False]


@pytest.mark.parametrize("installed", ["0.4.1", None])
def test_with_an_old_da4ml_or_none_a_board_gets_another_form(installed, monkeypatch, tmp_path):
    network = threshold_network(27, 6)
    assert fitting_options(source_of(network), {}, BOARDS["icebreaker"])["form"] == "shared"

    def version(name, real=metadata.version):
        if name == "da4ml" and installed is None:
            raise metadata.PackageNotFoundError(name)
        return installed if name == "da4ml" else real(name)

    monkeypatch.setattr(metadata, "version", version)
    assert fitting_options(source_of(network), {}, BOARDS["icebreaker"])["form"] == "folded"
    with pytest.raises(ns.MissingToolError, match=r"da4ml==0\.6\.\*"):
        ns.export(network, tmp_path, form="shared")
