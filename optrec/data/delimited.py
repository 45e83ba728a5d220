"""Reads CSV and its relatives. Every cell stays text."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from optrec.core.arrays import Ints
from optrec.core.errors import InputError, counted
from optrec.core.location import Location
from optrec.data.encoding import as_utf8
from optrec.data.layout import HEADER_ROWS, header_row, known_names
from optrec.data.read_options import ReadOptions
from optrec.data.table import Table, column_name, contiguous

_SEPARATORS = [",", ";", "\t", "|"]
_SNIFFED_CHARACTERS = 20_000
_CODECS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d(1AY&SY|\x17rE8P)", "zstd": rb"\x28\xb5\x2f\xfd"}
"""The bytes with which a file starts in each kind of compression."""
_QUOTED_AS_USUAL = rb'"(?:[^"]++|"")*+"'
_QUOTED_AS_SPARK = rb'"(?:[^"\\]++|\\.)*+"'


class _HeaderRow(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


def read_delimited(path: Location, usual_separator: str, options: ReadOptions) -> Table:
    source = str(path)
    advice = "Save it as CSV in UTF-8, or name its encoding with --encoding."
    data, encoding = as_utf8(_unzipped(path), source, advice, options.encoding)
    data = _with_usual_quotes(data, options.separator)
    head = list(islice(_lines(data), 2 * HEADER_ROWS))
    if not "".join(head).strip():
        raise InputError(f"{source} is empty. Add a header, and rows below it.")
    try:
        separator = options.separator or _separator(head, usual_separator, options.headers)
        header = _header(head, separator, options.headers)
    except csv.Error as error:
        raise InputError(f"{source} cannot be read ({error}). Check the quotes in its first rows.") from error
    columns, lines = _regular(data, separator, header) or _irregular(data, separator, header, source)
    spaced = b" " in data
    del data  # so that a large file is not in memory twice while its columns are trimmed
    for at, column in enumerate(columns):
        columns[at] = contiguous(pa.chunked_array(pc.utf8_trim_whitespace(column) if spaced else column))
    if separator == ",":
        _refuse_spills(columns, lines, header, source)
    table = Table.from_arrow(source, pa.table(columns, header.cells), lines=lines)
    table = _without_repeated_headers(table, header)
    table = table.written_in(options.decimal, options.headers, semicolons=separator == ";")
    if encoding == "cp1252" and options.encoding is None:
        return table.noting(f"{source} was read as Windows-1252. If its letters look wrong, give --encoding.")
    return table


def _unzipped(path: Location) -> bytes:
    data = path.read_bytes()
    codec = next((name for name, start in _CODECS.items() if re.match(start, data)), None)
    try:
        return pa.CompressedInputStream(pa.BufferReader(data), codec).read() if codec else data
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Copy or compress it again.") from error


def _with_usual_quotes(data: bytes, separator: str | None) -> bytes:
    r"""Spark writes a quote inside a cell as \", and CSV as "". A file is taken as Spark's if only that fits it."""
    if b'"' not in data or b'\\"' not in data:
        return data
    inner = b"[^%s\r\n]" % re.escape(separator or "".join(_SEPARATORS)).encode()

    def fits(quoted: bytes) -> bool:
        """Whether all its quotes belong to whole cells that are quoted in this way."""
        return re.fullmatch(rb'(?s)(?:[^"]++|(?<!%s)%s(?!%s))*+' % (inner, quoted, inner), data) is not None

    def respelt(cell: re.Match[bytes]) -> bytes:
        return re.sub(rb'\\(\\)|\\(")', rb"\1\2\2", cell[0]) if b"\\" in cell[0] else cell[0]

    if fits(_QUOTED_AS_USUAL) or not fits(_QUOTED_AS_SPARK):
        return data
    return re.sub(b"(?s)" + _QUOTED_AS_SPARK, respelt, data)


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _separator(head: list[str], usual: str, headers: Mapping[str, str]) -> str:
    if declared := re.fullmatch(r'"?sep=([,;\t|])"?\s*', head[0], re.IGNORECASE):  # Excel's own hint
        return declared[1]
    if known_names(_header(head, usual, headers).cells, headers) > 1:
        return usual
    from clevercsv import Sniffer

    # A title would mislead the sniffer, so it starts at the header.
    top = header_row([re.split(r'[",;\t|]', line) for line in head], headers)
    sample = "".join(head[top:])[:_SNIFFED_CHARACTERS].replace("\0", "")
    dialect = Sniffer().sniff(sample, delimiters=_SEPARATORS)
    # A column of lists can mislead it too, so the separator that reveals more known headers is taken.
    choices = [dialect.delimiter, usual] if dialect and dialect.delimiter else [usual]
    return str(max(choices, key=lambda choice: known_names(_header(head, choice, headers).cells, headers)))


def _header(head: list[str], separator: str, headers: Mapping[str, str]) -> _HeaderRow:
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows = []
    first_line = 1
    for cells in reader:
        rows.append(_HeaderRow(first_line, reader.line_num, cells))
        first_line = reader.line_num + 1
    return rows[header_row([row.cells for row in rows], headers)]


def _regular(data: bytes, separator: str, header: _HeaderRow) -> tuple[list[pa.Array], Ints] | None:
    """Arrow's quick reading, if every row is one line and as wide as the header."""
    quoted = b'"' in data
    if quoted and f'{separator} "'.encode() in data:  # Arrow would keep these quotes
        return None
    names = [str(number) for number in range(len(header.cells))]
    with suppress(pa.ArrowInvalid):
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(use_threads=False, skip_rows=header.last_line, column_names=names),
            # Empty lines are kept for now, so that row numbers are those that an editor shows.
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, newlines_in_values=quoted),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
        last = header.last_line + table.num_rows
        if not quoted or _line_count(data) == last:  # otherwise, a quoted cell spans several lines
            return table.columns, np.arange(header.last_line + 1, last + 1)
    return None


def _line_count(data: bytes) -> int:
    line_ends = data.count(b"\n")
    return line_ends if data.endswith(b"\n") else line_ends + 1


def _irregular(data: bytes, separator: str, header: _HeaderRow, source: str) -> tuple[list[pa.Array], Ints]:
    """Row by row, which can tell each row's line and finds a quote that never closes."""
    reader = csv.reader(
        islice(_lines(data), header.last_line, None), delimiter=separator, skipinitialspace=True, strict=True
    )
    columns: list[list[str]] = [[] for _ in header.cells]
    width = len(columns)
    lines = [header.last_line + 1]
    try:
        for cells in reader:
            if any(map(str.strip, cells[width:])):
                raise _too_wide(source, lines[-1], cells, header)
            for column, cell in zip(columns, cells + [""] * (width - len(cells)), strict=False):
                column.append(cell)
            lines.append(header.last_line + reader.line_num + 1)
    except csv.Error as error:
        raise InputError(
            f"{source}, row {lines[-1]}: a quoted cell does not end properly ({error}). "
            'Close its quote, and write a quote inside it as "".'
        ) from error
    return [pa.array(column, pa.large_string()) for column in columns], np.array(lines[:-1], dtype=np.int64)


def _without_repeated_headers(table: Table, header: _HeaderRow) -> Table:
    """Files that were joined end to end keep each one's header."""
    titles = {column_name(cell): cell.strip() for cell in header.cells if cell.strip()}
    if len(titles) < 2:
        return table
    repeated = np.ones(len(table), dtype=np.bool_)
    for name, title in reversed(titles.items()):
        if not repeated.any():
            return table
        # The first cell may follow a byte-order mark.
        matches = pc.ends_with if name == next(iter(titles)) else pc.equal
        repeated &= matches(table.columns[name], title).to_numpy(zero_copy_only=False)
    return table.take(np.flatnonzero(~repeated)) if repeated.any() else table


def _refuse_spills(columns: list[pa.Array], lines: Ints, header: _HeaderRow, source: str) -> None:
    """An unquoted 3,49 pushes a number into the empty column that a trailing comma leaves."""
    for name, column in zip(reversed(header.cells), reversed(columns), strict=True):
        if name.strip():
            return
        is_number = pc.match_substring_regex(column, r"^-?[\d.]+$")
        row = pc.index(is_number, True).as_py()
        if row >= 0:
            raise _too_wide(source, lines[row], [cells[row].as_py() for cells in columns], header)


def _too_wide(source: str, line: int, cells: list[str], header: _HeaderRow) -> InputError:
    extra = next(cell for cell in reversed(cells) if cell.strip())
    named = counted(sum(bool(name.strip()) for name in header.cells), "column")
    return InputError(
        f"{source}, row {line}: {extra!r} lies beyond the {named} named in row {header.first_line}. "
        'Put quotes around a cell that holds the separator, as in "3,49", or name the separator with --separator.'
    )
