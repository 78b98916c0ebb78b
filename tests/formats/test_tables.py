import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdplang.support.diagnostics import ModelError
from mdplang.support.tables import Text, read_table, write_table

CLEAN = "town,demand,share\nOslo,12,0.25\nBergen,-3,1.5\n"
SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", " ,\u00a0").replace("\n", " \n"),
    "header case": CLEAN.replace("town,demand", "Town,DEMAND"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Demand by town\n\n" + CLEAN,
    "padded title": "Demand,,\nMade,today,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "quotes": '"town","demand","share"\n"Oslo","12","0.25"\n"Bergen","-3","1.5"\n',
    "typed": "town,demand,share\nOslo,+12,25%\nBergen,\N{MINUS SIGN}3,3/2\n",
}


@pytest.fixture
def table(tmp_path):
    def read(content, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


@pytest.mark.parametrize("options", [{"expect": ["town", "demand"]}, {"expect": ["demand"]}, {"header": None}])
@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_files_as_people_save_them(table, content, options):
    read = table(content, **options)
    assert [read.values(name) for name in ("town", "demand", "share")] == [["Oslo", "Bergen"], [12, -3], [0.25, 1.5]]
    assert read.column("demand").dtype == np.int64
    assert len(read.names) == 3


def test_one_column_with_decimal_commas(table):
    assert table("Prices\n\nprice\n1,5\n2\n", expect=["price"]).values("price") == [1.5, 2]


def test_a_first_row_of_numbers_is_data(table):
    read = table("\ufeff0,9;0,1\n0,2;0,8\n", header=None)
    assert [read.values(0), read.values(1)] == [[0.9, 0.2], [0.1, 0.8]]


@pytest.mark.parametrize("first", ["1,,3", "1,2", "x,2,"])
def test_a_faulty_first_row_is_not_taken_for_a_title(table, first):
    with pytest.raises(ModelError, match="t.csv:1:"):
        read = table(first + "\n4,5,6\n7,8,9\n", header=None)
        [read.values(position) for position in range(3)]


def test_a_row_may_be_called_total(table):
    assert table("a,b\npartial,1\nannular,2\ntotal,7\n").values("b") == [1, 2, 7]


def test_booleans_and_infinities(table):
    read = table("a,b\nTRUE,inf\nfalse,-Infinity\n")
    assert (read.values("a"), read.values("b")) == ([True, False], [math.inf, -math.inf])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("a,b\n\n1,2\n3,n/a\n", "t.csv:4:3: error: `n/a` is not a number in the column `b`"),
        ('a,b\n"two\nlines",2\n,,\nx,\n', "t.csv:5:3: error: a number is missing"),
        ("a,b\n1,nan\n", "t.csv:2:3: error: `nan` is not a number"),
        ("a,b\n1,2\n3,4,5\n", "t.csv:3:1: error: this row has 3 cells"),
        ("a,b\n1,2\n1,2\n3\n", "t.csv:4:1: error: this row has 1 of the table's 2 cells"),
        ('a,b\n1,5\n2,"1,234"\n', "t.csv:3:3: error: the `,` in `1,234` may mark thousands or decimals"),
        ("a;b\n1;0,5\n2;1.234\n", "write 1234 or 1,234"),
        ("a;b\n1;1.234,5\n", "`1.234,5` is not a number"),
        ("a,bb\n1,2\n", "there is no column `b`"),
        ("b,b\n1,2\n", "two columns could be `b`"),
        ("a,b\nx,1\ny,2\nTotal:,3\n", "t.csv:4:1: error: this row holds totals"),
        ('b,a\n1,x\n2,"y\n3,z\n', "t.csv:3:1: error: a quotation mark in this row is never closed"),
        ('a,b\n1,2\n"', "t.csv:3:1: error"),
        ("a,b\n", "no rows"),
        ("\n \n", "holds no table"),
        ("a,b\né,1\n".encode("cp1252"), "not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        (b"a,b\n" + b"x,1\n" * 9000 + b"\xe9,1\n", "not UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_faults_are_placed(table, content, said):
    with pytest.raises(ModelError) as caught:
        table(content, expect=["a", "b"]).numbers("b")
    assert said in str(caught.value)


def test_text_never_becomes_a_formula(tmp_path):
    words = ["=1+1", "+x", "-x", "@x", "\t=x", "-1.5"]
    write_table(tmp_path / "t.csv", ["=a"], [[Text(np.arange(6), words)]])
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == ["'=a", "'=1+1", "'+x", "'-x", "'@x", "\"'\t=x'\"", "-1.5"]


@given(st.lists(st.tuples(st.text(" '\"=-,;|\t\na1é"), st.floats(allow_nan=False), st.booleans()), min_size=1))
def test_round_trip(tmp_path, rows):
    words, reals, flags = map(list, zip(*rows, strict=True))
    batch = [Text(np.arange(len(rows)), words), np.array(reals), np.array(flags)]
    write_table(tmp_path / "t.csv", ["word", "real", "flag"], [batch, batch])
    read = read_table(tmp_path / "t.csv", expect=["word", "real"])
    codes, known = read.text("word")
    assert [known[code] for code in codes] == words * 2
    assert (read.numbers("real").astype(float).tolist(), read.values("flag")) == (reals * 2, flags * 2)


def test_many_blocks_keep_their_order(tmp_path):
    count = 400_000
    names = [f"name {number}" for number in range(count // 4)]
    write_table(tmp_path / "t.tsv", ["n", "name"], [[np.arange(count), Text(np.arange(count) // 4, names)]])
    read = read_table(tmp_path / "t.tsv")
    assert np.array_equal(read.column("n"), np.arange(count))
    assert np.array_equal(read.text("name").codes, np.arange(count) // 4)
    assert read.text("name").words == names


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def batches():
        yield [np.arange(3)]
        raise KeyboardInterrupt

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(tmp_path / "t.csv", ["a"], batches())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [("$3\n$4", "not a number"), ('"1,200.50"\n"3,000.25"', "not a number"), ("3 €\n4 €", "no unit"), ("\n", "empty")],
)
def test_a_column_of_formatted_numbers_or_of_nothing_does_not_pass_for_names(tmp_path, cells, message):
    rows = "".join(f"{day},{cell}\n" for day, cell in enumerate(cells.split("\n")))
    (tmp_path / "t.csv").write_text("day,price\n" + rows, "utf-8")
    with pytest.raises(ModelError, match=message):
        read_table(tmp_path / "t.csv").values("price")
