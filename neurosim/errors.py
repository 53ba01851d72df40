"""The errors that neurosim raises on purpose. Each message is one line: the place, the fault, the fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class NeurosimError(Exception):
    """The base of the family."""

    def __str__(self) -> str:
        return " ".join(super().__str__().splitlines())  # text from a user's file may hold line breaks


class InputError(NeurosimError, ValueError):
    """A description, file or argument that cannot be used."""


class LimitError(InputError):
    """Input past one of the stated limits."""


class MissingToolError(NeurosimError):
    """An outside program or an optional package is needed and absent."""


class CheckError(NeurosimError):
    """A check ran and failed."""


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put `place` in front of the message of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        if not str(error).startswith(f"{place}: "):
            error.args = (f"{place}: {error}",)
        raise


def unknown(kind: str, given: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one as the fix."""
    names = [str(name) for name in known]
    folded = {name.lower(): name for name in names}
    nearest = [folded[match] for match in get_close_matches(str(given).lower(), folded, n=1)]
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    fix = f"did you mean {nearest[0]!r}?" if nearest else f"use one of: {listed}" if names else "there is none"
    return InputError(f"unknown {kind} {given!r}; {fix}")
