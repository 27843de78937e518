"""Reading a file that is too large for memory, as tables of consecutive rows."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import polars as pl

from core.errors import CoveyError, InvalidError, UnreadableError, listed
from core.tables import binary, delimited
from core.tables.dialect import NO_DELIMITER
from core.tables.reader import frame_format, is_packed, read_table
from core.tables.records import is_json
from core.tables.table import Cells, Continuing, ReadOptions, Table, as_series, as_text

_HEAD_BYTES = 1 << 18
# What a row costs beside its cells, so that a narrow table's pieces are not endlessly long.
_ROW_BYTES = 32
_LONGEST_CELL = 1 << 20
_RECORD_LINES = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{[^\n]*\}\s*\n\s*\{")
_SEPARATORS = (b",", b";", b"\t", b"|")
_LINE_NUMBER = re.compile(r"(?<=[Ll]ine )\d+")


@dataclass
class Pieces:
    """For text, `rows` and `columns` are estimates. Each piece has about `size` bytes of cells."""

    file: IO[bytes]
    options: ReadOptions
    size: int
    rows: int
    columns: int

    @staticmethod
    def could_cut(file: IO[bytes], size: int) -> bool:
        """Not a workbook or one JSON document, which are read whole, nor what is surely small."""
        length, head = _length_and_head(file)
        if frame_format(head) in ("parquet", "arrow"):
            return True
        if length <= size // 4 or is_packed(head):
            return False
        is_lines = b"\n" in head and b"\0" not in head
        return head.startswith(binary.NPY) or (
            is_lines and (not is_json(head) or bool(_RECORD_LINES.match(head)))
        )

    @classmethod
    def of(cls, file: IO[bytes], options: ReadOptions, size: int) -> "Pieces | None":
        length, head = _length_and_head(file)
        if head.startswith(binary.NPY):
            shape = binary.npy_shape(file)
            return _Array(file, options, size, *shape) if shape else None
        if source := frame_format(head):
            return _Frame(file, options, size, *binary.frame_shape(file, source), source)
        lines = head.count(b"\n")
        columns = 1 + max(map(head.count, _SEPARATORS)) // lines
        row_bytes = len(head) / lines
        return _Lines(file, options, size, math.ceil(length / row_bytes), columns, row_bytes)

    @property
    def rows_each(self) -> int:
        return rows_in(self.size, self.columns)

    def __iter__(self) -> Iterator[Table]:
        start, names = 0, list[str]()
        for table in filter(lambda piece: piece.n_rows, self._tables()):
            table.options, table.places = self.options, range(start, start + table.n_rows)
            if not names or table.detected["format"] == "json":
                names = list(dict.fromkeys([*names, *table.columns]))
            yield aligned(table, names)
            start += table.n_rows

    def _tables(self) -> Iterator[Table]:
        raise NotImplementedError


class _Array(Pieces):
    def _tables(self) -> Iterator[Table]:
        self.file.seek(0)
        return binary.npy_pieces(self.file, self.rows_each)


@dataclass
class _Frame(Pieces):
    source: str

    def _tables(self) -> Iterator[Table]:
        return binary.frame_pieces(self.file, self.source, self.rows_each)


@dataclass
class _Lines(Pieces):
    row_bytes: float

    def _tables(self) -> Iterator[Table]:
        """A later piece is read under the first one's opening lines, and by what that showed."""
        options, opening, lines_before = self.options, b"", 0
        self.file.seek(0)
        while text := self._next_lines():
            try:
                text, table = self._read(opening, text, options)
                encoding = table.detected["encoding"]
            except CoveyError as error:
                shift = max(0, lines_before - opening.count(b"\n"))
                error.detail = _renumbered(error.detail, shift)
                raise
            if not isinstance(options, Continuing) and table.columns:
                if table.detected["format"] == "csv":
                    delimiter = table.detected["delimiter"]
                    opening = delimited.opening_of(
                        text[: text.find(b"\n", _LONGEST_CELL) + 1] or text,
                        encoding,
                        delimiter,
                        options,
                    )
                options = _continuing(options, table, opening)
            if encoding != "ascii":
                options = options.model_copy(update={"encoding": encoding})
            # `bytes.count` takes three times as long, and holds the interpreter.
            lines_before += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
            yield table

    def _next_lines(self) -> bytes:
        """Whole lines, with an even number of quotes."""
        size, start = int(min(self.size, self.rows_each * self.row_bytes)), self.file.tell()
        # The last piece is never a short one: a total is known by the rows above it.
        is_last = self.file.seek(0, io.SEEK_END) - start < 1.25 * size
        self.file.seek(start)
        text = self.file.read() if is_last else self.file.read(size) + self.file.readline()
        is_odd = b'"' in text and text.count(b'"') % 2
        return text + self._up_to_a_quote() if is_odd else text

    def _up_to_a_quote(self) -> bytes:
        lines, stop = [], self.file.tell() + _LONGEST_CELL
        while self.file.tell() < stop and (line := self.file.readline()):
            lines.append(line)
            if line.count(b'"') % 2:
                break
        return b"".join(lines)

    def _read(self, opening: bytes, text: bytes, options: ReadOptions) -> tuple[bytes, Table]:
        """A stray quote, as in 5" pipe, can put the cut inside a cell. Then it reads on."""
        try:
            return text, read_table(opening + text, options, ends=self._is_at_end())
        except UnreadableError as error:
            if error.code != "invalid_csv" or self._is_at_end():
                raise
        text += self._up_to_a_quote()
        return text, read_table(opening + text, options, ends=self._is_at_end())

    def _is_at_end(self) -> bool:
        ahead = self.file.read(1)
        self.file.seek(-len(ahead), io.SEEK_CUR)
        return not ahead


def rows_in(size: int, columns: int) -> int:
    return max(1, size // (8 * columns + _ROW_BYTES))


def _length_and_head(file: IO[bytes]) -> tuple[int, bytes]:
    length = file.seek(0, io.SEEK_END)
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    return length, head


def _continuing(options: ReadOptions, first: Table, opening: bytes) -> Continuing:
    stated = options.model_dump(include=set(Continuing.model_fields))
    found = {
        "delimiter": first.detected.get("delimiter") or NO_DELIMITER,
        "header": first.detected.get("header"),
        "body_start": len(opening.splitlines()) + 1,
    }
    return Continuing(**stated | found)


def _renumbered(detail: str, shift: int) -> str:
    return _LINE_NUMBER.sub(lambda number: str(int(number[0]) + shift), detail, 1)


def aligned(table: Table, names: Sequence[str]) -> Table:
    """With the columns of the first piece or part, in its order."""
    if list(table.columns) == list(names):
        return table
    headers = {name: table.find(name) for name in names}
    extra = table.columns.keys() - headers.values()
    absent = [name for name, header in headers.items() if header is None]
    # A record may leave out a key whose value it lacks.
    if extra or (absent and table.detected.get("format") != "json"):
        detail = f"The columns change from row {table.number(0):,} on: {listed([*extra, *absent])}."
        raise InvalidError("ragged_row", f"{detail} Give all rows the same columns.")
    empty = pl.repeat(None, table.n_rows, dtype=pl.Float64, eager=True)
    columns: dict[str, Cells] = {
        name: empty if header is None else table.columns[header] for name, header in headers.items()
    }
    return replace(table, columns=columns)


def joined(tables: Sequence[Table]) -> Table:
    """Their rows as one table. A column that is of another kind in each becomes text."""
    columns: dict[str, Cells] = {
        name: pl.concat(of_one_type([table.series(name) for table in tables]))
        for name in tables[0].columns
    }
    notices = list(dict.fromkeys(notice for table in tables for notice in table.notices))
    rows = sum(table.n_rows for table in tables)
    return replace(
        tables[0], columns=columns, n_rows=rows, notices=notices, places=None, evidence={}
    )


def common_type(parts: Sequence[pl.Series]) -> pl.DataType:
    kinds = {part.dtype for part in parts if part.count()} or {parts[0].dtype}
    if len(kinds) == 1:
        return kinds.pop()
    return pl.Float64() if all(kind.is_numeric() for kind in kinds) else pl.String()


def retyped(part: pl.Series, kind: pl.DataType) -> pl.Series:
    if not part.count():
        return pl.repeat(None, len(part), dtype=kind, eager=True)
    if kind == pl.String and (part.dtype.is_float() or part.dtype.is_nested()):
        return as_series([as_text(cell) for cell in part.to_list()]).cast(kind)
    return part.cast(kind)


def of_one_type(parts: Sequence[pl.Series]) -> list[pl.Series]:
    kind = common_type(parts)
    return [retyped(part, kind).alias("") for part in parts]
