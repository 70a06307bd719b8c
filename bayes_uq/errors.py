"""The errors that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_LISTED = 30


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the fix."""


class NotApplicable(InputError):
    """A method does not apply to this model, though other methods may."""


def listing(values: Iterable[object]) -> str:
    """Quoted values for a message, cut short where there are many."""
    quoted = [repr(str(value)) for value in values]
    rest = f" and {len(quoted) - MOST_LISTED} more" if len(quoted) > MOST_LISTED else ""
    return ", ".join(quoted[:MOST_LISTED]) + rest


def unknown(kind: str, name: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among its choices, with the nearest one suggested."""
    names = [str(choice) for choice in choices]
    close = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"There is no {kind} {str(name)!r}.{hint} The choices are {listing(names)}.")
