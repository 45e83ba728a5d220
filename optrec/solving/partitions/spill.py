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

    @classmethod
    def of(cls, thing: T, folder: Location) -> Spilled[T]:
        buffers: list[pickle.PickleBuffer] = []
        outline, spans = pickle.dumps(thing, protocol=5, buffer_callback=buffers.append), []
        path = folder / f"{uuid.uuid4().hex}.arrays"
        with path.open("wb") as file:
            for buffer in buffers:
                spans.append((file.tell(), file.write(buffer.raw())))
                file.write(bytes(64 - file.tell() % 64))
        return cls(outline, path, spans)

    def opened(self) -> T:
        is_local = isinstance(self.path, Path)
        contents = np.memmap(str(self.path), mode="r") if is_local else np.frombuffer(self.path.read_bytes(), np.uint8)
        thing: T = pickle.loads(self.outline, buffers=[contents[at : at + size] for at, size in self.spans])
        return thing
