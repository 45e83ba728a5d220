"""Fresh processes, from start to exit. The first compilation is a solve with the native engine and an empty
`NUMBA_CACHE_DIR`, beside the same command with HiGHS, which compiles nothing.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks.meter import python
from benchmarks.records import Entry, Row
from benchmarks.setting import Setting


def rows(setting: Setting) -> Iterator[Row]:
    repeats = setting.pick(0, 2, 9)
    command = partial(python, "-m", "optrec")
    pandas = Entry("import pandas", python("-c", "import pandas", repeats=repeats))
    for words in (["--help"], ["solve", "shop"]):
        yield Row(f"optrec {' '.join(words)}", Entry("optrec", command(*words, repeats=repeats)), [pandas])
    if setting.size != "tiny":
        native = partial(command, "solve", "shop", "--solver", "native", NUMBA_CACHE_DIR=str(setting.scratch))
        first = Entry("optrec", native())
        second = Entry("the next run", native(), rival=False)
        highs = Entry("--solver highs", command("solve", "shop", "--solver", "highs"))
        yield Row("first compilation", first, [highs, second])
