"""Reads one table from a file."""

from pathlib import Path

import pyarrow as pa

from optrec.data.delimited import read_delimited
from optrec.data.layout import without_totals
from optrec.data.options import ReadOptions
from optrec.data.table import Table
from optrec.data.workbook import read_sheet
from optrec.errors import InputError, listed

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
WORKBOOKS = (".xlsx", ".xlsm")
SUFFIXES = (*_SEPARATORS, *WORKBOOKS, ".parquet")


def unzipped_name(path: Path) -> Path:
    """The file's name in lower case, without `.gz`."""
    return Path(path.name.lower().removesuffix(".gz"))


def read_table(path: Path, options: ReadOptions | None = None, role: str = "picks") -> Table:
    """Reads delimited text, a Parquet file or folder, or a workbook's sheet for the role."""
    options = options or ReadOptions()
    suffix = ".parquet" if path.is_dir() else unzipped_name(path).suffix
    if not path.exists():
        raise InputError(f"{path}: there is no such file.")
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: tables are read from {listed(SUFFIXES)} files. Save it as one of those.")
    try:
        if suffix in WORKBOOKS:
            return without_totals(read_sheet(path, role, options))
        if suffix in _SEPARATORS:
            return without_totals(read_delimited(path, _SEPARATORS[suffix], options))
        from pyarrow import parquet

        return Table.from_arrow(str(path), parquet.read_table(path)).written_in(options.decimal, options.headers)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read ({error}). Check it, or save it again as {suffix}.") from error
