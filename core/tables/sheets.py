"""Workbooks: xlsx, xls, xlsb and ods."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from core.errors import (
    InvalidError,
    Notice,
    TooLargeError,
    UnreadableError,
    listed,
    quoted,
    suggestion,
)
from core.tables.grid import Skipped, head_of, not_blank, table_from_lines
from core.tables.header import Line, find_opening
from core.tables.names import header_key
from core.tables.ods import Corner, merged_rows
from core.tables.table import Expecting, ReadOptions, Table, as_text


def read_workbook(content: bytes, options: ReadOptions, max_bytes: int) -> Table:
    zipped = content.startswith(b"PK")
    try:
        if zipped:
            _check_unpacked_size(content, max_bytes)
        is_ods = zipped and "content.xml" in zipfile.ZipFile(io.BytesIO(content)).namelist()
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = _candidates(book, options.sheet, not is_ods)
        sheet = _chosen(sheets, options)
        merged = merged_rows(content, sheet.name) if is_ods else sheet.merged_cell_ranges
    except (CalamineError, zipfile.BadZipFile) as error:
        remedy = "Save it again, without a password. Send a zipped CSV unzipped, or as gzip."
        raise UnreadableError(
            "invalid_workbook", f"The workbook cannot be read: {error}. {remedy}"
        ) from None
    rows = sheet.to_python(skip_empty_area=False)
    _fill_down(rows, merged, options)
    table = table_from_lines(_lines(rows), options, "xlsx" if zipped else "xls")
    table.detected["sheet"] = sheet.name
    if others := [other.name for other in sheets if other is not sheet]:
        message = f"Read the sheet {quoted(sheet.name)}. For {listed(others)}, set `read.sheet`."
        table.notices.append(Notice(code="other_sheets", message=message))
    return table


def _lines(rows: list[list[Any]]) -> Iterator[Line]:
    return (Line(at, [as_text(cell) or "" for cell in row]) for at, row in enumerate(rows, 1))


def _fill_down(
    rows: list[list[Any]], merged: list[tuple[Corner, Corner]], options: ReadOptions
) -> None:
    """A label that is merged over rows of data is written once, and holds for each of them.

    A number counts as one only at the start of its row: repeated, a total would count twice.
    """
    tall = [(top, column, bottom) for (top, column), (bottom, _) in merged if bottom > top]
    if not tall or not (head := head_of(not_blank(_lines(rows), Skipped()))):
        return
    first = find_opening(head, options).body_start - 1
    starts = [next((at for at, cell in enumerate(row) if cell != ""), None) for row in rows]
    for top, column, bottom in tall:
        if not first <= top < len(rows) or column >= len(rows[top]):
            continue
        label = rows[top][column]
        for at in range(top + 1, min(bottom + 1, len(rows))):
            if label == "" or rows[at][column] != "" or (start := starts[at]) is None:
                break
            if isinstance(label, int | float) and start < column:
                break
            rows[at][column] = label


def _check_unpacked_size(content: bytes, max_bytes: int) -> None:
    if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > max_bytes:
        detail = (
            f"The workbook unpacks to more than {max_bytes:,} bytes. Send it as CSV or Parquet."
        )
        raise TooLargeError("too_large", detail)


def _candidates(
    book: CalamineWorkbook, stated: str | int | None, with_merged: bool
) -> list[CalamineSheet]:
    if stated is None:
        names = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    else:
        names = [name for name in book.sheet_names if header_key(name) == header_key(str(stated))]
        names = names or [n for at, n in enumerate(book.sheet_names, 1) if str(at) == str(stated)]
        if not names:
            hint = suggestion(str(stated), book.sheet_names)
            raise InvalidError(
                "invalid_option", f"`read.sheet`: there is no {quoted(stated)}. {hint}"
            )
    sheets = (book.get_sheet_by_name(name, load_merged_cells=with_merged) for name in names)
    return [sheet for sheet in sheets if sheet.height]


def _chosen(sheets: list[CalamineSheet], options: ReadOptions) -> CalamineSheet:
    """That of the fit, or else the first that is not a cover page beside a far larger one."""
    if not sheets:
        raise InvalidError("no_rows", "The workbook has no rows on any sheet. Send one with data.")
    usual = options.usual_sheet if isinstance(options, Expecting) else None
    largest = max(sheet.height * sheet.width for sheet in sheets)
    main = next(sheet for sheet in sheets if 3 * sheet.height * sheet.width >= largest)
    return next((sheet for sheet in sheets if sheet.name == usual), main)
