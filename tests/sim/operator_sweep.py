"""Changes each operator of a bundle's Verilog in turn, and gives `verify`'s own bench and vectors to the result.

All the changed cores are built together, and one simulation takes them one after another.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

import cocotb

from neurosim_sim import bench

SWAPS = {
    **{"+": ["-"], "-": ["+"], "*": ["+"], "&": ["|"], "|": ["&"], "^": ["|"], "==": ["!="], "!=": ["=="]},
    **{">": [">=", "<"], ">=": [">", "<"], "<": ["<=", ">"], "<=": ["<", ">"], ">>": ["<<"], "<<": [">>"]},
    **{"~": [""], "!": [""]},
}
OPERATOR = re.compile(r"(?<=[ (])(?:[-+*&|^<>~!]|[=!<>]=|>>|<<)(?= )")
LOGIC = re.compile(r"(?m)^ +(?:assign |(?:end else )?if \(|\S+ +<?= ).*$")
REGISTER = re.compile(r" +(?:if \(.*\) )?[^ (]+ +")  # all that stands before a `<=` that assigns


class Change(NamedTuple):
    line: str  # as it reads afterwards
    verilog: str


def changes(text):
    return [
        Change(f"{text[line.start() : found.start()]}{other}{text[found.end() : line.end()]}".strip(), changed)
        for line in LOGIC.finditer(text)
        for found in OPERATOR.finditer(text, *line.span())
        if not (found[0] == "<=" and REGISTER.fullmatch(text, line.start(), found.start()))
        for other in SWAPS[found[0]]
        for changed in [text[: found.start()] + other + text[found.end() :]]
    ]


def survivors(bundle, candidates, scratch):
    """Those of the `candidates` in which the bench finds nothing wrong."""
    from neurosim_hdl.script import bench_job, script_text
    from neurosim_sim.runner import run_module
    from neurosim_sim.verify import VerificationPlan

    design, top = bundle.design, bundle.top
    texts = [bundle.verilog[0].read_text(), *(change.verilog for change in candidates)]
    cores = [re.sub(rf"(?m)^(module |  ){top}(?=__| \()", rf"\1{top}{k}", text) for k, text in enumerate(texts)]
    copies = "".join(f"{top}{k} core{k}();\n" for k in range(len(cores)))
    (scratch / "all.v").write_text("".join(cores) + f"module all;\n{copies}endmodule\n")
    job = bench_job(top, design.inputs, design.outputs) | {"cores": len(cores)}
    (scratch / "job.json").write_text(json.dumps(job))
    (scratch / job["vectors"]).write_text(script_text(VerificationPlan.of(bundle, exhaustive=False).steps))
    run_module(__name__, [scratch / "all.v"], "all", scratch)
    untouched, *passed = (scratch / "passed").read_text()
    assert untouched == "1"
    return [change for change, flag in zip(candidates, passed, strict=True) if flag == "1"]


if cocotb.is_simulation:
    JOB, TICK = json.loads(Path("job.json").read_text()), bench.tick
    bench.MOST_MISMATCHES = 1

    @cocotb.test()
    @cocotb.parametrize(number=range(JOB["cores"]))
    async def one_core(dut, number):
        start = TICK()
        bench.tick = lambda: TICK() - start  # so that each core meets the stalls of a run of its own
        trial = bench.Bench(dut[f"core{number}"], JOB)
        await trial.run()
        with Path("passed").open("a") as passed:
            passed.write(str(int(trial.ending == "done" and not trial.mismatches)))
