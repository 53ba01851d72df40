import sys

import pytest

from examples import c_elegans, phase_diagram

SMALL = ["--seeds", "2", "--jobs", "1"]


def test_the_phase_diagram_is_drawn(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", *SMALL, "--steps", "4", "--output", str(tmp_path / "a.pdf")])
    phase_diagram.main()
    assert "limit-cycle" in capsys.readouterr().out
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_a_delay_longer_than_the_jitter_brings_back_synchronous_cycles():
    cycling = [seed for seed in range(6) if phase_diagram.trial(0, 0.5, seed)["verdict"] == "limit-cycle"]
    assert {phase_diagram.trial(0.25, 0.5, seed)["verdict"] for seed in cycling} == {"unsettled"}
    assert {phase_diagram.trial(1, 1 / 32, seed)["verdict"] for seed in cycling} == {"fixed-point"}


def test_an_edge_list_is_run_from_its_path(tmp_path, monkeypatch, capsys):
    rows = [f"C{k} , C{(k + 1) % 6}  ,{k + 1},chemical" for k in range(6)] + ["C0,C1,2,electrical"]
    (edges := tmp_path / "edges.csv").write_text("\n".join(["Source,Target,Weight,Type", *rows]), encoding="utf-8")
    monkeypatch.setattr(sys, "argv", ["", str(edges), *SMALL, "--output", str(tmp_path / "a.pdf")])
    c_elegans.main()
    assert "6 cells; chemical weight 21, electrical weight 2" in capsys.readouterr().out
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_the_real_wiring_is_read_whole(data):
    chemical, electrical, cells = c_elegans.read_wiring(data / "networks" / "herm_full_edgelist.csv")
    assert (len(cells), chemical.sum(), electrical.sum()) == (448, 27019, 12683)


def test_an_unknown_type_of_synapse_is_not_taken_for_chemical(tmp_path):
    (edges := tmp_path / "edges.csv").write_text("Source,Target,Weight,Type\nA,B,1,gap\n", encoding="utf-8")
    with pytest.raises(ValueError, match="'gap'; give chemical or electrical"):
        c_elegans.read_wiring(edges)
