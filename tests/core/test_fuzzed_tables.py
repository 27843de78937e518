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
