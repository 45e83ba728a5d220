"""Stores a fitted scorer as NumPy's zip of arrays, with a JSON outline. Nothing in it is pickled, or can run code.

The outline names each dataclass and its fields, so renaming or adding one is a new format: raise `FORMAT`, and have
`load` convert the outlines of the earlier ones.
"""

import json
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from optrec.core.destination import Destination
from optrec.core.errors import InputError
from optrec.core.location import PathLike, location

FORMAT = 2
_DROPPED = {"Ease": ("strongest",)}
"""The fields of format 1 that nothing reads now."""


def destination(path: PathLike, inputs: Iterable[PathLike] = ()) -> Destination:
    """Refuses to replace any other program's arrays."""
    file = Destination.of(path, [".npz"], inputs)
    with suppress(OSError, zipfile.BadZipFile), file.path.open("rb") as content, zipfile.ZipFile(content) as earlier:
        if "outline.npy" not in earlier.namelist():
            raise InputError(f"{file.path} was not saved by optrec, and nothing was changed. Choose another name.")
    return file


def save(path: PathLike, kind: str, content: Any) -> None:
    arrays: dict[str, Any] = {}

    def outline(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = str(len(arrays))
            arrays[name] = value
            return {"array": name}
        if isinstance(value, csr_array):
            return {"matrix": outline((value.data, value.indices, value.indptr, tuple(map(int, value.shape))))}
        if isinstance(value, pa.Array):
            return {"ids": outline(_as_bytes(value))}
        if is_dataclass(value):
            parts = {part.name: getattr(value, part.name) for part in fields(value)}
            return {"class": type(value).__name__, "fields": outline(parts)["fields"]}
        if isinstance(value, dict):
            return {"fields": {name: outline(part) for name, part in value.items()}}
        return [outline(part) for part in value] if isinstance(value, tuple) else value

    text = json.dumps({"optrec": kind, "format": FORMAT, "content": outline(content)})
    arrays["outline"] = np.frombuffer(text.encode(), np.uint8)
    destination(path).write(lambda draft: np.savez(draft, allow_pickle=False, **arrays))


def load(given: PathLike, kind: str, classes: Iterable[type]) -> Any:
    """Only these `classes` are built."""
    path = location(given)
    known = {class_.__name__: class_ for class_ in classes}

    def built(outline: Any) -> Any:
        if not isinstance(outline, dict):
            return tuple(map(built, outline)) if isinstance(outline, list) else outline
        if "array" in outline:
            return arrays[outline["array"]]
        if "matrix" in outline:
            *parts, shape = built(outline["matrix"])
            entries = csr_array(tuple(parts), shape)
            entries.check_format()  # the kernels check no index
            return entries
        if "ids" in outline:
            stream = pa.ipc.open_stream(built(outline["ids"]).tobytes())
            ids = stream.read_next_batch()[0]
            ids.validate(full=True)
            return ids
        dropped = _DROPPED.get(outline.get("class", ""), ())
        parts = {name: built(part) for name, part in outline["fields"].items() if name not in dropped}
        return known[outline["class"]](**parts) if "class" in outline else parts

    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            head = json.loads(arrays["outline"].tobytes())
            if head["optrec"] != kind:
                raise InputError(f"{path} holds a {head['optrec']}, not a {kind}.")
            if head["format"] > FORMAT:
                raise InputError(f"{path} has format {head['format']}, from a later optrec. Upgrade to open it.")
            return built(head["content"])
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
    except (ValueError, KeyError, TypeError, EOFError, NotImplementedError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a {kind} that optrec saved, or it is damaged ({error}).") from error


def _as_bytes(ids: pa.Array) -> NDArray[np.uint8]:
    """Arrow's own stream format, which keeps the type of the ids."""
    batch = pa.record_batch([ids], ["id"])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write(batch)
    return np.frombuffer(sink.getvalue(), np.uint8)
