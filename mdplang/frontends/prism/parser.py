"""Text to syntax, by grammar/prism.lark. Nodes are made as the parser reduces, so nothing here recurses."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedToken, v_args

from mdplang.frontends.parsing import expected_after, parser_for
from mdplang.frontends.prism import syntax
from mdplang.frontends.prism.fragments import Cutter, Unusual
from mdplang.frontends.prism.keywords import RESERVED, mark_operators
from mdplang.frontends.prism.limits import check_commands
from mdplang.frontends.prism.listing import Listing, Statement
from mdplang.frontends.prism.mistakes import Mistake, unsupported
from mdplang.frontends.prism.syntax import Node, only
from mdplang.support.diagnostics import ModelError, Source, Span

_DEFINING = {"const", "rate", "prob", "formula", "label"}
_TIGHTNESS = {"|||": 0, "||": 1, "|[": 2}  # of the parallel operators, which group to the left


class Property(NamedTuple):
    """A property that has been found in a file, but not yet parsed."""

    title: str | None
    tokens: list[Token]

    @property
    def span(self) -> Span:
        return _spanning(self.tokens[0].value, self.tokens[-1].value)

    def parse(self, declared: Container[str]) -> Node:
        """`declared` has the model's names."""
        mark_operators(self.tokens, declared)
        node = _parse(self.tokens, "entry", self.span.source)
        if not isinstance(node, Node):
            raise ModelError("this is a definition, not a property", self.span, "remove the title before it")
        return node


@lru_cache(maxsize=1)  # a sweep translates one text again and again
def parse_model(source: Source) -> Sequence[syntax.Declaration]:
    listing = Listing(source, Cutter(_parse_fragment), partial(_parse_statement, source), check_commands)
    return listing.restored(_parse(_tokens(source, listing.rest()), "model", source))


def _parse_fragment(text: str) -> Node:
    try:
        return parse_expression(Source("", text))
    except ModelError:
        raise Unusual from None


def _parse_statement(source: Source, block: str, start: int, end: int) -> Statement | Node:
    """A command or a reward, in a block of its own; or a label's value."""
    if block == "label":
        return _parse(_tokens(source, source.text[start:end], start), "expression", source)
    opening = "module m " if block == "module" else "rewards "
    text = f"{opening}{source.text[start:end]} end{block}"
    [parsed] = _parse(_tokens(source, text, start - len(opening)), "model", source)
    return parsed.commands[0] if block == "module" else parsed.items[0]


def parse_expression(source: Source) -> Node:
    return _parse(_tokens(source), "expression", source)


def parse_properties(source: Source) -> tuple[list[syntax.Definition], list[Property]]:
    definitions, properties = [], []
    for tokens in _entries(_tokens(source)):
        if tokens[0] in _DEFINING:
            mark_operators(tokens, declared=set(tokens))  # only so that a property here is refused by name
            definitions.append(_parse(tokens, "entry", source))
            continue
        titled = len(tokens) > 1 and tokens[0].type == "QUOTED" and tokens[1] == ":"
        if body := [token for token in tokens[2 * titled :] if token != ";"]:
            properties.append(Property(tokens[0][1:-1] if titled else None, body))
    return definitions, properties


def _entries(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    """Cuts a properties file after each `;`, and between two lines of which the second cannot continue the first."""
    entry: list[Token] = []
    depth = 0
    for token in tokens:
        is_new_line = entry and entry[0] not in _DEFINING and depth <= 0 and token.line != entry[-1].line
        if is_new_line and _may_end(entry[-1]) and _may_begin(token):
            yield entry
            entry, depth = [], 0
        entry.append(token)
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == ";":
            yield entry
            entry, depth = [], 0
    if entry:
        yield entry


def _may_end(token: Token) -> bool:
    return (
        (token[-1].isalnum() or token[-1] in '_"])}') and token not in ("filter", "multi") and token.type != "STRATEGY"
    )


def _may_begin(token: Token) -> bool:
    span: Span = token.value
    return token[0].isalnum() or span.source.text.startswith(('"', "(", "!", "<<", "[["), span.start)


def _tokens(source: Source, text: str | None = None, offset: int = 0) -> Iterator[Token]:
    """Each token's `value` is its span. `text` is read in place of the source's own, as if it began at `offset`."""
    reader = _lark().parse_interactive(source.text if text is None else text, "stray")  # `lex` would build a new lexer
    for token in reader.lexer_thread.lex(reader.parser_state):
        start = (token.start_pos or 0) + offset
        token.value = Span(source, start, start + len(token))
        yield token


def _parse(tokens: Iterable[Token], start: str, source: Source) -> Any:
    parser = _lark().parse_interactive(start=start)
    read: list[Token] = []
    try:
        for token in tokens:
            if token.type not in parser.choices() and token.isidentifier() and not _is_keyword(token):
                token.type = "NAME"
            parser.feed_token(token)
            read.append(token)
        return parser.feed_eof()
    except UnexpectedToken as problem:
        end = read[-1].value.end if read else 0
        found = Token("$END", "") if problem.token.type == "$END" else problem.token
        span = found.value or Span(source, end, end)
        expected = expected_after(_lark(), read, start)
        raise Mistake(str(found), span, [word.value for word in read], expected, start == "entry").error() from None


def _is_keyword(token: Token) -> bool:
    return token in RESERVED or token.type in ("UNTIL", "TEMPORAL")


@cache
def _lark() -> Lark:
    return parser_for("prism", start=["model", "entry", "expression", "stray"], transformer=_Syntax())


def _spanning(first: Span, last: Span) -> Span:
    return Span(first.source, first.start, last.end)


@v_args(inline=True)
class _Syntax(Transformer):
    """A method for each rule of the grammar."""

    def model(self, *declarations: syntax.Declaration) -> list[syntax.Declaration]:
        return list(declarations)

    def model_type(self, word: Token) -> syntax.ModelType:
        return syntax.ModelType(word not in ("mdp", "nondeterministic"), word in ("ctmc", "stochastic"), word.value)

    def constant(self, kind: str | None, name: Node, value: Node | None) -> syntax.Constant:
        return syntax.Constant(name, kind, value)

    def constant_type(self, *words: Token) -> str | None:
        return {"const": None, "rate": "double", "prob": "double"}.get(words[-1], str(words[-1]))

    def formula(self, name: Node, value: Node) -> syntax.Formula:
        return syntax.Formula(name, value)

    label = formula

    def variable(self, name: Node, domain: Any, initial: Node | None) -> syntax.StateVariable:
        if isinstance(domain, Token):
            return syntax.StateVariable(name, str(domain), None, initial)
        return syntax.StateVariable(name, "int", domain, initial)

    def range(self, first: Node, second: Node) -> tuple[Node, Node]:
        return first, second

    renaming = range

    def module(self, name: Node, *parts: Any) -> syntax.Module:
        return syntax.Module(name, only(syntax.StateVariable, parts), only(syntax.Command, parts))

    def renamed_module(self, name: Node, base: Node, *renamings: tuple[Node, Node]) -> syntax.RenamedModule:
        return syntax.RenamedModule(name, base, renamings)

    def command(self, action: syntax.ActionLabel, guard: Node, *updates: syntax.Update) -> syntax.Command:
        return syntax.Command(action, guard, updates)

    def action(self, opening: Token, name: Node | None, closing: Token) -> syntax.ActionLabel:
        return syntax.ActionLabel(name.text if name else "", _spanning(opening.value, closing.value), opening.line or 0)

    def certain_update(self, *parts: Any) -> syntax.Update:
        return self.update(None, *parts)

    def update(self, probability: Node | None, *parts: Any) -> syntax.Update:
        return syntax.Update(probability, only(syntax.Assignment, parts))

    def assignment(self, opening: Token, name: Node, *rest: Any) -> syntax.Assignment:
        return syntax.Assignment(name, rest[-2], _spanning(opening.value, rest[-1].value))

    def rewards(self, keyword: Token, name: Node | None, *items: syntax.Reward) -> syntax.Rewards:
        return syntax.Rewards(name.text[1:-1] if name else None, items, name.span if name else keyword.value)

    def reward(self, action: syntax.ActionLabel | None, guard: Node, value: Node) -> syntax.Reward:
        return syntax.Reward(action, guard, value)

    def init(self, condition: Node) -> syntax.Init:
        return syntax.Init(condition)

    def system(self, keyword: Token, steps: list[syntax.Combinator]) -> syntax.Composition:
        return syntax.Composition(steps, keyword.value)

    def composition(self, steps: list[syntax.Combinator], *rest: Any) -> list[syntax.Combinator]:
        waiting: list[syntax.Combinator] = []
        for operator, operand in zip(rest[::2], rest[1::2], strict=True):
            while waiting and _TIGHTNESS[waiting[-1].word.text] >= _TIGHTNESS[operator.word.text]:
                steps.append(waiting.pop())
            waiting.append(operator)
            steps += operand
        steps += reversed(waiting)
        return steps

    def parallel(self, *parts: Any) -> syntax.Combinator:
        labels = only(Node, parts)
        word = Node("binary", "|[" if labels else "".join(parts), _spanning(parts[0].value, parts[-1].value))
        return syntax.Combinator(word, labels)

    def component(self, name: Node) -> list[syntax.Combinator]:
        return [syntax.Combinator(name)]

    def bracketed_process(self, opening: Token, steps: list[syntax.Combinator], closing: Token) -> Any:
        return steps

    def relabelling(self, steps: list[syntax.Combinator], sign: Token, *parts: Any) -> list[syntax.Combinator]:
        steps.append(syntax.Combinator(Node("unary", "/" if sign == "/" else "<-", sign.value), only(Node, parts)))
        return steps

    def filter(self, word: Token, opening: Token, name: str, *parts: Any) -> Node:
        return Node("filter", name, _spanning(word.value, parts[-1].value), only(Node, parts))

    def filter_name(self, word: Token) -> str:
        return {"+": "sum", "&": "forall", "|": "exists"}.get(word, str(word))

    def old_filter(self, states: Node, *names: Node) -> tuple[Node, set[str]]:
        if stray := next((name for name in names if name.text not in ("min", "max")), None):
            raise ModelError(f"there is no filter `{{{stray.text}}}`", stray.span, "write {min}, {max} or both")
        return states, {name.text for name in names}

    def multi(self, word: Token, *parts: Any) -> Node:
        return Node("multi", "multi", _spanning(word.value, parts[-1].value), only(Node, parts))

    def quantified(self, word: Token, opening: Token, path: Node, closing: Token) -> Node:
        return Node("quantifier", str(word), _spanning(word.value, closing.value), (path,))

    def strategy(self, sign: Token, node: Node) -> Node:
        """`<<*>>` and `[[]]` ask whether some policy meets a threshold, and `[[*]]` and `<<>>` whether all do."""
        if node.kind != "query":
            raise unsupported("strategy operators around a filter", sign.value, "write filter(...) around them")
        query = node.detail
        if query.threshold and not query.direction and sign.startswith("<") == ("*" in sign):
            query = query._replace(direction="max" if query.threshold[0] in (">", ">=") else "min")
        return node._replace(span=_spanning(sign.value, node.span), detail=query)

    def query(self, word: Token, *rest: Any) -> Node:
        return self.reward_query(word, None, *rest)

    def reward_query(
        self, word: Token, structure: Node | None, question: Any, path: Node, among: Any, closing: Token
    ) -> Node:
        after, threshold = question
        direction = word[-3:] if word.endswith(("min", "max")) else None
        if after and (direction or after.text not in ("min", "max")):
            raise ModelError(f"unexpected `{after.text}`", after.span, 'write it as in R{"time"}min=? [F "done"]')
        operator = "S" if word.type == "LONG_RUN" else word[0]
        query = syntax.Query(operator, word.value, after.text if after else direction, threshold, path, structure)
        node = Node("query", operator, _spanning(word.value, closing.value), detail=query)
        if among is None:
            return node
        states, names = among
        if not names and states.text == '"init"':
            return node
        name = "range" if len(names) == 2 else names.pop() if names else "forall" if threshold else "state"
        return Node("filter", name, node.span, (node, states))

    def question(self, direction: Node | None, relation: Token | None = None, bound: Node | None = None) -> Any:
        return direction, (str(relation), bound) if relation else None

    def temporal(self, word: Token, discount: Node | None, steps: syntax.Steps | None, target: Node) -> Node:
        path = syntax.Path(str(word), word.value, steps, target, discount=discount)
        return Node("path", str(word), _spanning(word.value, target.span), (target,), path)

    def until(self, meanwhile: Node, word: Token, steps: syntax.Steps | None, target: Node) -> Node:
        path = syntax.Path(str(word), word.value, steps, target, meanwhile)
        return Node("path", str(word), _spanning(meanwhile.span, target.span), (meanwhile, target), path)

    def accumulation(self, word: Token, discount: Node | None, steps: syntax.Steps | None) -> Node:
        path = syntax.Path("S" if word == "LRA" else str(word), word.value, steps, discount=discount)
        return Node("path", str(word), word.value, detail=path)

    def discount(self, opening: Token, name: Node, value: Node) -> Node:
        return value

    def reward_bound(self, opening: Token, structure: Node, relation: Token, limit: Node) -> syntax.Steps:
        return syntax.Steps(str(relation), (limit,), structure)

    def named_bound(self, name: Node, structure: Node | None, relation: Token, limit: Node) -> syntax.Steps:
        if name.text != ("rew" if structure else "steps"):
            raise unsupported(f"bounds on `{name.text}`", name.span, 'write ^{rew{"name"}<=5} or ^{steps<=5}')
        return syntax.Steps(str(relation), (limit,), structure)

    def steps(self, relation: Token, limit: Node) -> syntax.Steps:
        return syntax.Steps(str(relation), (limit,))

    def interval(self, first: Node, last: Node) -> syntax.Steps:
        return syntax.Steps("in", (first, last))

    def conditional(self, condition: Node, yes: Node, no: Node) -> Node:
        return Node("conditional", "?", _spanning(condition.span, no.span), (condition, yes, no))

    def binary(self, left: Node, sign: Token, right: Node) -> Node:
        return Node("binary", str(sign), _spanning(left.span, right.span), (left, right))

    def unary(self, sign: Token, operand: Node) -> Node:
        return Node("unary", str(sign), _spanning(sign.value, operand.span), (operand,))

    def bracketed(self, opening: Token, inner: Node, closing: Token) -> Node:
        return inner._replace(span=_spanning(opening.value, closing.value))

    def call(self, function: Token, *parts: Any) -> Node:
        return Node("call", str(function), _spanning(function.value, parts[-1].value), only(Node, parts))

    def old_call(self, keyword: Token, opening: Token, function: Node, *parts: Any) -> Node:
        return self.call(keyword, *parts)._replace(text=function.text)

    def literal(self, word: Token) -> Node:
        return Node("literal", str(word), word.value)

    def name(self, word: Token) -> Node:
        return Node("name", str(word), word.value)

    quoted = name
