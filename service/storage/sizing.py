"""Which tables are worked on in blocks."""

from typing import NamedTuple

from core.budget import memory_for_table
from core.tables.table import MAX_CELLS, MAX_ROWS

_BLOCKS_IN_A_LARGE_TABLE, _LONG_TABLE_BYTES_PER_ROW = 8, 16


class Sizing(NamedTuple):
    block_bytes: int
    memory: int

    def fits(self, rows: int, columns: int) -> bool:
        within = rows <= MAX_ROWS and rows * columns <= MAX_CELLS
        return within and memory_for_table(rows, columns) <= self.memory

    def is_large(self, rows: int, columns: int) -> bool:
        """A short, wide table that fits is quicker whole, as its sample would be most of it."""
        is_long = rows * _LONG_TABLE_BYTES_PER_ROW > self.block_bytes
        is_big = 8 * rows * columns > _BLOCKS_IN_A_LARGE_TABLE * self.block_bytes
        return (is_long and is_big) or not self.fits(rows, columns)

    def has_several_blocks(self, rows: int, columns: int) -> bool:
        return memory_for_table(rows, columns) > 8 * self.block_bytes
