"""A parser is the same whether it is new or comes from the cache, whatever state the cache is in."""

from mdplang.frontends import parsing

TEXT = "mdp module m x : [0..1]; [] x=0 -> (x'=1); endmodule"


def test_a_kept_parser_is_used_unless_it_is_damaged(tmp_path, monkeypatch):
    def tree():
        return parsing.parser_for("prism", start="model").parse(TEXT)

    new = tree()
    [file] = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert tree() == new
    monkeypatch.delattr(parsing.Lark, "save")
    assert tree() == new
