import csv
import io

import pytest

from upturn.text.delimited import Header, read_rows


def rows(content, width):
    return [row.cells for row in read_rows(io.StringIO(content), Header(0, ",", ["name"] * width))]


@pytest.mark.parametrize(
    "content",
    [
        '"well, yes\nit is",positive\n',
        '"one\ntwo, three",positive\n',
        'positive,"hello\nwell, yes"\n',
        'positive,"hello\nwell,yes"\n',
        '5,"steps:\n1, then rest"\n',
        '5,"it was\nat 9 or so,fine"\n',
        '1,0,"hello\nwell, yes, ok"\n',
        '1,0,"hello\nwell,yes,ok"\n',
        '1,"well, hello\nyes, ok",positive\n',
        '1,0,ann,"hello\n1,2,3,go"\n',
    ],
)
def test_valid_csv_is_read_as_csv(content):
    expected = list(csv.reader(io.StringIO(content)))
    assert rows(content, len(expected[0])) == expected


@pytest.mark.parametrize(
    "content",
    ['1,"oh no\n2,it is 5"\n', 'ann,9,"oh no\nbob,10,fine\nann,11,it is 5"\n', 'chat,ann,"oh\nchat,bob,5"\n'],
)
def test_quotes_that_pair_up_around_rows_are_strays(content):
    expected = [line.split(",") for line in content.splitlines()]
    assert rows(content, len(expected[0])) == expected
