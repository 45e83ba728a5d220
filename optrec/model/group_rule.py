"""What a limit and a term have in common, and how their kinds are found."""

import importlib
import pkgutil
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from optrec.model.expression import Expression, is_user


@dataclass(frozen=True, kw_only=True)
class GroupRule:
    """A part of a model that applies to each group of `per`."""

    name: str
    per: tuple[Expression, ...]
    label: str = ""
    """What a report calls it, in place of its name."""

    @property
    def per_user(self) -> bool:
        return any(is_user(key.tree) for key in self.per)


def kinds_in(package: ModuleType) -> list[Any]:
    """The KIND of each of a package's modules."""
    modules = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return [importlib.import_module(module.name).KIND for module in modules]
