"""Accepts only Verilog that means the same to Yosys as to a simulator.

It lists what is allowed, so whatever it does not know is refused: macros, delays, x and z, system tasks, `force`,
sensitivity lists, parameters, loops and the rest. Expressions are only scanned here. Yosys parses them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from neurosim_sim.proof.doubt import BeyondProof

_TOKEN = re.compile(
    r"""
      (?P<space>   [ \t\n]+ )
    | (?P<comment> //[^\n\r\0]* | /\*[^\0]*?\*/ )
    | (?P<hint>    \(\*\ (?:init|keep|no_rw_check|ram_style|rom_style) (?:\ =\ (?:[\w']+|"\w*"))? \ \*\)
                 | `default_nettype\ (?:none|wire)\b
                 | `timescale\ \d+\ ?[munpf]?s\ ?/\ ?\d+\ ?[munpf]?s\b )
    | (?P<number>  (?:[1-9]\d*'s?(?:b[01]+|d\d+|h[0-9a-fA-F]+) | \d{1,9}) (?![\w'.]) )
    | (?P<name>    [A-Za-z_][\w$]* | \\[\w.$]+(?=[ \t\n]) )
    | (?P<cast>    \$(?:un)?signed\b )
    | (?P<other>   [=!]== | \*\* | \(\*[^)\n]+\)? )
    | (?P<symbol>  [<>=!]= | [-+*&|^~!<>?:,;.=@(){}\[\]] )
    | (?P<unknown> [^ \t\n]{1,30} )
    """,
    re.VERBOSE | re.ASCII,
)
_SYNTHESIS_DIRECTIVE = re.compile(r"translate_o(ff|n)|(full|parallel)_case|synthesis_o(ff|n)", re.IGNORECASE)
_DECLARING = ("input", "output", "wire", "reg")
_CLOSING = {"(": ")", "[": "]", "{": "}"}


class _Token(NamedTuple):
    kind: str
    text: str
    line: int
    position: int  # among all that was scanned, spaces and comments too

    @property
    def name(self) -> str:
        """An escaped name is the same as the plain one."""
        return self.text.removeprefix("\\")


@dataclass
class _Access:
    """The names that a block reads, and those that it assigns."""

    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)


class VerilogFile:
    """One file, checked. Raises `BeyondProof` if it is outside the dialect.

    Attributes
    ----------
    text : str
        The file, line for line, without comments, attributes or the initial values of registers. A proof holds for
        any such values, and Yosys takes a time that grows as the square of their number.
    modules, instantiated : set of str
        The modules that it defines, and those that it uses.
    """

    def __init__(self, name: str, content: bytes) -> None:
        self.name = name
        self.modules: set[str] = set()
        self.instantiated: set[str] = set()
        self._kept: list[str] = []
        self._tokens = self._scan(content.decode("latin-1").replace("\r\n", "\n"))
        self._next = next(self._tokens)
        while self._next.kind != "end":
            self._module()
        self.text = "".join(self._kept)

    def _scan(self, text: str) -> Iterator[_Token]:
        line = 1
        for position, match in enumerate(_TOKEN.finditer(text)):
            token = _Token(str(match.lastgroup), match[0], line, position)
            if token.kind in ("other", "unknown"):
                self._refuse(f"has {token.text!a}", line)
            if token.kind == "comment" and _SYNTHESIS_DIRECTIVE.search(token.text):
                self._refuse("has a comment that steers synthesis", line)
            if token.kind in ("space", "comment", "hint"):
                breaks = token.text.count("\n")
                line += breaks
                self._kept.append("\n" * breaks or " ")
            else:
                self._kept.append(token.text)
                yield token
        yield _Token("end", "the end of the file", line, len(self._kept))

    def _refuse(self, fault: str, line: int | None = None) -> NoReturn:
        raise BeyondProof(f"{self.name}:{line or self._next.line} {fault}, which a proof cannot model exactly")

    def _take(self, kind: str | None = None) -> _Token:
        token = self._next
        if token.kind == "end" or kind not in (None, token.kind):
            self._refuse(f"has {token.text!a}")
        self._next = next(self._tokens)
        return token

    def _accept(self, *texts: str) -> bool:
        found = self._next.text in texts
        if found:
            self._take()
        return found

    def _expect(self, *texts: str) -> None:
        for text in texts:
            if not self._accept(text):
                self._refuse(f"has {self._next.text!a} in place of {text!a}")

    def _module(self) -> None:
        self._declared: set[str] = set()
        self._signed: set[str] = set()
        self._memories: set[str] = set()
        self._initialised: set[str] = set()  # by a declaration or by an `initial` block
        self._wakers: set[str] = set()  # by an `initial` block
        self._combinational: set[str] = set()
        self._expect("module")
        self.modules.add(self._take("name").name)
        self._expect("(")
        self._declaration(")")
        self._expect(";")
        while not self._accept("endmodule"):
            self._item()
        for name in self._initialised & self._combinational:
            self._refuse(f"ends a module in which {name} has both an initial value and an `always @*`")

    def _item(self) -> None:
        if self._next.text in _DECLARING:
            self._declaration(";")
        elif self._accept("assign"):
            self._assignment("=", _Access())
        elif self._next.text == "initial":
            self._initial()
        elif self._accept("always"):
            self._always()
        else:
            self._instance()

    def _declaration(self, ending: str) -> None:
        signed = False
        is_register = False
        while True:
            while self._next.text in _DECLARING:
                is_register = self._take().text == "reg"
                signed = False
            signed |= self._accept("signed")
            self._accept_range()
            name = self._take("name").name
            self._declared.add(name)
            if signed:
                self._signed.add(name)
            if self._accept_range():
                self._memories.add(name)
            if self._next.text == "=":
                first = self._take()
                if not is_register:
                    self._expression(ending, _Access())
                    return
                self._take("number")
                self._drop_from(first)
                self._initialised.add(name)
            if not self._accept(","):
                break
        self._expect(ending)

    def _accept_range(self) -> bool:
        if not self._accept("["):
            return False
        self._take("number")
        self._expect(":")
        self._take("number")
        self._expect("]")
        return True

    def _drop_from(self, first: _Token) -> None:
        """Leave out of `text` all that has been taken since `first`."""
        for position in range(first.position, self._next.position):
            if not self._kept[position].isspace():
                self._kept[position] = ""

    def _instance(self) -> None:
        module = self._take("name")
        if self._next.kind != "name":
            self._refuse(f"has {module.text!a}")
        self.instantiated.add(module.name)
        self._take()
        if not self._accept("("):
            self._refuse(f"has {module.text!a}")
        while self._accept("."):
            self._take("name")
            self._expect("(")
            self._expression(")", _Access())
            self._accept(",")
        self._expect(")", ";")

    def _initial(self) -> None:
        access = _Access()
        first = self._take()
        self._statement("=", access)
        if access.reads:
            self._refuse("follows an `initial` block that reads a signal")
        if not access.writes & self._memories:
            self._drop_from(first)
        self._initialised |= access.writes
        self._wakers |= access.writes

    def _always(self) -> None:
        access = _Access()
        self._expect("@")
        if not self._accept("*"):
            self._expect("(", "posedge")
            self._name()
            self._expect(")")
            self._statement("<=", access)
            return
        self._statement("=", access)
        if access.reads & access.writes:
            self._refuse("follows an `always @*` that reads what it assigns")
        if not access.reads & self._wakers:
            self._refuse("follows an `always @*` that no `initial` block is sure to start")
        self._combinational |= access.writes

    def _statement(self, operator: str, access: _Access) -> None:
        if self._accept("begin"):
            while not self._accept("end"):
                self._statement(operator, access)
        elif self._accept("if"):
            self._expect("(")
            self._expression(")", access)
            self._statement(operator, access)
            if self._accept("else"):
                self._statement(operator, access)
        else:
            self._assignment(operator, access)

    def _assignment(self, operator: str, access: _Access) -> None:
        self._target(access)
        self._expect(operator)
        self._expression(";", access)

    def _target(self, access: _Access) -> None:
        if self._accept("{"):
            self._target(access)
            while self._accept(","):
                self._target(access)
            self._expect("}")
        else:
            access.writes.add(self._name())
            self._selections(access)

    def _name(self) -> str:
        """A signal. A keyword that the dialect lacks is no declared name, so it too is refused here."""
        if self._next.name not in self._declared:
            self._refuse(f"has {self._next.text!a}")
        return self._take().name

    def _selections(self, access: _Access) -> None:
        """Indices and slices. A simulator gives x for a negative index, where Yosys reads it as unsigned."""
        while self._accept("["):
            if self._accept("{"):
                self._expression("}", access)
            elif self._next.kind == "number" and "s" not in self._next.text:
                self._take()
                if self._accept(":"):
                    self._take("number")
            else:
                index = self._name()
                access.reads.add(index)
                if index in self._signed and self._next.text != "[":
                    self._refuse("has a signed index")
                self._selections(access)
            self._expect("]")

    def _expression(self, ending: str, access: _Access) -> None:
        while not self._accept(ending):
            if self._next.kind == "name":
                access.reads.add(self._name())
                self._selections(access)
                continue
            token = self._take()
            if token.text in ("(", "{"):
                self._expression(_CLOSING[token.text], access)
            elif token.text in (";", ".", "=", "@", "[", *_CLOSING.values()):
                self._refuse(f"has {token.text!a}")
