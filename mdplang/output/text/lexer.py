"""Highlights `.mdp` files wherever Pygments is used. It imports nothing else of mdplang, so that it loads at once."""

from __future__ import annotations

from pygments.lexer import RegexLexer, bygroups, default, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text, Whitespace

FUNCTIONS = """
    abs all any ceil clamp cos csv exp floor index len linspace log max min nearest product reversed round sign sin
    sorted sqrt sum tauchen_grid tauchen_matrix bernoulli beta_binomial binomial categorical discretize gamma
    geometric hypergeometric interpolate lognormal multinomial negative_binomial normal poisson uniform
    mean rouwenhorst_grid rouwenhorst_matrix transition_counts weibull weighted
"""
WORD = r"[^\W\d][\w\u0300-\u036f]*"
# Most keywords are names where a keyword would not fit: they count at the start of a statement, unless it assigns.
OPENS = r"(^[ \t]*|(?<=:)[ \t]*)"
NOT_ASSIGNED = r"\b(?!'|[ \t]*(?:[-+*/]?=|~))"


class MdpLexer(RegexLexer):
    """The `.mdp` language for Markov decision processes."""

    name = "mdplang"
    aliases = ["mdp", "mdplang"]
    filenames = ["*.mdp"]
    mimetypes = ["text/x-mdplang"]

    tokens = {
        "root": [
            (r"#.*", Comment.Single),
            (r'"""[\s\S]*?"""', String.Doc),
            (r"\n", Whitespace),
            (rf"^(action|policy)([ \t]+)({WORD})", bygroups(Keyword.Declaration, Whitespace, Name.Function)),
            (rf"^(enum)([ \t]+)({WORD})", bygroups(Keyword.Declaration, Whitespace, Name.Class)),
            (
                rf"{OPENS}(param|(?:hidden[ \t]+)?state|let|track)([ \t]+)(?!(?:if|for|in|and|or|not)\b)({WORD})",
                bygroups(Whitespace, Keyword.Declaration, Whitespace, Name.Variable),
            ),
            (r"^(maximize|minimize|final)\b", Keyword.Declaration, "objective"),
            (r"^(choice)([ \t]+)(logit)\b", bygroups(Keyword.Declaration, Whitespace, Name.Builtin)),
            (r"^subject[ \t]+to\b", Keyword.Declaration),
            (r"\bever(?=\()", Name.Builtin),
            (r"^(require|start|transition|terminal|discount|horizon)\b", Keyword.Declaration),
            (
                rf"{OPENS}(reward|cost|chance|race|duration|observe|elif|stop|nothing){NOT_ASSIGNED}",
                bygroups(Whitespace, Keyword),
            ),
            (r"(?<=[\w)] )(?<!state )when\b(?=[ \t]*[-\w(\[\"])", Keyword),
            (r"per[ \t]+time\b", Keyword),
            (r"[^\S\n]+", Whitespace),
            (r"(if|else|for)\b", Keyword),
            (r"(and|or|not|in)\b", Operator.Word),
            (r"(true|false|inf)\b", Keyword.Constant),
            (words(FUNCTIONS.split(), suffix=r"(?=\()"), Name.Builtin),
            (rf"{WORD}'", Name.Variable),
            (WORD, Name),
            (r"\"([^\"\\\n]|\\.)*\"|'([^'\\\n]|\\.)*'", String),
            (r"(\d(_?\d)*(\.(?!\.)\d*)?|\.\d+)([eE][-+]?\d+)?", Number),
            (r"\.\.|[-+*/%<>=!~]+", Operator),
            (r"[()\[\]{},:]", Punctuation),
            (r".", Text),
        ],
        "objective": [
            (
                r"([ \t]+)((?:average[ \t]+)?(?:reward|cost)(?:[ \t]+until)?|probability[ \t]+of)\b",
                bygroups(Whitespace, Keyword),
                "#pop",
            ),
            default("#pop"),
        ],
    }
