import pytest
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String, Text

from mdplang.output.text.lexer import MdpLexer
from mdplang.support.files import bundled


def kinds(text):
    return [(word, kind) for kind, word in MdpLexer().get_tokens(text) if word.strip()]


def test_it_is_registered():
    assert type(get_lexer_by_name("mdp")) is type(get_lexer_for_filename("a.mdp")) is MdpLexer


@pytest.mark.parametrize("path", sorted(bundled("problems").glob("*.mdp")), ids=lambda path: path.stem)
def test_every_character_of_a_problem_is_understood(path):
    tokens = list(MdpLexer().get_tokens(text := path.read_text("utf-8")))
    assert "".join(word for _, word in tokens) == text
    assert not [word for kind, word in tokens if kind is Text or str(kind) == "Token.Error"]


@pytest.mark.parametrize(
    "text, word, kind",
    [
        ("action a: cost 3", "cost", Keyword),
        ("param cost = 3", "cost", Name.Variable),
        ("    cost += 3", "cost", Name),
        ("reward 2 * cost", "cost", Name),
        ("    reward' = 1", "reward'", Name.Variable),
        ("action start when x", "start", Name.Function),
        ("action start when x", "when", Keyword),
        ("minimize cost until done", "minimize cost until", Keyword),
        ("maximize probability of won", "maximize probability of", Keyword),
        ("reward poisson(2) per time", "poisson", Name.Builtin),
        ("reward poisson(2) per time", "per time", Keyword),
        ("state 點數: 0..15", "點數", Name.Variable),
        ("state x: 0..15", "..", Operator),
        ("param p = 1.5e-3", "1.5e-3", Number),
        ("x' = y' # it's", "# it's", Comment),
        ("let s = 'a # b'", "'a # b'", String),
    ],
)
def test_a_keyword_counts_only_where_it_is_expected(text, word, kind):
    found = dict(kinds(text))[word]
    assert found is kind or (kind is not Name and found in kind)
