"""Plays vectors into Verilog, and brings back what came out."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from threading import Event, Thread

from neurosim.errors import CheckError
from neurosim.files.whole import replacing
from neurosim.progress import progress
from neurosim_hdl.design import Design
from neurosim_hdl.script import Step, bench_job, script_text
from neurosim_sim.runner import WAVES, complaint, run_module


@dataclass(frozen=True)
class Playback:
    """For each stream or memory, the words that were seen, with their ticks. None is a word with x or z."""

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
    vcd: str | PathLike[str] | None = None,
) -> Playback:
    """Run the bench on the module `design.top` in `sources`.

    `inside=False` watches the responses alone. `memories=False` is for a netlist, which renames them.
    """
    with tempfile.TemporaryDirectory(prefix="neurosim-") as name:
        scratch = Path(name)
        job = bench_job(design.top, design.inputs, design.outputs if inside else ["response"])
        job["memories"] = {store.name: len(store.values) for store in design.stores if inside and memories}
        (scratch / "job.json").write_text(json.dumps(job | {"stalls": stalls}), encoding="ascii")
        (scratch / job["vectors"]).write_text(script_text(steps), encoding="ascii")
        with _following(scratch / "progress"):
            run_module(
                "neurosim_sim.bench",
                sources,
                design.top,
                scratch,
                simulator=simulator,
                defines=defines,
                waves=bool(vcd),
            )
        if vcd and (scratch / WAVES).exists():
            with replacing(vcd) as draft:
                shutil.copyfile(scratch / WAVES, draft)
        if not (scratch / "record.json").exists():
            raise CheckError(f"the simulation checked nothing: {complaint(scratch)}")
        record = json.loads((scratch / "record.json").read_text(encoding="ascii"))
    seen = {
        stream: [(None if word == "x" else int(word, 16), tick) for word, tick in words]
        for stream, words in record["seen"].items()
    }
    return Playback(seen, record["ending"], record["tick"])


@contextmanager
def _following(path: Path) -> Iterator[None]:
    """Show the progress that the bench, in its own process, writes to `path`."""
    finished = Event()

    def follow() -> None:
        with progress("Simulating the Verilog", 1) as report:
            while not finished.wait(0.25):
                with suppress(OSError, ValueError):  # not there yet, or half written
                    report(float(path.read_text(encoding="ascii")))

    (follower := Thread(target=follow)).start()
    try:
        yield
    finally:
        finished.set()
        follower.join()
