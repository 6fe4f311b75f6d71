import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cubectl.profile.model.columns import first_equal_rows
from cubectl.profile.readers.text_log.lines import Lines

# Words that differ only in their highest bits are the worst case of a hash by multiplication.
_WORD = st.sampled_from([0, 1, 2, 1 << 62, 1 << 63, (1 << 64) - 1])


@given(st.lists(st.tuples(_WORD, _WORD, _WORD), max_size=200))
def test_each_row_finds_the_first_that_equals_it(rows):
    found = first_equal_rows(np.array(rows, np.uint64).reshape(-1, 3))
    assert found.tolist() == [rows.index(row) for row in rows]


@given(st.lists(st.text("ab\0", max_size=18).map(str.encode), min_size=1))
def test_the_distinct_lines_come_in_order(texts):
    lines = Lines(bytearray(b"\n".join(texts)))
    distinct, ids = lines.distinct(lines.starts, lines.ends)
    assert distinct == list(dict.fromkeys(texts))
    assert [distinct[number] for number in ids] == texts
