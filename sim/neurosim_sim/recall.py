"""Recall on the exported Verilog."""

import tempfile
from pathlib import Path
from typing import Any

from neurosim.arrays import Array
from neurosim.files.reading import PathLike
from neurosim_hdl.choose import source_of
from neurosim_hdl.export import export
from neurosim_hdl.verilog import to_verilog
from neurosim_sim.compare import compare
from neurosim_sim.playback import play
from neurosim_sim.verify import Verification


def recall_on_rtl(
    model: Any, X: Any, folder: PathLike | None = None, *, simulator: str = "icarus", **options: Any
) -> Array:
    """What `model.recall(X)` or `predict(X)` would return, read from the ports of the simulated Verilog.

    With a `folder`, the whole bundle is kept there. `options` are those of `export`.
    """
    source = source_of(model, options.get("form"))
    design = source.design(source.options(options))
    steps = design.ask(source.encode(X))
    with tempfile.TemporaryDirectory(prefix="neurosim-") as scratch:
        if folder is None:
            verilog = [Path(scratch, "core.v")]
            verilog[0].write_text(to_verilog(design.circuit(), design.top), encoding="utf-8")
        else:
            verilog = export(model, folder, **options).verilog
        playback = play(design, steps, verilog, simulator=simulator, stalls=False, inside=False)
    Verification(design.top, tuple(compare(design, steps, playback, inside=False))).require()
    return source.decode(design.response.unpack([word or 0 for word, _ in playback.seen["response"]]), X)
