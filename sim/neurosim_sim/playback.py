"""Plays vectors into Verilog, and brings back what came out."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurosim.errors import CheckError
from neurosim.files.reading import PathLike
from neurosim_hdl.design import Design
from neurosim_hdl.scratch import keep, scratch_folder
from neurosim_hdl.script import Step, bench_job, script_text
from neurosim_hdl.waiting import waiting
from neurosim_sim.runner import WAVES, complaint, run_module

_BENCH = "neurosim_sim.bench"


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
    inside: bool = True,
    memories: bool = True,
    defines: Sequence[str] = (),
    vcd: PathLike | None = None,
) -> Playback:
    """Run the bench on the module `design.top` in `sources`.

    `inside=False` watches the responses alone. `memories=False` is for a netlist, which renames them.
    """
    job = bench_job(design.top, design.inputs, design.outputs if inside else ["response"])
    job["stalls"] = stalls
    job["memories"] = {store.name: len(store.values) for store in design.stores if inside and memories}
    with scratch_folder() as scratch:
        (scratch / "job.json").write_text(json.dumps(job), encoding="ascii")
        (scratch / job["vectors"]).write_text(script_text(steps), encoding="ascii")
        with waiting("Simulating the Verilog", lambda: float((scratch / "progress").read_bytes())):
            run_module(_BENCH, sources, design.top, scratch, simulator=simulator, defines=defines, waves=bool(vcd))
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
