"""Reads receipts that a test writes out as text, and gives what they come to."""

from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import numpy as np

from optrec import Receipts
from optrec.data.receipts.money import estimate


class Estimates(NamedTuple):
    prices: dict
    """Of the items on offer."""
    profits: dict
    budgets: dict
    receipts: Receipts


def estimates(receipts: Receipts, margin=None) -> Estimates:
    money = estimate(receipts, margin)

    def known(register, values):
        rows = zip(register.ids.to_pylist(), values, register.listed, strict=True)
        return {str(name): float(value) for name, value, listed in rows if listed and not np.isnan(value)}

    items, users = receipts.items, receipts.users
    return Estimates(known(items, money.price), known(items, money.profit), known(users, money.budget), receipts)


def read(folder: Path, *texts: str, items=None, users=None, suffix=".csv", margin=None, **options) -> Estimates:
    def written(name, text):
        (path := folder / f"{name}{suffix}").write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    lists = {role: written(role, text) for role, text in {"items": items, "users": users}.items() if text}
    files = [written(f"sales{number}", text) for number, text in enumerate(texts)]
    return estimates(Receipts.read(files, **lists, **options), margin)
