"""Workbooks: xlsx, xls, xlsb and ods."""

import io
import zipfile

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
from core.tables.grid import table_from_lines
from core.tables.header import Line
from core.tables.names import header_key
from core.tables.table import Expecting, ReadOptions, Table, as_text


def read_workbook(content: bytes, options: ReadOptions, max_bytes: int) -> Table:
    zipped = content.startswith(b"PK")
    try:
        if zipped:
            _check_unpacked_size(content, max_bytes)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = _candidates(book, options.sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        remedy = "Save it again, without a password. Send a zipped CSV unzipped, or as gzip."
        raise UnreadableError(
            "invalid_workbook", f"The workbook cannot be read: {error}. {remedy}"
        ) from None
    if not sheets:
        raise InvalidError("no_rows", "The workbook has no rows on any sheet. Send one with data.")
    usual = options.usual_sheet if isinstance(options, Expecting) else None
    sheet = next((sheet for sheet in sheets if sheet.name == usual), None) or _main_sheet(sheets)
    rows = enumerate(sheet.to_python(skip_empty_area=False), 1)
    lines = (Line(number, [as_text(cell) or "" for cell in row]) for number, row in rows)
    table = table_from_lines(lines, options, "xlsx" if zipped else "xls")
    table.detected["sheet"] = sheet.name
    if others := [other.name for other in sheets if other is not sheet]:
        message = f"Read the sheet {quoted(sheet.name)}. For {listed(others)}, set `read.sheet`."
        table.notices.append(Notice(code="other_sheets", message=message))
    return table


def _check_unpacked_size(content: bytes, max_bytes: int) -> None:
    if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > max_bytes:
        detail = (
            f"The workbook unpacks to more than {max_bytes:,} bytes. Send it as CSV or Parquet."
        )
        raise TooLargeError("too_large", detail)


def _candidates(book: CalamineWorkbook, stated: str | int | None) -> list[CalamineSheet]:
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
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    return [sheet for sheet in sheets if sheet.height]


def _main_sheet(sheets: list[CalamineSheet]) -> CalamineSheet:
    """The first sheet that is not a cover page beside a far larger one."""
    largest = max(sheet.height * sheet.width for sheet in sheets)
    return next(sheet for sheet in sheets if 3 * sheet.height * sheet.width >= largest)
