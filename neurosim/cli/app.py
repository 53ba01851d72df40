"""The `neurosim` program. Exit status: 0 done, 1 a check failed, 2 bad input."""

import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from neurosim import __version__
from neurosim.errors import CheckError, NeurosimError

_COMMANDS = "demo run attractors sweep train recall solve import_ precision export verify build program doctor"
_INTERRUPTED = 130

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for _name in _COMMANDS.split():
    app.command(_name.rstrip("_"))(getattr(import_module(f"neurosim.cli.{_name}"), _name))


@app.callback(invoke_without_command=True)
def _options(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Neural networks as hardware runs them: asynchronous, fixed point, and bit-exact from SimPy to Verilog."""
    if version or context.invoked_subcommand is None:
        print(f"neurosim {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may not fit the terminal's encoding
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: _say(f"note: {message}")
        try:
            return int(app(arguments, prog_name="neurosim", standalone_mode=False) or 0)
        except NeurosimError as error:
            _say(error)
            return 1 if isinstance(error, CheckError) else 2
        except typer.TyperException as error:
            _say(f"{error.format_message().rstrip('.')}; see --help")
        except MemoryError:
            _say("there is not enough memory for this; use a smaller input, or record less")
        except (typer.Abort, KeyboardInterrupt):
            return _INTERRUPTED
    return 2


def _say(message: object) -> None:
    print("neurosim:", *str(message).split(), file=sys.stderr)
