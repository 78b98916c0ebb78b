"""What an expression of the language stands for while it is translated. Only the scalars in it reach the IR.

A number or a bool is an `Expr`. As in the IR, no operation fails: asking for an item that is not there gives some
value, and the caller records the fault. An error raised here has no span, and gets that of the expression being
translated.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from typing import Any, NamedTuple

from mdplang.frontends.language.limits import Budget, check_length
from mdplang.frontends.language.rounding import Rounding
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, TRUE, ZERO, Expr, Table, apply, constant, convert, lookup, pick, select, table
from mdplang.ir.operations import BOOL, INT, REAL
from mdplang.ir.program import Check, RuleCase, Scalar, Shown
from mdplang.ir.templates import Open, ValueNeeded
from mdplang.support.diagnostics import ModelError, Span

Value = Any
"""An Expr, Word, Series, Pairs, Distribution, Mixture, Continuous or Decision; or None for what cannot occur."""

PLAIN = frozenset([bool, int, float, str])


class Here(NamedTuple):
    """The context of an operation: its place in the source, and the builder that records its faults."""

    builder: Builder
    span: Span
    budget: Budget
    rounding: Rounding

    def check(self, fails: Expr, message: str, *values: Value, hint: str | None = None) -> None:
        if fails is not FALSE:
            self.builder.check(fails, self.span, message, *map(shown, values), hint=hint)

    def arithmetic(self, sign: str, a: Expr, b: Expr) -> Expr:
        return self.builder.arithmetic(sign, a, b, self.span)

    def quiet(self) -> Here:
        """A context that discards faults, for translating again what has been checked already."""
        return self._replace(builder=Builder())


@dataclass(frozen=True)
class Word:
    """A string: the one at `index` among distinct `names`."""

    index: Expr
    names: tuple[str, ...]
    variable: str | None = None  # whose domain the names are

    def mapped(self, function: Callable[[str], Any]) -> Value:
        return Items(map(function, self.names)).at(self.index)


class Series:
    """A list, whose length may depend on the state.

    It has `count` entries. In a `filtered` list, such as `[x for x in xs if x > 0]`, only some entries are kept as
    items. In any other, all are.
    """

    count: Expr
    filtered = False
    is_data = False  # its items are constant scalars, although the state may choose the list

    def entry(self, index: Expr) -> tuple[Value, Expr]:
        """An entry, and whether it is kept."""
        raise NotImplementedError

    def at(self, index: Expr | int) -> Value:
        return self.entry(convert(index))[0]

    @property
    def length(self) -> int | None:
        """None if it depends on the state."""
        return self.count.data if self.count.is_constant and not self.filtered else None

    @cached_property
    def size(self) -> int:
        """The work of going through it, inner lists included."""
        return self.length or 1

    def listed(self) -> Items:
        if self.length is None:
            hint = "such a list can only be iterated, as in `sum`, `len`, `in`, `uniform` or an action's domain"
            raise ModelError("the length of this list depends on the state", hint=hint)
        check_length(self.length)
        return self._written_out(self.length)

    def _written_out(self, length: int) -> Items:
        return Items(self.at(position) for position in range(length))


class Items(Series):
    """A list written out. Constant scalars are kept in Python's form, as there may be millions."""

    def __init__(self, items: Iterable[Value]) -> None:
        self.items = tuple(items)
        self.kinds = set(map(type, self.items))
        if not self.kinds <= PLAIN:
            self.items = tuple(map(lowered, self.items))
            self.kinds = set(map(type, self.items))
        self.count = constant(len(self.items))
        self.is_data = self.kinds <= PLAIN
        self.is_open = Open in self.kinds and all(type(item) in PLAIN or _is_open(item) for item in self.items)
        self.size = (len(self.items) if self.is_data else sum(map(size_of, self.items))) or 1
        check_length(self.size)

    def __iter__(self) -> Iterator[Value]:
        return map(lifted, self.items)

    def listed(self) -> Items:
        return self

    def entry(self, index: Expr) -> tuple[Value, Expr]:
        if not self.items:
            return None, FALSE
        if index.is_constant:
            return lifted(self.items[min(max(index.data, 0), len(self.items) - 1)]), TRUE
        if not self.is_open and self.numbers:
            return lookup(self.numbers, index), TRUE
        if self.kinds == {str}:
            return Word(lookup(self._words[0], index), self._words[1]), TRUE
        if all(issubclass(kind, Series) for kind in self.kinds):
            return Chosen(index, self), TRUE
        return choose(index, list(self)), TRUE

    @cached_property
    def are_numbers(self) -> bool:
        """Whether all are constant numbers. Unlike `numbers`, it also answers for the open ones of a template."""
        return self.is_open or bool(self.numbers)

    @cached_property
    def numbers(self) -> Table | None:
        if self.is_open:
            raise ValueNeeded
        return table(self.items) if self.items and self.kinds <= {bool, int, float} else None

    @cached_property
    def _words(self) -> tuple[Table, tuple[str, ...]]:
        codes = {name: code for code, name in enumerate(dict.fromkeys(self.items))}
        return table(map(codes.__getitem__, self.items)), tuple(codes)

    @cached_property
    def positions(self) -> dict[Any, int] | None:
        """Where each item first stands, if all are constant scalars."""
        if self.is_open:
            raise ValueNeeded
        places = zip(reversed(self.items), range(len(self.items) - 1, -1, -1), strict=True)
        return dict(places) if self.kinds <= PLAIN else None

    @cached_property
    def ascending(self) -> tuple[Items, Items]:
        """For constant numbers: the distinct ones in order, and where each first stands. NaN equals nothing."""
        positions = self.positions or {}
        keys = tuple(sorted(key for key in positions if key == key))
        return self if keys == self.items else Items(keys), Items(map(positions.get, keys))

    @cached_property
    def joined(self) -> tuple[Items, Table] | None:
        """For a list of lists: their items in one list, and where each list begins there."""
        if any(row.length is None for row in self.items):
            return None
        rows = [row.listed().items for row in self.items]
        return Items(chain.from_iterable(rows)), table(accumulate(map(len, rows), initial=0))


class Range(Series):
    def __init__(self, low: Expr, high: Expr, count: Expr) -> None:
        self.low, self.high, self.count = low, high, count

    def entry(self, index: Expr) -> tuple[Value, Expr]:
        return apply("min", self.low + index, self.high.high), TRUE

    def _written_out(self, length: int) -> Items:
        if self.low.is_constant:
            return Items(range(self.low.data, self.low.data + length))
        return super()._written_out(length)


class Chosen(Series):
    """The list at `index` in a list of lists."""

    def __init__(self, index: Expr, rows: Items) -> None:
        self.index, self.rows = index, rows
        self.count = pick(index, [row.count for row in rows.items])
        self.filtered = any(row.filtered for row in rows.items)
        self.is_data = all(row.is_data for row in rows.items)
        self.size = max(row.size for row in rows.items)

    def entry(self, index: Expr) -> tuple[Value, Expr]:
        if not index.is_constant and (joined := self.rows.joined):
            return joined[0].entry(lookup(joined[1], self.index) + index)
        if self.rows.kinds == {Items} and index.is_constant and 0 <= index.data < self.count.low:
            return Items(row.items[index.data] for row in self.rows.items).at(self.index), TRUE
        entries = [row.entry(index) if index.low < row.count.high else (None, TRUE) for row in self.rows.items]
        return Items(value for value, _ in entries).at(self.index), pick(self.index, [kept for _, kept in entries])


class Computed(Series):
    """A list given by a rule."""

    def __init__(self, count: Expr, rule: Callable[[Expr], tuple[Value, Expr]], filtered: bool) -> None:
        self.count, self.filtered, self._rule = count, filtered, rule
        self._entries: dict[Expr, tuple[Value, Expr]] = {}

    def entry(self, index: Expr) -> tuple[Value, Expr]:
        if index not in self._entries:
            self._entries[index] = self._rule(index)
        return self._entries[index]


@dataclass(frozen=True)
class Pairs:
    """`{key: value}`: a table when it is indexed, and a distribution when it is drawn from."""

    keys: Series
    values: Series
    span: Span = field(compare=False)
    flaws: tuple[Check, ...] = field(default=(), compare=False)  # faults in a look-up that a distribution may have

    @property
    def size(self) -> int:
        return self.keys.size + self.values.size


@dataclass(frozen=True, eq=False)
class Distribution:
    draw: Callable[[Builder], Value]


@dataclass(frozen=True, eq=False)
class Mixture:
    """The distribution at `index`."""

    index: Expr
    options: tuple[Pairs | Distribution | Mixture, ...]


@dataclass(frozen=True, eq=False)
class Continuous:
    tails: Callable[[Expr], tuple[Expr, Expr]]  # the probabilities below and above a point


@dataclass(frozen=True, eq=False)
class Decision:
    """An action, as a policy names it."""

    cases: tuple[RuleCase, ...]


def size_of(value: Value) -> int:
    return getattr(value, "size", 1)


def lifted(item: Any) -> Value:
    """Turns a Python scalar into a value, and leaves anything else as it is."""
    if type(item) is str:
        return Word(ZERO, (item,))
    return constant(item) if type(item) in PLAIN else item


def lowered(value: Value) -> Any:
    """Turns a constant scalar into Python's form, and leaves anything else as it is."""
    if isinstance(value, Word) and value.index.is_constant:
        return value.names[value.index.data]
    return value.data if isinstance(value, Expr) and value.op == "constant" else value


def _is_open(value: Value) -> bool:
    return isinstance(value, Open) and value.is_number


def either(condition: Expr, yes: Value, no: Value) -> Value:
    """`yes if condition else no`, for values of any kind."""
    if condition is TRUE or yes is no:
        return yes
    if condition is FALSE:
        return no
    if isinstance(yes, Expr) and isinstance(no, Expr):
        return select(condition, yes, no)
    if (
        isinstance(yes, Items)
        and isinstance(no, Items)
        and yes.length == no.length
        and not (yes.are_numbers and no.are_numbers)
    ):
        return Items(either(condition, a, b) for a, b in zip(yes, no, strict=True))
    return choose(convert(condition, INT), [no, yes])


def choose(index: Expr, options: Sequence[Value]) -> Value:
    """`options[index]`, where all are of one kind."""
    first: Value = next((option for option in options if option is not None), None)
    options = [first if option is None else option for option in options]
    if all(option is first for option in options):
        return first
    kind = Series if isinstance(first, Series) else Expr if isinstance(first, Expr) else type(first)
    if (kinds := set(map(type, options))) != {Pairs} and kinds <= {Pairs, Distribution, Mixture}:
        return Mixture(index, tuple(options))
    if odd := [option for option in options if not isinstance(option, kind)]:
        hint = "where the state decides between values, they must be of one kind"
        raise ModelError(f"this is {kind_of(first)} in one case and {kind_of(odd[0])} in another", hint=hint)
    if kind is Expr:
        return pick(index, options)
    if kind is Word and all(word.names == first.names for word in options):
        variable = first.variable if all(word.variable for word in options) else None
        return Word(pick(index, [word.index for word in options]), first.names, variable)
    if kind is Word:
        codes = {name: code for code, name in enumerate(dict.fromkeys(n for word in options for n in word.names))}
        return Word(pick(index, [word.mapped(codes.__getitem__) for word in options]), tuple(codes))
    if kind is Series:
        return Chosen(index, Items(options))
    if kind is Pairs:
        keys, values = (choose(index, [getattr(pairs, part) for pairs in options]) for part in ("keys", "values"))
        flaws = [(apply("eq", index, at), flaw) for at, pairs in enumerate(options) for flaw in pairs.flaws]
        return Pairs(keys, values, first.span, tuple(replace(flaw, fails=holds & flaw.fails) for holds, flaw in flaws))
    if kind is Continuous:
        return Continuous(lambda x: tuple(choose(index, [Items(option.tails(x)) for option in options]).listed()))
    cases = [(apply("eq", index, at), case) for at, option in enumerate(options) for case in option.cases]
    return Decision(tuple(replace(case, when=holds & case.when) for holds, case in cases))


def kind_of(value: Value) -> str:
    if isinstance(value, Expr):
        return {BOOL: "a bool", INT: "an integer", REAL: "a real"}[value.type]
    kinds = {Word: "a string", Pairs: "a table", Continuous: "a continuous distribution", Decision: "an action"}
    return "a list" if isinstance(value, Series) else kinds.get(type(value), "a distribution")


def number(value: Value) -> Expr:
    """A bool counts as 1 or 0."""
    if value is None or isinstance(value, Expr):
        return convert(value or ZERO, INT)
    hint = {
        "a distribution": "draw from it first, as in `n ~ poisson(3)`",
        "a string": "give each string its number in a table, as in `{low: 1, high: 5}[level]`",
        "a list": "take one item, as in `xs[0]`, or combine them, as in `sum(xs)`",
    }.get(kind_of(value))
    raise ModelError(f"expected a number, but this is {kind_of(value)}", hint=hint)


def integer(value: Value) -> Expr:
    if (expr := number(value)).type is REAL:
        hint = "divide with `//`, or use `floor`, `ceil` or `round`"
        raise ModelError("expected an integer, but this is a real", hint=hint)
    return expr


def truth(value: Value) -> Expr:
    if value is None or (isinstance(value, Expr) and value.type is BOOL):
        return value or FALSE
    hint = "write `true`, `false` or a comparison such as `n > 0`" if isinstance(value, Expr | Word) else None
    raise ModelError(f"expected true or false, but this is {kind_of(value)}", hint=hint)


def series(value: Value) -> Series:
    """A string is iterated as its characters, and a table as its keys."""
    if isinstance(value, Word):
        return _characters(value.names).at(value.index)
    if isinstance(value, Pairs):
        if repeated := next((flaw for flaw in value.flaws if flaw.fails is TRUE and not flaw.values), None):
            raise repeated.error({})
        return value.keys
    if value is None or isinstance(value, Series):
        return Items([]) if value is None else value
    raise ModelError(f"expected a list or a range, but this is {kind_of(value)}", hint="a range is written `0..n`")


@lru_cache(maxsize=4)
def _characters(texts: tuple[str, ...]) -> Items:
    """A text map is indexed in many places."""
    return Items(map(Items, texts))


def shown(value: Value) -> Shown:
    if isinstance(value, Word):
        return Scalar(value.index, value.names)
    if isinstance(value, Series):
        return tuple(map(shown, value.listed()))
    if value is None or isinstance(value, Expr):
        return Scalar(value or ZERO)
    raise ModelError(f"expected a number, a bool, a string or a list, but this is {kind_of(value)}")
