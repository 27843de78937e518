"""The columns of a table in blocks: typed by a sample, and counted in full."""

from functools import partial, reduce
from operator import add

import numpy as np

from core.arrays import UNWEIGHTED
from core.blocks.base import Blocks
from core.blocks.census import Census
from core.blocks.sampling import draw_sample, of_the_sample
from core.errors import Notice
from core.preprocessing.options import ColumnOptions
from core.preprocessing.selection import survey
from core.progress import stage
from core.segments.typed import typed_columns
from core.summary import ColumnSummary, summarise_columns
from core.tables.table import Table


def survey_blocks(blocks: Blocks) -> tuple[list[ColumnSummary], list[Notice]]:
    with stage("sampling", 0, 0.5):
        sample = draw_sample(blocks).table
    selection = survey(sample, ColumnOptions())
    columns = summarise_columns(selection, {})
    with stage("counting", 0.5, 1):
        census: Census = reduce(add, blocks.map(partial(_census, columns)))
    return census.summarised(columns), of_the_sample(selection.notices, sample.n_rows)


def _census(columns: list[ColumnSummary], block: Table) -> Census:
    return Census.of(typed_columns(columns, block), np.zeros(block.n_rows, np.int32), UNWEIGHTED, 1)
