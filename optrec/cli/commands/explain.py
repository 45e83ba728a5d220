"""`optrec explain`."""

from argparse import ArgumentParser, Namespace

import optrec
from optrec.cli.options import add_problem, add_search, given, problem, search


def declare(parser: ArgumentParser) -> None:
    add_problem(parser)
    question = parser.add_argument_group("question (default: what each limit costs in total)")
    question.add_argument("--user", metavar="U", help="why this user got their slate, or none")
    question.add_argument("--item", metavar="I", help="why this item was picked or not. In selection it goes alone")
    question.add_argument("--picks", metavar="FILE", help="the picks that were delivered; default: solve again")
    add_search(parser)


def run(options: Namespace) -> int:
    from optrec.cli import terminal
    from optrec.cli.progress import progress_bar

    instance, model = problem(options)
    question = given(options, "user", "item", "picks")
    with progress_bar() as progress:
        found = optrec.explain(instance, model, progress=progress, **question, **search(options))
    console = terminal.new_console()
    terminal.say(console, found.findings)
    terminal.draw(console, *found.text_tables())
    return 1 if found.status == "unknown" else 0
