"""Puts logic where it is used. Arithmetic keeps its wires, since Verilog would take its width from around it."""

import re

from neurosim_hdl.verilog.module_text import ASSIGN, TEMPORARIES, TEMPORARY, ModuleText, subject_of

_LONGEST_LINE = 110
# Amaranth gives these operators operands that are as wide as their results, so one may stand within another.
_LOGIC = re.compile(r"[~&|^] .*|.* (?P<operator>[&|^?]) .*")
# A comparison, or a mere copy, has the same value whatever is around it.
_SELF_CONTAINED = re.compile(r".* (?:[=!<>]=|[<>]) .*|\w+")


def inline_logic(module: ModuleText) -> None:
    """A temporary that is read once, and whole, gives way to its expression: in other logic, or in an `always`."""
    mentions = module.mentions()
    values: dict[str, str] = {}  # of the temporaries that may give way
    inlined: set[str] = set()

    def inline(line: str, operator: str | None) -> str:
        for found in reversed(list(TEMPORARIES.finditer(line))):
            value = values.get(found[0])
            before = line[: found.start()]
            after = line[found.end() :]
            if value and not after.startswith("[") and len(line) + len(value) < _LONGEST_LINE:
                inlined.add(found[0])
                stands_alone = before.endswith(("= ", "(")) and after.startswith((";", ")"))
                line = before + (value if stands_alone else _as_operand(value, operator)) + after
        return line

    for number, statement in enumerate(module.statements):
        assign = ASSIGN.fullmatch(statement)
        if assign is None:
            continue
        logic = _LOGIC.fullmatch(assign["value"])
        value = inline(assign["value"], logic["operator"]) if logic else assign["value"]
        name = assign["target"]
        module.statements[number] = f"  assign {name} = {value};"
        if name.startswith(TEMPORARY) and mentions[name] == 2 and (logic or _SELF_CONTAINED.fullmatch(value)):
            values[name] = value
    for number, statement in enumerate(module.statements):
        if statement.startswith("  always"):
            module.statements[number] = "\n".join(inline(line, None) for line in statement.splitlines())
    module.statements = [statement for statement in module.statements if subject_of(statement) not in inlined]


def _as_operand(value: str, operator: str | None) -> str:
    """`value` beside `operator`. It gets brackets, unless it is like `~ a` or `a & b` in `~ a & b & c`."""
    is_inverse = operator is not None and re.fullmatch(r"~ \S+", value)
    outer_operators = re.findall(r" ([&|^?]|[=!<>]+) ", re.sub(r"\(.*\)", "x", value))
    continues_chain = operator != "?" and set(outer_operators) == {operator}
    return value if value.isidentifier() or is_inverse or continues_chain else f"({value})"
