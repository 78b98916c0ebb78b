"""Expressions and distributions. Each is one `form`: its kind, its text, and its meaning in Python.

The text has holes for other expressions. `<int>` hands the meaning a value; `<int?>` a function that computes one, if
it is needed; and `<INT>` a function of the loop variable `@`. Meanings fail as Python does, with one of `FAULTS`.

    int, bool   any            small   0, 1 or 2        signed  -1, 0 or 1      word    a member of `Sky`
    real        a multiple of a power of 2, so exact    amount  any real        chance  0 to 1
    point       one of POINTS  pair    two of 0 and 1   row     three ints      list    any number of ints
    ~kind       a distribution, as (value, probability) pairs                   count   one without a last value
"""

import math
import re
from collections import namedtuple
from functools import cache
from itertools import product

from scipy import special

FAULTS = (ArithmeticError, LookupError, ValueError)
SKY = ("cloud", "rain", "sun")
POINTS = (0.0, 0.5, 1.0)
HOLE = re.compile(r"<(~?[A-Za-z]+)(\??)>")

Expression = namedtuple("Expression", "text value")
"""`value(names)` computes it from a dict of the visible names."""

Form = namedtuple("Form", "kind text meaning risky")
"""`meaning(names, *holes)`."""

FORMS = []


def form(kind, text, meaning, risky=False):
    FORMS.append(Form(kind, text, lambda names, *holes: meaning(*holes), risky))


def named(kind, name):
    """The form that reads a variable, a local or a parameter."""
    return Form(kind, name, lambda names: names[name], False)


def constants(kind, values):
    for value in values:
        form(kind, spelt(value), lambda value=value: value)


def spelt(value):
    if isinstance(value, tuple):
        return f"[{', '.join(map(spelt, value))}]"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


WIDER = {"int": ("small", "signed"), "real": ("point",), "amount": ("real", "point", "int", "small", "signed")}


def expression(scope, kind, depth=2):
    """A constant, a name of the program's, or with `depth` to spare any form. Recent names are the likeliest."""

    def make():
        kinds = (kind, *WIDER.get(kind, ()))
        own = [each for each in reversed(scope.forms) if each.kind in kinds and (depth or not _has_holes(each))]
        plain, compound = _general(kind, scope.risky)
        groups = [plain, own[:2], own, own, *[compound] * (4 if depth else 0)]
        return filled(scope, scope.dice.one_of(scope.dice.one_of([each for each in groups if each])), depth - 1)

    return scope.dice.part(make)


@cache
def _general(kind, risky):
    """The forms without holes, and those with them."""
    forms = [each for each in FORMS if each.kind == kind and (risky or not each.risky)]
    return [each for each in forms if not _has_holes(each)], [each for each in forms if _has_holes(each)]


def _has_holes(chosen):
    return "<" in chosen.text and HOLE.search(chosen.text)


def filled(scope, chosen, depth):
    variable = scope.fresh("i") if "@" in chosen.text else ""
    holes = []

    def fill(match):
        kind, lazy = match.groups()
        if kind.isupper():
            inner = scope.inner()
            inner.forms.append(named("int", variable))
            part = expression(inner, kind.lower(), depth)
            holes.append(lambda names: lambda item: part.value(names | {variable: item}))
        else:
            part = expression(scope, kind, depth)
            holes.append((lambda names: lambda: part.value(names)) if lazy else part.value)
        return part.text

    text = HOLE.sub(fill, chosen.text.replace("@", variable))
    return Expression(text, lambda names: chosen.meaning(names, *(hole(names) for hole in holes)))


def at(items, index):
    if index < 0:
        raise IndexError(index)
    return items[index]


def in_64_bits(number):
    if not -(2**63) <= number < 2**63:
        raise OverflowError
    return number


def span(low, high):
    return tuple(range(low, high + 1))


def nearest(grid, x):
    return min(grid, key=lambda point: abs(point - x))


constants("int", (0, 1, 2, 3, 7))
form("int", "(<int> + <int>)", lambda a, b: a + b)
form("int", "(<int> - <int>)", lambda a, b: a - b)
form("int", "(<int> * <int>)", lambda a, b: a * b)
form("int", "(<int> // 2)", lambda a: a // 2)
form("int", "(-<int>)", lambda a: -a)
form("int", "(<small> ** <small>)", lambda a, b: a**b)
form("int", "(<bool> + <bool>)", lambda a, b: a + b)
form("int", "min(<int>, <int>)", min)
form("int", "max(<row>)", max)
form("int", "abs(<int>)", abs)
form("int", "floor(<real>)", math.floor)
form("int", "ceil(<real>)", math.ceil)
form("int", "round(<real>)", round)
form("int", "sum(<list>)", sum)
form("int", "sum(<pair>)", sum)
form("int", "len(<list>)", len)
form("int", "product([@ % 3 for @ in <list>])", lambda items: math.prod(i % 3 for i in items))
form("int", "sum(<INT> for @ in <list> if <BOOL>)", lambda f, items, test: sum(f(i) for i in items if test(i)))
form("int", "(sum(@ * <small> % 3 for @ in 0..599) % 7)", lambda a: (600 if a else 0) % 7)  # too long to unroll
form("int", "(<small> * 10 ** 17 // 10 ** 16)", lambda a: 10 * a)
form("int", "<row>[<small>]", at)
form("int", "<pair>[<int> % 2]", lambda pair, i: pair[i % 2])
form("int", "{cloud: <int>, rain: 4, sun: <int>}[<word>]", lambda a, b, word: (a, 4, b)[SKY.index(word)])
form("int", "{@: <INT> for @ in 0..2}[<small>]", lambda f, key: [f(i) for i in range(3)][key])
form("int", "[3, 1, 4, 1, 5, 9, 2, 6][<int> % 8]", lambda i: (3, 1, 4, 1, 5, 9, 2, 6)[i % 8])
form("int", "(<int> // <int>)", lambda a, b: a // b, risky=True)
form("int", "<row>[<int>]", at, risky=True)
form("int", "(<int> * 2 ** 61 % 5)", lambda a: in_64_bits(a * 2**61) % 5, risky=True)
form("int", "min(<list>)", min, risky=True)
form("int", "index(<list>, <int>)", lambda items, x: items.index(x), risky=True)

constants("small", (0, 1, 2))
form("small", "(<int> % 3)", lambda a: a % 3)
form("small", "((<small> + <int>) % 3)", lambda a, b: (a + b) % 3)
form("small", "clamp(<int>, 0, 2)", lambda a: min(max(a, 0), 2))
form("small", "index(Sky, <word>)", SKY.index)

constants("signed", (0, 1))
form("signed", "sign(<real>)", lambda x: (x > 0) - (x < 0))
form("signed", "(<small> - 1)", lambda a: a - 1)

constants("real", (0.5, 2.25))
form("real", "(<int> / 4)", lambda a: a / 4)
form("real", "(<real> + <int>)", lambda a, b: a + b)
form("real", "(<real> - <real>)", lambda a, b: a - b)
form("real", "(<real> * <int>)", lambda a, b: a * b)
form("real", "(<real> % 1.5)", lambda a: a % 1.5)
form("real", "max(<real>, <int>)", max)

constants("amount", (1, 0.3))
form("amount", "(<int> * <amount>)", lambda a, b: a * b)
form("amount", "(<amount> + <int>)", lambda a, b: a + b)
form("amount", "(min(<int>, <int>) * <int>)", lambda a, b, c: min(a, b) * c)
form("amount", "(<real> / 3)", lambda a: a / 3)
form("amount", "sqrt(abs(<int>))", lambda a: math.sqrt(abs(a)))
form("amount", "(exp(<signed>) + log(1 + <small>))", lambda a, b: math.exp(a) + math.log(1 + b))
form("amount", "(sin(<int>) + cos(pi / (4 + <small>)))", lambda a, b: math.sin(a) + math.cos(math.pi / (4 + b)))
form("amount", "tauchen_grid(3, 0.6, 0.8)[<small>]", lambda i: (-3.0, 0.0, 3.0)[i])
form("amount", "rouwenhorst_grid(3, 0.6, 0.8)[<small>]", lambda i: (i - 1) * math.sqrt(2))
form("amount", "mean(<row>)", lambda row: sum(row) / 3)
form("amount", "mean(<list>)", lambda items: sum(items) / len(items), risky=True)
form("amount", "sqrt(<int>)", math.sqrt, risky=True)

constants("chance", (0.5, 0.3))
form("chance", "(<small> / 2)", lambda a: a / 2)
form("chance", "(1 / (2 + <small>))", lambda a: 1 / (2 + a))
form("chance", "[0.1, 0.5, 0.75][<small>]", lambda i: (0.1, 0.5, 0.75)[i])

constants("bool", (False, True))
form("bool", "(<int> < <int>)", lambda a, b: a < b)
form("bool", "(<small> == <small>)", lambda a, b: a == b)
form("bool", "(<int> != <int>)", lambda a, b: a != b)
form("bool", "(<real> > <real>)", lambda a, b: a > b)
form("bool", "(<int> >= 1)", lambda a: a >= 1)
form("bool", "(<int> <= <int> < <int?>)", lambda a, b, c: a <= b < c())
form("bool", "(<bool> and <bool?>)", lambda a, b: a and b())
form("bool", "(<bool> or <bool?>)", lambda a, b: a or b())
form("bool", "(not <bool>)", lambda a: not a)
form("bool", "(<int> in <list>)", lambda x, items: x in items)
form("bool", "(<int> not in {0: 1, 3: 1})", lambda x: x not in (0, 3))
form("bool", "(<word> == <word>)", lambda a, b: a == b)
form("bool", '(<word> < "rain")', lambda a: a < "rain")
form("bool", "(<point> == 0.5)", lambda a: a == 0.5)
form("bool", "(<pair> < <pair>)", lambda a, b: a < b)
form("bool", '(["#..", ".#.", "##."][<small>][<small>] == "#")', lambda i, j: ("#..", ".#.", "##.")[i][j] == "#")
form("bool", "all([<BOOL> for @ in <list>])", lambda test, items: all(list(map(test, items))))
form("bool", "any([<BOOL> for @ in <list>])", lambda test, items: any(list(map(test, items))))

constants("word", SKY)
form("word", "Sky[<small>]", lambda i: SKY[i])

constants("point", POINTS)
form("point", "(<small> / 2)", lambda a: a / 2)
form("point", "nearest(linspace(0, 1, 3), <real>)", lambda x: nearest(POINTS, x))

constants("pair", ((0, 0), (0, 1)))
form("pair", "(<int> % 2, <int> % 2)", lambda a, b: (a % 2, b % 2))
form("pair", "reversed(<pair>)", lambda pair: pair[::-1])
form("pair", "[<INT> % 2 for @ in <pair>]", lambda f, pair: tuple(f(i) % 2 for i in pair))

constants("row", ((3, 1, 2),))
form("row", "[<int>, <int>, <int>]", lambda *items: items)
form("row", "sorted(<row>)", lambda row: tuple(sorted(row)))
form("row", "(<pair> + [<int>])", lambda pair, a: (*pair, a))
form("row", "([<int>] * 3)", lambda a: (a,) * 3)

constants("list", ((1,), (0, 2)))
form("list", "<row>", lambda row: row)
form("list", "(0..<small>)", lambda high: span(0, high))
form("list", "(<small>..<small>)", span)
form("list", "<row>[1..<small>]", lambda row, last: row[1 : last + 1])
form("list", "[@ for @ in <list> if <BOOL>]", lambda items, test: tuple(filter(test, items)))

# Distributions


def evenly(items):
    if not items:
        raise ValueError("nothing to draw")
    return [(item, 1 / len(items)) for item in items]


def in_proportion(*pairs):
    if any(weight < 0 for _, weight in pairs):
        raise ValueError("a negative weight")
    return [(value, weight / sum(weight for _, weight in pairs)) for value, weight in pairs]


def binomial(n, p):
    return [(k, math.comb(n, k) * p**k * (1 - p) ** (n - k)) for k in range(n + 1)]


def beta_binomial(n, a, b):
    def rising(x, count):
        return math.prod(x + i for i in range(count))

    return [(k, math.comb(n, k) * rising(a, k) * rising(b, n - k) / rising(a + b, n)) for k in range(n + 1)]


def hypergeometric(total, marked, drawn):
    ways = [math.comb(marked, k) * math.comb(total - marked, drawn - k) for k in range(drawn + 1)]
    return [(k, count / sum(ways)) for k, count in enumerate(ways)]


def discretized(grid, cdf):
    below = [0, *(float(cdf((a + b) / 2)) for a, b in zip(grid, grid[1:], strict=False)), 1]
    return [(point, below[i + 1] - below[i]) for i, point in enumerate(grid)]


def normal(mean, sd):
    return lambda x: math.erfc((mean - x) / sd / math.sqrt(2)) / 2


def interpolated(x):
    x = min(max(x, 0), 1)
    return [(point, max(0, 1 - 2 * abs(x - point))) for point in POINTS]


def negative_binomial(r, p):
    return lambda k: math.comb(k + r - 1, k) * p**r * (1 - p) ** k


form("~small", "uniform(0..2)", lambda: evenly((0, 1, 2)))
form("~small", "categorical([0.5, 0, 0.5])", lambda: [(0, 0.5), (2, 0.5)])
form("~small", "uniform(0..<small>)", lambda high: evenly(span(0, high)))
form("~small", "uniform([<small>, <small>, 2])", lambda a, b: evenly((a, b, 2)))
form("~small", "{<small>: 0.25, <small>: 0.75}", lambda a, b: [(a, 0.25), (b, 0.75)])
form("~small", "{@: (@ + 1) / 6 for @ in 0..2}", lambda: [(i, (i + 1) / 6) for i in range(3)])
form("~small", "binomial(<small>, <chance>)", binomial)
form("~small", "beta_binomial(<small>, 1 + <small>, 0.5)", lambda n, a: beta_binomial(n, 1 + a, 0.5))
form("~small", "hypergeometric(5, <small>, <small>)", lambda marked, drawn: hypergeometric(5, marked, drawn))
form("~small", "discretize(normal(<small>, 1), 0..2)", lambda mean: discretized((0, 1, 2), normal(mean, 1)))
form(
    "~small",
    "categorical(tauchen_matrix(3, 0.6, 0.8)[<small>])",
    lambda i: [(y // 3 + 1, p) for y, p in discretized((-3, 0, 3), normal(0.6 * 3 * (i - 1), 0.8))],
)
form(
    "~small",
    "categorical(rouwenhorst_matrix(3, 0.5, 1)[<small>])",
    lambda i: in_proportion(*enumerate(((9, 6, 1), (3, 10, 3), (1, 6, 9))[i])),
)
form(
    "~small",
    "weighted(transition_counts([0, 0, 1, 2, 0, 1, 1], 0..2)[<small>])",
    lambda i: in_proportion(*enumerate(((1, 2, 0), (0, 1, 1), (1, 0, 0))[i])),
)
form("~small", "weighted([<small>, 3, <chance>])", lambda a, b: in_proportion((0, a), (1, 3), (2, b)))
form("~small", "weighted({<small>: 2, 1: <small>})", lambda a, weight: in_proportion((a, 2), (1, weight)))
form("~small", "weighted([<signed>, <small>])", lambda *weights: in_proportion(*enumerate(weights)), risky=True)
form("~small", "categorical([0.5, <chance>])", lambda p: [(0, 0.5), (1, p)], risky=True)

form("~int", "uniform(0..5)", lambda: evenly(span(0, 5)))
form("~int", "uniform(1..3)", lambda: evenly(span(1, 3)))
form("~int", "<~small>", lambda pairs: pairs)
form("~int", "uniform(<list> + [1])", lambda items: evenly((*items, 1)))
form("~int", "{<int>: 0.1, <int>: 0.6, 4: 0.3}", lambda a, b: [(a, 0.1), (b, 0.6), (4, 0.3)])
form("~int", "uniform(<list>)", evenly, risky=True)

form("~bit", "uniform(0..1)", lambda: evenly((0, 1)))
form("~bit", "binomial(1, <chance>)", lambda p: binomial(1, p))

form("~signed", "uniform(-1..1)", lambda: evenly((-1, 0, 1)))
form("~signed", "{<signed>: 0.8, -1: 0.2}", lambda a: [(a, 0.8), (-1, 0.2)])

form("~bool", "bernoulli(0.25)", lambda: [(True, 0.25), (False, 0.75)])
form("~bool", "bernoulli(<chance>)", lambda p: [(True, p), (False, 1 - p)])
form("~bool", "bernoulli(<real>)", lambda p: [(True, p), (False, 1 - p)], risky=True)

form("~word", "uniform(Sky)", lambda: evenly(SKY))
form("~word", "{<word>: 0.7, sun: 0.3}", lambda word: [(word, 0.7), ("sun", 0.3)])
form(
    "~word",
    "{cloud: uniform(Sky), rain: {rain: 1}, sun: {sun: 0.9, rain: 0.1}}[<word>]",
    lambda word: {"cloud": evenly(SKY), "rain": [("rain", 1)], "sun": [("sun", 0.9), ("rain", 0.1)]}[word],
)

form("~point", "uniform(linspace(0, 1, 3))", lambda: evenly(POINTS))
form("~point", "interpolate([0, 0.5, 1], <real>)", interpolated)
form(
    "~point",
    "discretize(gamma(1 + <small>, 0.5), [0, 0.5, 1])",
    lambda shape: discretized(POINTS, lambda x: special.gammainc(1 + shape, x / 0.5)),
)
form(
    "~point",
    "discretize(lognormal(<signed>, 1), [0, 0.5, 1])",
    lambda mu: discretized(POINTS, lambda x: normal(mu, 1)(math.log(x))),
)
form(
    "~point",
    "discretize(weibull(1 + <small>, 0.5), [0, 0.5, 1])",
    lambda shape: discretized(POINTS, lambda x: 1 - math.exp(-((x / 0.5) ** (1 + shape)))),
)

form("~pair", "uniform([[a, b] for a in 0..1 for b in 0..1])", lambda: evenly(list(product((0, 1), repeat=2))))
form("~pair", "{<pair>: 0.5, <pair>: 0.5}", lambda a, b: [(a, 0.5), (b, 0.5)])
form("~pair", "multinomial(<int> % 2, [0.4, 0.6])", lambda n: [((n % 2, 0), 0.4), ((0, n % 2), 0.6)])

# A count's meaning is the probability of each value.
form("count", "geometric(0.9)", lambda: negative_binomial(1, 0.9))
form("count", "poisson(0.5 + <point>)", lambda x: lambda k: math.exp(-0.5 - x) * (0.5 + x) ** k / math.factorial(k))
form("count", "negative_binomial(1 + <small>, 0.8)", lambda r: negative_binomial(1 + r, 0.8))

for _kind in ("int", "small", "real", "amount", "bool", "word", "pair", "list", "~small", "~int", "~bool"):
    form(_kind, f"(<{_kind}?> if <bool> else <{_kind}?>)", lambda yes, test, no: yes() if test else no())
