"""What fuzzing the table rules has found."""

import pytest

from tests.fuzz.tables import exercise

ROWS = [f"{row},{row * 7 % 11},{row * 5 % 13}" for row in range(20, 50)]
SINGLE = [str(row * 37 % 101) for row in range(40)]


@pytest.mark.parametrize(
    ("lines", "odd"),
    [
        (ROWS, "pending,,"),
        (["a,b,c", *ROWS], "tbd,tbd,tbd"),
        (["a,b,c", *ROWS], "Total,99,99"),
        (["amount", *SINGLE], ""),
    ],
    ids=["like a title", "like units", "like a total", "an empty cell"],
)
def test_a_row_survives_wherever_the_file_is_cut(lines, odd):
    for place in range(12, 20):
        whole, cut = exercise("\n".join([*lines[:place], odd, *lines[place:]]).encode())
        assert cut.frame().rows() == whole.frame().rows()


def test_a_lone_last_line_of_vectors_is_one_row():
    for count in range(4, 12):
        lines = [f'{{"vector": [{row}, 1, 2]}}' for row in range(count)]
        whole, cut = exercise("\n".join(lines).encode())
        assert cut.frame().rows() == whole.frame().rows()


def test_a_header_may_begin_after_many_empty_columns():
    whole, _ = exercise("\n".join("," * 25 + line for line in ["a,b,c", *ROWS]).encode())
    assert (list(whole.columns), whole.n_rows) == (["a", "b", "c"], len(ROWS))
