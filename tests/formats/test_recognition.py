import zipfile

import pytest

import mdplang
from mdplang import ModelError, UsageError

FERRY = "mdp\nmodule ferry\n at : [0..2];\n [sail] at=0 -> 0.7:(at'=1) + 0.3:(at'=2);\nendmodule\n"
ARRIVES = "Pmax=? [F at=1]"
TABLE = "state,action,next_state,probability,reward\na,stay,a,1,3\n"
OURS = "param format = 3\nstate x: 0..1 = 0\naction stay:\n    reward format\nmaximize reward\ndiscount 0.5\n"
CASSANDRA = "discount: 0.5\nvalues: reward\nstates: dry wet\nactions: rest\nT: rest : * : dry 1.0\n"


def saved(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        *((f"a.{suffix}", FERRY, "PRISM model(?s:.*)--format prism") for suffix in ("mdp", "dtmc", "csv", "npz")),
        ("a.mdp", CASSANDRA, "Cassandra's(?s:.*)--format cassandra"),
        ("a.pomdp", OURS, "--format mdp"),
        ("a.prism", OURS, "--format mdp"),
        ("a.txt", TABLE, "--format csv"),
        ("a.jani", '{"jani-version": 1}', "JANI"),
        ("a.txt", "numStates 2\nnumActions 2\n", "cannot tell the format(?s:.*)mdp, csv, .*prism"),
        ("a.txt", OURS.replace("= 0", "= = 0"), "a.txt:2:"),
        ("a.mdp", "stat x\n", "a.mdp:1:"),
    ],
)
def test_the_error_names_what_the_file_looks_like(tmp_path, name, text, said):
    with pytest.raises(ModelError, match=said):
        mdplang.load(saved(tmp_path, name, text))


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_a_workbook_is_to_be_saved_as_csv(tmp_path, name):
    with zipfile.ZipFile(tmp_path / name, "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(ModelError, match="spreadsheet(?s:.*)as CSV"):
        mdplang.load(tmp_path / name, discount=0.5)


def test_a_format_overrides_the_suffix(tmp_path):
    ferry = mdplang.load(saved(tmp_path, "a.mdp", FERRY), format="prism", property=ARRIVES)
    assert (ferry.solve().value, ferry.language) == (pytest.approx(0.7), "prism")
    assert ferry.at(at=1).solve().value == 1
    assert mdplang.loads(FERRY, format="prism", property=ARRIVES).solve().value == pytest.approx(0.7)
    table = mdplang.load(saved(tmp_path, "a.txt", TABLE), format=".CSV", discount=0.5)
    assert table.sweep({"discount": [0.5, 0.75]}, output=tmp_path / "sweep.csv").points[1].value == pytest.approx(12)
    for name in "npz", "umb":
        table.export(tmp_path / f"a.{name}")
        path = (tmp_path / f"a.{name}").rename(tmp_path / "a.bin")
        again = mdplang.load(path, format=name, objective="maximize reward", discount=0.5)
        assert again.solve().values == pytest.approx([6])
        with pytest.raises(ModelError, match=f"--format {name}"):
            mdplang.load(path)


def test_a_parameter_called_format_is_still_a_parameter(tmp_path):
    assert mdplang.load(saved(tmp_path, "a.txt", OURS), format=5).solve().value == pytest.approx(10)


def test_a_format_that_cannot_apply_is_refused(tmp_path):
    with pytest.raises(UsageError, match="did you mean `prism`"):
        mdplang.load(saved(tmp_path, "a.mdp", FERRY), format="prims")
    with pytest.raises(UsageError, match="only from a file"):
        mdplang.loads(TABLE, format="csv")
    with pytest.raises(UsageError, match="read from a file"):
        mdplang.load("garnet", states=5, format="csv")
