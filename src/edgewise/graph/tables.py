"""The one table reader: TSV, CSV and Parquet, as people save them, into columns of text."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter
from pathlib import Path

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from bs4.dammit import UnicodeDammit

from edgewise.errors import InvalidInput
from edgewise.graph.policy import plain_name

SEPARATORS = "\t,;|"
HEADER_SEARCH_ROWS = 50
BATCH_ROWS = 20_000


@dataclass(frozen=True)
class Layout:
    """The columns to read, each with the names it goes by. Without a header, they come in this order."""

    names: Mapping[str, Sequence[str]]
    required: Sequence[str]
    headerless_widths: Sequence[int] = ()

    def locate(self, cells: Sequence[str]) -> dict[str, int]:
        plain = [plain_name(cell) for cell in cells]
        found = {}
        for column, others in self.names.items():
            if name := next((name for name in (column, *others) if name in plain), None):
                found[column] = plain.index(name)
        return found

    def lacking(self, found: Mapping[str, int]) -> list[str]:
        return [column for column in self.required if column not in found]


@dataclass(frozen=True)
class Table:
    """Trimmed text columns, with "" for an empty cell, and the line that each row came from."""

    path: Path
    columns: dict[str, pa.ChunkedArray]
    lines: np.ndarray
    unit: str = "line"
    headerless: bool = False

    def fault(self, row: int, message: str) -> InvalidInput:
        return InvalidInput(f"{self.path}, {self.unit} {self.lines[row]}: {message}")

    def refuse(self, faulty: pa.ChunkedArray, message: str) -> None:
        if (row := pc.index(faulty, True).as_py()) >= 0:
            raise self.fault(row, message)

    def where(self, keep: np.ndarray) -> "Table":
        if keep.all():
            return self
        columns = {name: column.filter(keep) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[keep])


def read_bytes(path: Path) -> bytes:
    """The file's content, decompressed where its extension names a compression."""
    compression = fsspec.utils.infer_compression(path.name)
    with path.open("rb") as file:
        try:
            return fsspec.compression.compr[compression](file, mode="rb").read()
        except Exception as error:  # each codec has errors of its own
            raise InvalidInput(f"{path} can't be decompressed: {error}") from None


def decode(content: bytes) -> str:
    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def read_table(path: Path, layout: Layout) -> Table:
    """Read the layout's columns. Empty rows are dropped; an empty required cell is an error."""
    content = read_bytes(path)
    table = _parquet(path, content, layout) if content[:4] == b"PAR1" else _text(path, content, layout)
    filled = np.any([pc.not_equal(column, "").to_numpy() for column in table.columns.values()], axis=0)
    table = table.where(filled)
    for name in layout.required:
        table.refuse(pc.equal(table.columns[name], ""), f"{name} is empty.")
        broken = pc.match_substring_regex(table.columns[name], r"[\r\n]")
        table.refuse(broken, f"{name} runs over several lines. Is a quote left open?")
    return table


def _trimmed(chunks: list[pa.Array]) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(pc.fill_null(pa.chunked_array(chunks, pa.string()), ""))


def _parquet(path: Path, content: bytes, layout: Layout) -> Table:
    try:
        table = pq.ParquetFile(pa.BufferReader(content)).read()
        found = layout.locate(table.column_names)
        columns = {name: _trimmed(table[at].cast(pa.string()).chunks) for name, at in found.items()}
    except (pa.ArrowException, OSError) as error:
        raise InvalidInput(f"{path} is not a readable Parquet table: {error}") from None
    if lacking := layout.lacking(found):
        raise InvalidInput(f"{path} has no column named {' or '.join(lacking)}.")
    return Table(path, columns, np.arange(1, len(table) + 1), "row")


def _rows(content: bytes, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line it starts on. A quoting fault raises `csv.Error(line, cause)`."""
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise csv.Error(line, error) from None


def _width(cells: Sequence[str]) -> int:
    return max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)


def _find_header(path: Path, content: bytes, layout: Layout) -> tuple[str, int, dict[str, int], list[str]]:
    """The separator, the header's line (0 without one), each column's place, and the header's cells."""
    samples = {}
    for separator in SEPARATORS:
        filled = (row for row in _rows(content, separator, strict=False) if _width(row[1]))
        samples[separator] = list(islice(filled, HEADER_SEARCH_ROWS))
    rows = sorted((line, separator, cells) for separator in SEPARATORS for line, cells in samples[separator])
    for line, separator, cells in rows:
        if not layout.lacking(found := layout.locate(cells)):
            return separator, line, found, cells

    def fitting(separator: str) -> int:
        return sum(_width(cells) in layout.headerless_widths for _, cells in samples[separator])

    separator = max(SEPARATORS, key=fitting)
    expected = f"a header naming {', '.join(layout.required)}"
    if rows and not fitting(separator):
        raise InvalidInput(f"{path}, line {rows[0][0]}: expected {expected}, split by tabs, commas or semicolons.")
    for line, cells in samples[separator][:1]:
        found = layout.locate(cells)
        if len(found) > 1 or found.get(layout.required[1]) == 1:
            raise InvalidInput(f"{path}, line {line}: expected {expected}; {layout.lacking(found)[0]} is missing.")
    names = list(layout.names)[: max(layout.headerless_widths, default=len(layout.required))]
    return separator, 0, {name: at for at, name in enumerate(names)}, names


def _text(path: Path, content: bytes, layout: Layout) -> Table:
    content = decode(content).encode()
    if b"\0" in content[:4096]:
        raise InvalidInput(f"{path} is not a TSV, CSV or Parquet table. Save it as one of those.")
    separator, header_line, found, header = _find_header(path, content, layout)
    width, needed = len(header), 1 + max(found[name] for name in layout.required)
    if header_line:
        width = _width(header)
    # A title above the header may hold anything, an open quote included.
    body = content.splitlines(keepends=True)[header_line:] if header_line > 1 else None
    skipped = header_line if body is not None else 0
    rows = _rows(b"".join(body) if body is not None else content, separator, strict=True)

    def fitted(line: int, cells: list[str]) -> list[str]:
        if (count := _width(cells)) and not needed <= count <= width:
            expected = width if count > width else needed
            raise InvalidInput(f"{path}, line {line + skipped}: expected {expected} fields, found {count}.")
        return cells + [""] * (width - len(cells))

    chunks: dict[str, list[pa.Array]] = {name: [] for name in found}
    lines = [np.empty(0, np.int64)]
    repeated = header if header_line else None
    try:
        while batch := list(islice(rows, BATCH_ROWS)):
            batch = [row for row in batch if row[1] != repeated]
            cells = [row[1] if len(row[1]) == width else fitted(*row) for row in batch]
            lines.append(np.fromiter(map(itemgetter(0), batch), np.int64, len(batch)) + skipped)
            for name, at in found.items():
                chunks[name].append(pa.array(list(map(itemgetter(at), cells)), pa.string()))
    except csv.Error as error:
        line, cause = error.args
        raise InvalidInput(f"{path}, line {line + skipped}: a quote is misplaced or left open ({cause}).") from None
    columns = {name: _trimmed(parts) for name, parts in chunks.items()}
    return Table(path, columns, np.concatenate(lines), headerless=not header_line)
