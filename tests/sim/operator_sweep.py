"""Changes each operator, constant, width or wire of a core's Verilog in turn, and runs `verify`'s own bench on it.

All the changed cores are built together, and one simulation takes them one after another.
"""

import json
import random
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
LITERAL = re.compile(r"\d's?([bdh])([0-9a-f]+)\b")
RANGE = re.compile(r"\[(\d+):(\d+)\]")
MODULE = re.compile(r"(?ms)^module .*?^endmodule")
DECLARATION = re.compile(r"(?m)^  (?:wire|reg|input)(?: signed)?( \[\d+:0\])? (\w+)(?:;| =)")
READING = re.compile(r"(?m)(?<== ).*;|(?<=if )\(\w+\)|(?<=\w)\(\w+\)(?=,?$)")  # a value, a condition or a port's wire
NAME = re.compile(r"(?<![\w'$\\])[a-z]\w*(?![\w$])")
CONDITION = re.compile(r"if \((?!wake)[^()]+\)")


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


def replaced(text, start, stop, new):
    changed = text[:start] + new + text[stop:]
    return Change(changed[changed.rfind("\n", 0, start) + 1 : changed.find("\n", start)].strip(), changed)


def other_constants(text):
    """Each weight, bias, entry of a table and other literal, with its lowest bit flipped."""
    found = [(match, "x" if match[1] == "h" else match[1]) for match in LITERAL.finditer(text)]
    bases = {"x": 16, "d": 10, "b": 2}
    return [replaced(text, *match.span(2), format(int(match[2], bases[base]) ^ 1, base)) for match, base in found]


def other_widths(text):
    """Each declaration and slice, without its top bit; and each cast to signed, as one to unsigned."""
    ranges = [match for match in RANGE.finditer(text) if int(match[1]) > int(match[2])]
    narrower = [replaced(text, *match.span(1), str(int(match[1]) - 1)) for match in ranges]
    return narrower + [replaced(text, *match.span(), "$unsigned") for match in re.finditer(r"\$signed", text)]


def other_wires(text):
    """Each signal that is read, in place of another that its module declares with the same width."""
    rng = random.Random(0)
    changed = []
    for module in MODULE.finditer(text):
        widths = {name: width for width, name in DECLARATION.findall(module[0])}
        for reading in READING.finditer(text, *module.span()):
            for match in NAME.finditer(text, *reading.span()):
                others = [name for name in widths if name != match[0] and widths[name] == widths.get(match[0])]
                if others:
                    changed.append(replaced(text, *match.span(), rng.choice(others)))
    return changed


def other_conditions(text):
    """Each `if` never taken, and always: a register is then not reset, say, or does not stall."""
    return [replaced(text, *match.span(), f"if (1'h{bit})") for match in CONDITION.finditer(text) for bit in "01"]


def survivors(bundle, candidates, scratch):
    """Those of the `candidates` in which the bench finds nothing wrong."""
    from neurosim_sim.verify import VerificationPlan

    texts = [bundle.verilog[0].read_text(), *(change.verilog for change in candidates)]
    passed = passing(bundle.design, bundle.top, texts, VerificationPlan.of(bundle, exhaustive=False).steps, scratch)
    return [change for change, flag in zip(candidates, passed, strict=True) if flag]


def passing(design, top, texts, steps, scratch):
    """Whether each of `texts` but the first passes the `steps`. The first is unchanged, and must pass."""
    from neurosim_hdl.script import bench_job, script_text
    from neurosim_sim.runner import run_module

    cores = [re.sub(rf"(?m)^(module |  ){top}(?=__| \()", rf"\1{top}{k}", text) for k, text in enumerate(texts)]
    copies = "".join(f"{top}{k} core{k}();\n" for k in range(len(cores)))
    (scratch / "all.v").write_text("".join(cores) + f"module all;\n{copies}endmodule\n")
    job = bench_job(top, design.inputs, design.outputs) | {"cores": len(cores)}
    (scratch / "job.json").write_text(json.dumps(job))
    (scratch / job["vectors"]).write_text(script_text(steps))
    run_module(__name__, [scratch / "all.v"], "all", scratch)
    untouched, *passed = (scratch / "passed").read_text()
    assert untouched == "1"
    return [flag == "1" for flag in passed]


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
