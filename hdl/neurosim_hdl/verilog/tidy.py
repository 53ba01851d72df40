"""Small rewrites of Yosys's Verilog, each of which leaves the circuit as it is."""

import re
from collections import Counter
from collections.abc import Sequence

from neurosim_hdl.verilog.memories import PLACEHOLDER
from neurosim_hdl.verilog.module_text import NAME, Declaration, ModuleText

TEMPORARY = "tmp__"  # and a number: a wire that Amaranth made for an operator, or for a register's next value
WAKER = "wake__up"  # the register with which Yosys wakes each `always @*` at time 0

_LONGEST_LINE = 110
_TEMPORARIES = re.compile(rf"\b{TEMPORARY}\d+\b")
_CONNECTED_TEMPORARY = re.compile(rf"\.(\w+)\(({TEMPORARY}\d+)")
_ASSIGN = re.compile(rf"  assign (?P<target>{NAME}) = (?P<value>.*);")
_FLIP_FLOP = re.compile(rf"  always @\(posedge (?P<clock>.*)\)\n    (?P<target>{NAME}) <= (?P<value>.*);")
_PROCESS = re.compile(rf"  always @\* begin\n.*{WAKER}.*\n(?P<body>    (?P<target>{NAME}) = (?s:.*))")
_SUBJECT = re.compile(rf"(?P<assigned>{NAME})(?:\[[\d:]+\])? <?= |^  \w+ (?P<instance>\w+) \(")
_SHORT_IF = re.compile(r"^( +if \(.*\)) begin\n +(.*;)\n +end$", re.MULTILINE)
_REPEATED = re.compile(r"(?<=[{,] )([^,{}\n]+)(?:, \1){2,}(?=,| \})")  # Yosys extends a sign a bit at a time
_SHIFT = re.compile(r"(?P<word>.*) >>>? .*")
_BITS = re.compile(rf"(?P<width>\d+)'\w+|(?P<name>{NAME})(?:\[(?P<high>\d+)(?::(?P<low>\d+))?\])?")

# Amaranth gives these operators operands that are as wide as their results, so one may stand within another.
_LOGIC = re.compile(r"^[~&|^] .*|.* (?P<operator>[&|^?]) .*")
# A comparison, or a mere copy, has the same value whatever is around it.
_SELF_CONTAINED = re.compile(r".* (?:[=!<>]=|[<>]) .*|\w+")


def tidy(module: ModuleText, port_order: Sequence[str]) -> None:
    _drop_unused_wires(module)
    _compare_with_zero(module)
    _inline_logic(module)
    _merge_registers(module)
    _name_temporaries(module)
    _keep_shifted_bits(module)
    module.statements.sort(key=_section)
    _initialise(module)
    module.statements = [_shortened(statement) for statement in module.statements]
    _order_declarations(module, port_order)


def _section(statement: str) -> int:
    """Wires come first, then registers, then submodules, and memories last."""
    if statement.startswith("  assign "):
        return 0
    if statement.startswith("  always "):
        return 1
    return 3 if statement.startswith(f"  {PLACEHOLDER}") else 2


def _order_declarations(module: ModuleText, port_order: Sequence[str]) -> None:
    """Those in `port_order` come first, and then the rest by name. Those that nothing mentions are dropped."""
    rank = {name: place for place, name in enumerate(port_order)}
    mentions = module.mentions()
    kept = [declared for name, declared in module.declarations.items() if declared.direction or mentions[name]]
    kept.sort(key=lambda declared: (rank.get(declared.name, len(rank)), declared.direction or "", declared.name))
    module.declarations = {declared.name: declared for declared in kept}


def _drop_unused_wires(module: ModuleText) -> None:
    """Those that nothing reads, and that have names of Amaranth's making, like `request__valid`."""
    mentions = module.mentions()
    kept = []
    for statement in reversed(module.statements):  # readers mostly come later
        assign = _ASSIGN.fullmatch(statement)
        name = assign["target"] if assign else ""
        if "__" in name and mentions[name] == 1 and not module.declarations[name].direction:
            mentions.subtract(re.findall(NAME, statement))
        else:
            kept.append(statement)
    module.statements = kept[::-1]


def _compare_with_zero(module: ModuleText) -> None:
    """`! word` as `word == 0`."""
    module.statements = [re.sub(r"^(  assign .* = )! (.*);", r"\1\2 == 0;", text) for text in module.statements]


def _inline_logic(module: ModuleText) -> None:
    """A temporary that is read once, and whole, gives way to its expression if that means the same there."""
    mentions = module.mentions()
    values: dict[str, str] = {}  # of the temporaries that may give way
    inlined: set[str] = set()

    def inline(text: str, operator: str | None) -> str:
        for name in _TEMPORARIES.findall(text):
            value = values.get(name)
            if value and f"{name}[" not in text and len(text) + len(value) < _LONGEST_LINE:
                inlined.add(name)
                is_whole = re.search(rf"(<?= |if \(){name}(;|\) begin)$", text)
                is_tight = re.fullmatch(r"(~ )?[^ ]+", value) and operator is not None
                operand = value if is_whole or is_tight or _is_chain(value, operator) else f"({value})"
                text = re.sub(rf"\b{name}\b", operand.replace("\\", r"\\"), text)
        return text

    for number, statement in enumerate(module.statements):
        assign = _ASSIGN.fullmatch(statement)
        if assign is None:
            continue
        logic = _LOGIC.fullmatch(assign["value"])
        if logic:
            statement = module.statements[number] = inline(statement, logic["operator"])
        name = assign["target"]
        if (logic or _SELF_CONTAINED.fullmatch(assign["value"])) and name.startswith(TEMPORARY) and mentions[name] == 2:
            values[name] = statement.removeprefix(f"  assign {name} = ").removesuffix(";")
    for number, statement in enumerate(module.statements):
        if statement.startswith("  always"):
            module.statements[number] = "\n".join(inline(line, None) for line in statement.splitlines())
    module.statements = [statement for statement in module.statements if _subject(statement) not in inlined]


def _is_chain(value: str, operator: str | None) -> bool:
    """Whether `value` needs no brackets beside `operator`, as `a & b` in `a & b & c`."""
    outside_brackets = re.sub(r"\(.*\)", "x", value)
    return operator != "?" and set(re.findall(r" ([^\w\s~{}\\]+) ", outside_brackets)) == {operator}


def _merge_registers(module: ModuleText) -> None:
    """A register, and the `always @*` that works out its next value, become one clocked block."""
    mentions = module.mentions()
    processes = {process["target"]: process for process in map(_PROCESS.fullmatch, module.statements) if process}
    merged = set()
    for number, statement in enumerate(module.statements):
        register = _FLIP_FLOP.fullmatch(statement)
        if register is None or register["value"] not in processes:
            continue
        following = register["value"]
        body = processes[following]["body"]
        if not following.startswith(TEMPORARY) or mentions[following] > len(re.findall(rf"\b{following}\b", body)) + 1:
            continue  # something else reads it
        target = register["target"]
        body = body.removeprefix(f"    {following} = {target};\n")
        body = re.sub(rf"\b{following}(\S*) = ", target.replace("\\", r"\\") + r"\1 <= ", body)
        module.statements[number] = f"  always @(posedge {register['clock']}) begin\n{body}"
        merged.add(processes[following].string)
    module.statements = [statement for statement in module.statements if statement not in merged]


def _name_temporaries(module: ModuleText) -> None:
    """Each is named after the signal that it helps to make: `sum__1`, `sum__2`."""
    readers: dict[str, str] = {}
    for statement in module.statements:
        subject = _subject(statement)
        for port, name in _CONNECTED_TEMPORARY.findall(statement):
            readers[name] = f"{subject}_{port}"
        for name in _TEMPORARIES.findall(statement):
            if name != subject:
                readers.setdefault(name, subject)
    counts: Counter[str] = Counter()
    new_names = {}
    for name in filter(readers.__contains__, module.mentions()):
        stem = name
        followed = set()
        while stem in readers and stem not in followed:
            followed.add(stem)
            stem = readers[stem]
        stem = stem.strip("\\ ")
        counts[stem] += 1
        while f"{stem}__{counts[stem]}" in module.declarations:
            counts[stem] += 1
        new_names[name] = f"{stem}__{counts[stem]}"
        declared = module.declarations.pop(name)
        declared.name = new_names[name]
        module.declarations[declared.name] = declared
    module.statements = [
        _TEMPORARIES.sub(lambda found: new_names.get(found[0], found[0]), statement) for statement in module.statements
    ]


def _subject(statement: str) -> str:
    """The first name that a statement assigns, or the name of the instance that it is."""
    found = _SUBJECT.search(statement)
    return found["assigned"] or found["instance"] if found else "signal"


def _keep_shifted_bits(module: ModuleText) -> None:
    """A shift that picks a part of a word gets a wire for the rest, so that no bits are dropped unseen."""
    for number, statement in enumerate(module.statements):
        assign = _ASSIGN.fullmatch(statement)
        shift = _SHIFT.fullmatch(assign["value"]) if assign else None
        if assign and shift:
            target = assign["target"]
            spare = _width(shift["word"], module) - module.declarations[target].width
            if spare > 0:
                rest = target.strip("\\ ") + "__rest"
                module.declarations[rest] = Declaration(rest, spare)
                module.statements[number] = f"  assign {{ {rest}, {target} }} = {assign['value']};"


def _width(word: str, module: ModuleText) -> int:
    """That of a name, a slice, a literal, or several of them in braces."""
    width = 0
    for part in _BITS.finditer(word):
        if part["width"]:
            width += int(part["width"])
        elif part["high"]:
            width += int(part["high"]) - int(part["low"] or part["high"]) + 1
        else:
            width += module.declarations[part["name"]].width
    return width


def _initialise(module: ModuleText) -> None:
    """A register's value at power-on stands by its block. In a declaration, SystemVerilog would wake no block."""
    for number, statement in enumerate(module.statements):
        declared = module.declarations.get(_subject(statement))
        if declared and declared.initial:
            module.statements[number] = f"  initial {declared.name} = {declared.initial};\n{statement}"
    if module.mentions()[WAKER]:
        module.statements.insert(0, f"  initial {WAKER} = 0;  // wakes each `always @*` at time 0")


def _shortened(statement: str) -> str:
    statement = _SHORT_IF.sub(r"\1 \2", statement)
    return _REPEATED.sub(_replication, statement)


def _replication(run: re.Match[str]) -> str:
    """`a, a, a` as `{3{a}}`."""
    count = run.group().count(",") + 1
    return f"{{{count}{{{run.group(1)}}}}}"
