"""The list of commands, and the exit codes. This imports nothing heavy, so that help is instant."""

import argparse
import os
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from optrec.core.errors import InputError

BAD_INPUT = 2
INTERRUPTED = 130
COMMANDS = {
    "solve": "find the best picks, check them and sum them up",
    "check": "audit any system's picks against a model",
    "score": "turn receipts into an instance, with scores and budgets",
    "frontier": "show what each step towards profit costs in relevance",
    "evaluate": "compare models and picks on held-out receipts",
    "explain": "say why a user got their slate, or what each limit costs",
    "report": "write a page that a manager can read",
    "export": "write the problem as an LP or MPS file for another solver",
    "bench": "measure optrec beside other solvers",
    "models": "list the bundled models, or print one",
    "init": "make a working folder to edit",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command.

    Args:
        arguments: The words after `optrec`. By default, those of this process.

    Returns:
        The exit code: 0 for an answer, 1 for no answer or a broken limit, 2 for bad input and 130 if interrupted.

    Example:
        >>> from optrec.cli.main import main
        >>> main(["export", "picnic", "picnic.lp"])
        Wrote picnic.lp: ...
        0
    """
    arguments = sys.argv[1:] if arguments is None else arguments
    command = next((word for word in arguments if word in COMMANDS), None)
    options = _parser(command).parse_args(arguments)
    try:
        code: int = options.run(options)
        sys.stdout.flush()
    except InputError as error:
        print(f"optrec: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("optrec: interrupted", file=sys.stderr)
        # A normal exit would wait until HiGHS notices the interrupt, which can take long.
        if any(thread.name == "highs" for thread in threading.enumerate()):
            sys.stdout.flush()
            os._exit(INTERRUPTED)
        return INTERRUPTED
    except BrokenPipeError:  # as in `optrec solve shop | head`
        # Python flushes standard output as it exits, which would raise the error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return code


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"optrec {version('optrec')}")
        parser.exit()


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    """Lists every command, but imports and declares the options of only the chosen one."""
    parser = argparse.ArgumentParser(
        prog="optrec",
        description="Pick, with proof, the best slate for every customer or the best products to stock.",
        epilog="Try: optrec solve shop",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        if name == chosen:
            module = import_module(f"optrec.cli.commands.{name}")
            module.declare(command)
            command.set_defaults(run=module.run)
    return parser
