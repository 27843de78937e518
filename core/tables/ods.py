"""The merged cells of an OpenDocument workbook, which calamine does not read."""

import io
import zipfile
from contextlib import suppress
from xml.parsers import expat

Corner = tuple[int, int]

_TABLE = "urn:oasis:names:tc:opendocument:xmlns:table:1.0 "


def merged_rows(content: bytes, sheet: str) -> list[tuple[Corner, Corner]]:
    """The top and the bottom of each cell that spans rows, as (row, column) from 0."""
    document = zipfile.ZipFile(io.BytesIO(content)).read("content.xml")
    merged: list[tuple[Corner, Corner]] = []
    name, row, next_row, column = None, 0, 0, 0

    def opened(tag: str, facts: dict[str, str]) -> None:
        nonlocal name, row, next_row, column
        kind = tag.removeprefix(_TABLE)
        if kind == "table":
            name, next_row = facts.get(f"{_TABLE}name"), 0
        elif kind == "table-row":
            row, next_row, column = next_row, next_row + _number(facts, "rows-repeated"), 0
        elif kind in ("table-cell", "covered-table-cell"):
            if name == sheet and (rows := _number(facts, "rows-spanned")) > 1:
                merged.append(((row, column), (row + rows - 1, column)))
            column += _number(facts, "columns-repeated")

    if b"number-rows-spanned" in document:
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler = opened
        with suppress(expat.ExpatError):  # calamine has read the cells, and forgives more.
            parser.Parse(document, True)
    return merged


def _number(facts: dict[str, str], of: str) -> int:
    text = facts.get(f"{_TABLE}number-{of}", "")
    return int(text[:10]) if text.isdecimal() else 1
