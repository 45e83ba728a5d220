"""Words for ids that every file format accepts, and that stay distinct."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

LONGEST = 24
"""A name has at most three words, and CBC takes 100 characters."""
_UNSAFE = re.compile(r"[^A-Za-z0-9_]")


def words(texts: Iterable[str]) -> dict[str, str]:
    """A word for each text. A plain one is its own word; `tea-1` becomes `tea_1`, or `tea_1.2` if that is taken."""
    distinct = dict.fromkeys(texts)
    found = {text: text for text in distinct if 0 < len(text) <= LONGEST and not _UNSAFE.search(text)}
    taken = Counter(found.values())
    for text in distinct:
        if text not in found:
            letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
            word = _UNSAFE.sub("_", letters)[:LONGEST] or "_"
            taken[word] += 1
            found[text] = word if taken[word] == 1 else f"{word}.{taken[word]}"
    return found


class Names:
    """Makes names such as `pick(ann,tea)`, and remembers the ids that it had to change."""

    def __init__(self) -> None:
        self.changed: dict[tuple[str, str], str] = {}
        """By the kind of id and its word."""

    def of(self, kind: str, texts: list[str]) -> list[str]:
        """The words for all the ids of one kind."""
        found = words(texts)
        self.changed |= {(kind, word): text for text, word in found.items() if word != text}
        return [found[text] for text in texts]


def indexed(head: str, keys: Iterable[str]) -> str:
    return f"{head}({inside})" if (inside := ",".join(keys)) else head
