"""A category's level in SQL, in any of its spellings."""

from core.export import spellings
from core.export import sql_syntax as sql
from core.export.recipe import Category, Recipe


def tables(recipe: Recipe, source: str) -> list[str]:
    """The slot of each distinct cell, found by folding it one character at a time."""
    columns = {at: c for at, c in enumerate(recipe.columns) if isinstance(c, Category)}
    if not columns:
        return []
    forms = {at: spellings.forms(column.slots) for at, column in columns.items()}
    folds = spellings.folds(form for own in forms.values() for form in own)
    pairs = sql.values((sql.text(letters), sql.text(image)) for image, letters in folds.items())
    shared = [f"covey_folds (letters, image) AS MATERIALIZED ({pairs})"]
    for at, column in columns.items():
        slots = {"": column.unseen} | forms[at]
        known = sql.values((sql.text(form), str(slot)) for form, slot in slots.items())
        shared += [
            f"covey_keys_{at} (form, slot) AS MATERIALIZED ({known})",
            _folding(at, column, source),
            _slots(at, column),
        ]
    return shared


def slot(at: int, column: Category) -> str:
    return f"(SELECT slot FROM covey_slots_{at} WHERE cell = {sql.text_of(column.name)})"


def _folding(at: int, column: Category, source: str) -> str:
    return f"""covey_folding_{at} (cell, rest, form) AS (
  SELECT cell, cell, substr(cell, 1, 0)
  FROM (SELECT DISTINCT {sql.text_of(column.name)} AS cell FROM {source} AS t) AS cells
  UNION ALL
  SELECT cell, substr(rest, 2), form || COALESCE(
    (SELECT image FROM covey_folds WHERE replace(letters, substr(rest, 1, 1), '') <> letters),
    substr(rest, 1, 1))
  FROM covey_folding_{at} WHERE length(rest) > 0)"""


def _slots(at: int, column: Category) -> str:
    """A missing cell has no row. A whole number loses the zeros after its point."""
    return f"""covey_slots_{at} (cell, slot) AS MATERIALIZED (
  SELECT cell, COALESCE(k.slot, {column.unseen}) FROM covey_folding_{at} AS f
  LEFT JOIN covey_keys_{at} AS k ON k.form = CASE
    WHEN substr(f.form, 1, 1) <> '.' AND ltrim(rtrim(f.form, '0'), '-0123456789') = '.'
    THEN rtrim(f.form, '0') ELSE f.form END
  WHERE length(rest) = 0 AND NOT {sql.is_blank("cell", column.blanks)})"""
