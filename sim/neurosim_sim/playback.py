"""Plays vectors into Verilog, and brings back what came out."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurosim.errors import CheckError
from neurosim.files.reading import PathLike
from neurosim_hdl.design import Design
from neurosim_hdl.processes import copy_out, scratch_folder, waiting
from neurosim_hdl.script import BenchStep, bench_job, script_text
from neurosim_sim.runner import WAVES, failure_reason, run_module


@dataclass(frozen=True)
class Playback:
    """What a bench saw.

    Attributes
    ----------
    seen : dict
        For each stream or memory that was watched, its words, each with its tick. None is a word with x or z.
    ending : {"done", "hung", "stopped"}
        A bench stops early after many mismatches.
    tick : int
        When it ended.
    """

    seen: Mapping[str, Sequence[tuple[int | None, int]]]
    ending: str = "done"
    tick: int = 0


def play(
    design: Design,
    steps: Sequence[BenchStep],
    sources: Sequence[Path],
    *,
    top: str | None = None,
    simulator: str = "icarus",
    stalls: bool = True,
    only: Collection[str] | None = None,
    vcd: PathLike | None = None,
) -> Playback:
    """Run the bench on `top`, by default `design.top`. It watches all outputs and memories, or `only` some."""
    top = top or design.top
    job = bench_job(top, design.inputs, only or design.outputs)
    job["stalls"] = stalls
    if not only:
        job["memories"] = {store.name: len(store.values) for store in design.stores if not store.in_spram}
    with scratch_folder() as scratch:
        (scratch / "job.json").write_text(json.dumps(job), encoding="ascii")
        (scratch / job["vectors"]).write_text(script_text(steps), encoding="ascii")
        with waiting("Simulating the Verilog", lambda: float((scratch / "progress").read_bytes())):
            run_module("neurosim_sim.bench", sources, top, scratch, simulator=simulator, waves=bool(vcd))
        if vcd and (scratch / WAVES).exists():
            copy_out(scratch / WAVES, vcd)
        if not (scratch / "record.json").exists():
            raise CheckError(f"the simulation checked nothing: {failure_reason(scratch)}")
        record = json.loads((scratch / "record.json").read_text(encoding="ascii"))
    seen = {}
    for name in ("request", *job["outputs"], *job["memories"]):
        recorded = record["seen"].get(name, ())
        seen[name] = [(None if word == "x" else int(word, 16), tick) for word, tick in recorded]
    return Playback(seen, record["ending"], record["tick"])
