"""A module as Yosys writes it, split into its declarations and its statements."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

# A name that is a keyword is escaped, and ends in a space. The digits of a literal follow a quote.
NAME = r"(?:\\\S+ |(?<![\w'$.])[A-Za-z_]\w*)"
TEMPORARY = "tmp__"  # and a number: a wire that Amaranth made for an operator, or for a register's next value
TEMPORARIES = re.compile(rf"\b{TEMPORARY}\d+\b")
ASSIGN = re.compile(rf"  assign (?P<target>{NAME}) = (?P<value>.*);")

_SUBJECT = re.compile(rf"(?P<assigned>{NAME})(?:\[[\d:]+\])? <?= |^  \w+ (?P<instance>\w+) \(")
_DECLARATION = re.compile(
    r"^(?P<attributes>(?:  \(\* .* \*\)\n)*)"
    r"  (?P<kind>input|output|wire|reg) (?:signed )?(?:\[(?P<top>-?\d+):0\] )?"
    rf"(?P<name>{NAME})(?: = (?P<initial>.*))?;\n",
    re.MULTILINE,
)
_NOISE = re.compile(r"^ +\(\* (?:init|full_case) = .*\n", re.MULTILINE)  # neither tells a tool anything new here
_STATEMENT_START = re.compile(r"\n(?=  (?!end\b)[\w\\(])")


@dataclass
class Declaration:
    """Never signed, which would make an address negative. Yosys writes `$signed` wherever a sign matters."""

    name: str
    width: int
    kind: str = "wire"  # or "reg"
    direction: str | None = None  # of a port
    initial: str | None = None
    attributes: str = ""

    def __str__(self) -> str:
        words = [self.attributes, self.direction, self.kind]
        if self.width > 1:
            words.append(f"[{self.width - 1}:0]")
        return " ".join(filter(None, [*words, self.name]))


@dataclass
class ModuleText:
    """Each statement is the text of an `assign`, an `always` block or an instance."""

    name: str
    declarations: dict[str, Declaration]
    statements: list[str]

    @classmethod
    def read(cls, text: str) -> Self:
        opening, _, body = _NOISE.sub("", text).removesuffix("endmodule").partition(");\n")
        name, _, _ = opening.removeprefix("module ").partition("(")
        declarations: dict[str, Declaration] = {}
        for line in _DECLARATION.finditer(body):  # a port is declared twice
            width = int(line["top"] or 0) + 1
            declared = declarations.setdefault(line["name"], Declaration(line["name"], width))
            if line["kind"] in ("input", "output"):
                declared.direction = line["kind"]
            else:
                declared.kind = line["kind"]
            declared.initial = line["initial"]
            declared.attributes = declared.attributes or " ".join(line["attributes"].split())
        statements = _STATEMENT_START.split(_DECLARATION.sub("", body).rstrip())
        return cls(name, declarations, statements)

    def mentions(self) -> Counter[str]:
        """How often each name stands in the statements."""
        return Counter(re.findall(NAME, "\n".join(self.statements)))


def subject_of(statement: str) -> str:
    """The first name that a statement assigns, or the name of the instance that it is."""
    found = _SUBJECT.search(statement)
    if found is None:
        return "signal"
    return found["assigned"] or found["instance"]
