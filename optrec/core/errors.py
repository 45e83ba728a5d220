"""The errors that optrec raises, and the phrasing that they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A table, model or option is wrong. The message says where, and what to do.

    Example:
        >>> try:
        ...     optrec.read("picnik")
        ... except optrec.InputError as error:
        ...     print(error)
        picnik: there is no such file or folder, and no bundled instance of that name. Did you mean 'picnic'?
    """


class CheckError(RuntimeError):
    """A solver's answer broke a limit and was withheld. This is a fault in optrec."""


def missing_extra(extra: str, purpose: str) -> InputError:
    """For a library that is not installed. `purpose` is the start of a sentence, such as "Running on a cluster"."""
    return InputError(f'{purpose} needs the {extra} extra. In optrec\'s source folder, run: pip install ".[{extra}]"')


def first_line(error: Exception) -> str:
    """The start of another library's message, to quote in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = list(dict.fromkeys(known))
    if close := get_close_matches(name, names, n=1, cutoff=0.7):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(names[:30])}." if names else ""


def listed(words: Iterable[str]) -> str:
    """Joins words as in "a, b and c"."""
    *head, last = words
    return f"{', '.join(head)} and {last}" if head else last


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 item" or "2,400 items"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
