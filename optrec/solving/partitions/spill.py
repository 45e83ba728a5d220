"""Keeps large objects in files between rounds, where any worker can read them."""

import pickle
import uuid
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from optrec.core.location import Location


@dataclass(frozen=True)
class Spilled[T]:
    """The file holds only the contents of arrays. What describes them travels with this handle."""

    outline: bytes
    path: Location
    spans: list[tuple[int, int]]
    """Each array's start and size in the file."""

    @classmethod
    def of(cls, thing: T, folder: Location) -> Spilled[T]:
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(thing, buffer_callback=buffers.append)
        spans = []
        path = folder / f"{uuid.uuid4().hex}.arrays"
        with path.open("wb") as file:
            for buffer in buffers:
                start = file.tell()
                size = file.write(buffer.raw())
                spans.append((start, size))
                file.write(bytes(64 - file.tell() % 64))  # so that the next array is aligned
        return cls(outline, path, spans)

    def opened(self) -> T:
        is_local = isinstance(self.path, Path)
        contents = np.memmap(str(self.path), mode="r") if is_local else np.frombuffer(self.path.read_bytes(), np.uint8)
        thing: T = pickle.loads(self.outline, buffers=[contents[at : at + size] for at, size in self.spans])
        return thing
