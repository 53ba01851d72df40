"""The `neurosim` program. Exit status: 0 done, 1 a check failed, 2 bad input."""

import io
import sys
import warnings
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Annotated

import typer

from neurosim import __version__
from neurosim.cli import checkup, hardware, models, networks, precision, solve, sweep
from neurosim.errors import CheckError, NeurosimError
from neurosim.files.inputs import sparing_inputs

_COMMANDS: Sequence[Sequence[Callable[..., None]]] = (  # in the order of --help
    (checkup.demo, checkup.doctor),
    (networks.run, networks.attractors, sweep.sweep),
    (models.train, models.recall, solve.solve),
    (precision.import_, precision.precision),
    (hardware.export, hardware.verify, hardware.prove, hardware.build, hardware.program),
)
_CHECK_FAILED = 1
_BAD_INPUT = 2
_INTERRUPTED = 130

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for _command in chain(*_COMMANDS):
    app.command(_command.__name__.rstrip("_"))(_command)


@app.callback(invoke_without_command=True)
def _options(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Neural networks as hardware runs them: asynchronous, fixed point, and bit-exact from SimPy to Verilog."""
    if version or context.invoked_subcommand is None:
        print(f"neurosim {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status. The default `arguments` are the program's own."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may not fit the terminal's encoding
    with warnings.catch_warnings(), sparing_inputs():
        warnings.showwarning = _NotePrinter()
        warnings.filterwarnings("ignore", "X does not have valid feature names")  # our readers match the columns
        try:
            return int(app(arguments, prog_name="neurosim", standalone_mode=False) or 0)
        except NeurosimError as error:
            _say(error)
            return _CHECK_FAILED if isinstance(error, CheckError) else _BAD_INPUT
        except typer.TyperException as error:
            _say(f"{error.format_message().rstrip('.')}; see --help")
        except MemoryError:
            _say("there is not enough memory for this; use a smaller input, or record less")
        except (typer.Abort, KeyboardInterrupt):
            return _INTERRUPTED
    return _BAD_INPUT


class _NotePrinter:
    """Prints each distinct warning once, as a line on stderr."""

    def __init__(self) -> None:
        self._printed: set[str] = set()

    def __call__(self, message: Warning | str, *where: object, **more: object) -> None:
        if str(message) not in self._printed:
            self._printed.add(str(message))
            _say(f"note: {message}")


def _say(message: object) -> None:
    print("neurosim:", *str(message).split(), file=sys.stderr)
