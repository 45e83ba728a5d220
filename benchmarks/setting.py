"""What a suite is given: how large to go, the data folder, and somewhere to write."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchmarks import optional

Size = Literal["tiny", "quick", "full"]


class Skipped(Exception):
    """A suite cannot run here. The message says what it needs."""


@dataclass(frozen=True)
class Setting:
    size: Size
    data: Path | None
    scratch: Path

    def pick[T](self, tiny: T, quick: T, full: T) -> T:
        return {"tiny": tiny, "quick": quick, "full": full}[self.size]

    def folder(self, name: str) -> Path | None:
        return self.data / name if self.data and (self.data / name).is_dir() else None

    def required(self, name: str) -> Path:
        if folder := self.folder(name):
            return folder
        raise Skipped(f"It needs a data folder that holds {name}/.")


def require(module: str) -> None:
    if not optional.has(module):
        raise Skipped(optional.advice(module))
