"""Small rewrites of Yosys's Verilog, each of which leaves the circuit as it is."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from neurosim_hdl.verilog.inlining import inline_logic
from neurosim_hdl.verilog.memories import PLACEHOLDER
from neurosim_hdl.verilog.module_text import ASSIGN, NAME, TEMPORARIES, TEMPORARY, Declaration, ModuleText, subject_of

WAKER = "wake__up"  # the register with which Yosys wakes each `always @*` at time 0

_CONNECTED_TEMPORARY = re.compile(rf"\.(\w+)\(({TEMPORARY}\d+)")
_FLIP_FLOP = re.compile(rf"  always @\(posedge (?P<clock>.*)\)\n    (?P<target>{NAME}) <= (?P<value>.*);")
_PROCESS = re.compile(rf"  always @\* begin\n.*{WAKER}.*\n(?P<body>    (?P<target>{NAME}) = (?s:.*))")
_SHORT_IF = re.compile(r"^( +if \(.*\)) begin\n +(.*;)\n +end$", re.MULTILINE)
_REPEATED = re.compile(r"(?<=[{,] )([^,{}\n]+)(?:, \1){2,}(?=,| \})")  # Yosys extends a sign a bit at a time
_SHIFT = re.compile(r"(?P<word>.*) >>>? .*")
_BITS = re.compile(rf"(?P<width>\d+)'\w+|(?P<name>{NAME})(?:\[(?P<high>\d+)(?::(?P<low>\d+))?\])?")


def tidy(module: ModuleText, port_order: Sequence[str]) -> None:
    _drop_unused_wires(module)
    _compare_with_zero(module)
    inline_logic(module)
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
        assign = ASSIGN.fullmatch(statement)
        name = assign["target"] if assign else ""
        if "__" in name and mentions[name] == 1 and not module.declarations[name].direction:
            mentions.subtract(re.findall(NAME, statement))
        else:
            kept.append(statement)
    module.statements = kept[::-1]


def _compare_with_zero(module: ModuleText) -> None:
    """`! word` as `word == 0`."""
    module.statements = [re.sub(r"^(  assign .* = )! (.*);", r"\1\2 == 0;", text) for text in module.statements]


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
        if mentions[following] > TEMPORARIES.findall(body).count(following) + 1:
            continue  # something else reads it, or it is no temporary
        target = register["target"]
        body = body.removeprefix(f"    {following} = {target};\n")
        body = body.replace(f" {following} = ", f" {target} = ").replace(f" {following}[", f" {target}[")
        body = body.replace(" = ", " <= ")
        module.statements[number] = f"  always @(posedge {register['clock']}) begin\n{body}"
        merged.add(processes[following].string)
    module.statements = [statement for statement in module.statements if statement not in merged]


def _name_temporaries(module: ModuleText) -> None:
    """Each is named after the signal that it helps to make: `sum__1`, `sum__2`."""
    readers: dict[str, str] = {}
    for statement in module.statements:
        subject = subject_of(statement)
        for port, name in _CONNECTED_TEMPORARY.findall(statement):
            readers[name] = f"{subject}_{port}"
        for name in TEMPORARIES.findall(statement):
            if name != subject:
                readers.setdefault(name, subject)
    counts: Counter[str] = Counter()
    new_names = {}
    for name in filter(readers.__contains__, module.mentions()):
        stem = _last_reader(name, readers).strip("\\ ")
        counts[stem] += 1
        while f"{stem}__{counts[stem]}" in module.declarations:
            counts[stem] += 1
        new_names[name] = f"{stem}__{counts[stem]}"
        declared = module.declarations.pop(name)
        declared.name = new_names[name]
        module.declarations[declared.name] = declared
    module.statements = [
        TEMPORARIES.sub(lambda found: new_names.get(found[0], found[0]), statement) for statement in module.statements
    ]


def _last_reader(name: str, readers: Mapping[str, str]) -> str:
    """The reader of the reader, and so on, up to one that has a name. A register with none may feed itself."""
    passed = set()
    while name in readers and name not in passed:
        passed.add(name)
        name = readers[name]
    return name


def _keep_shifted_bits(module: ModuleText) -> None:
    """A shift that picks a part of a word gets a wire for the rest, so that no bits are dropped unseen."""
    for number, statement in enumerate(module.statements):
        assign = ASSIGN.fullmatch(statement)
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
        declared = module.declarations.get(subject_of(statement))
        if declared and declared.initial:
            module.statements[number] = f"  initial {declared.name} = {declared.initial};\n{statement}"
    if any(WAKER in statement for statement in module.statements):
        module.statements.insert(0, f"  initial {WAKER} = 0;  // wakes each `always @*` at time 0")


def _shortened(statement: str) -> str:
    statement = _SHORT_IF.sub(r"\1 \2", statement)
    return _REPEATED.sub(_replication, statement)


def _replication(run: re.Match[str]) -> str:
    """`a, a, a` as `{3{a}}`."""
    count = run.group().count(",") + 1
    return f"{{{count}{{{run.group(1)}}}}}"
