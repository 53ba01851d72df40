"""Plays vectors into Verilog, and brings back what came out."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurosim.errors import CheckError
from neurosim.files.reading import PathLike
from neurosim_hdl.design import Design
from neurosim_hdl.outside import keep, scratch_folder, waiting
from neurosim_hdl.script import Step, bench_job, script_text
from neurosim_sim.runner import WAVES, complaint, run_module


@dataclass(frozen=True)
class Playback:
    """For each stream or memory that was watched, its words, with their ticks. None is a word with x or z."""

    seen: Mapping[str, Sequence[tuple[int | None, int]]]
    ending: str = "done"  # or "hung", or "stopped" after many mismatches
    tick: int = 0


def play(
    design: Design,
    steps: Sequence[Step],
    sources: Sequence[Path],
    *,
    simulator: str = "icarus",
    stalls: bool = True,
    only: Collection[str] | None = None,
    vcd: PathLike | None = None,
) -> Playback:
    """Run the bench on `design.top` in `sources`. It watches all outputs and memories, or `only` some outputs."""
    job = bench_job(design.top, design.inputs, only or design.outputs)
    job["stalls"] = stalls
    job["memories"] = {} if only else {store.name: len(store.values) for store in design.stores}
    with scratch_folder() as scratch:
        (scratch / "job.json").write_text(json.dumps(job), encoding="ascii")
        (scratch / job["vectors"]).write_text(script_text(steps), encoding="ascii")
        with waiting("Simulating the Verilog", lambda: float((scratch / "progress").read_bytes())):
            run_module("neurosim_sim.bench", sources, design.top, scratch, simulator=simulator, waves=bool(vcd))
        if vcd and (scratch / WAVES).exists():
            keep(scratch / WAVES, vcd)
        if not (scratch / "record.json").exists():
            raise CheckError(f"the simulation checked nothing: {complaint(scratch)}")
        record = json.loads((scratch / "record.json").read_text(encoding="ascii"))
    seen = {
        name: [(None if word == "x" else int(word, 16), tick) for word, tick in record["seen"].get(name, ())]
        for name in ("request", *job["outputs"], *job["memories"])
    }
    return Playback(seen, record["ending"], record["tick"])
