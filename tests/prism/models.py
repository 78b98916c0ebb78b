"""What the PRISM tests share: running a text, Storm's answer for it, and random models."""

import numpy as np
from hypothesis import strategies as st

import mdplang

QUEUE = """
mdp
const int N;
const double p = 0.25;
global lost : bool;
formula full = q=N;
module queue
  q : [0..N] init 1;
  [tick] !full -> p : (q'=q+1) + 1-p : true;
  [tick] full -> (lost'=true);
  [serve] q>0 -> (q'=q-1);
endmodule
module server
  awake : bool init true;
  [serve] awake -> 0.5 : (awake'=false) + 0.5 : true;
  [tick] true -> true;
  [tick] !awake -> (awake'=true);
endmodule
module spare = server [awake=ready, serve=rest] endmodule
label "empty" = q=0;
rewards "waiting"
  q>0 : q/2;
  [serve] true : max(1, mod(q, 2), floor(pow(2, 0.5)));
endrewards
"""


def load(folder, text, question, **options):
    path = folder / "model.prism"
    path.write_text(text, encoding="utf-8")
    return mdplang.load(path, property=question, **options)


def storm(folder, question, constants=""):
    """Storm's value in each initial state of the model last loaded."""
    import stormpy

    program = stormpy.parse_prism_program(folder / "model.prism", simplify=False)
    program, [query] = stormpy.instantiate_constants(program, constants, stormpy.parse_properties(question, program))
    model = stormpy.build_model(program, [query])
    result = stormpy.model_checking(model, query)
    return [result[state] if "=?" not in question else result.get_value(state) for state in model.initial_states]


def at_starts(solution):
    return np.sort(solution.values[solution.model.compile().process.start.states])


DISTRIBUTIONS = [["1"], ["0.5", "0.5"], ["1/4", "3/4"], ["0.125", "0", "0.875"], ["1/3", "1/3", "1/3"]]


class _Writer:
    """Writes models without faults, with every operator in brackets, as Storm's precedence is not always PRISM's."""

    def __init__(self, draw):
        self.draw = draw
        self.numbers, self.flags = ["g"], []

    def pick(self, options):
        return self.draw(st.sampled_from(options))

    def some(self, make, least, most):
        return [make() for _ in range(self.draw(st.integers(least, most)))]

    def number(self, depth=1):
        if depth == 0 or self.pick([True, False]):
            return self.pick([*self.numbers, "0", "1", "2"])
        a, b = self.number(depth - 1), self.number(depth - 1)
        forms = [f"({a}+{b})", f"({a}-{b})", f"({a}*{b})", f"min({a},{b})", f"max({a},{b},1)", f"floor({a}/2)"]
        return self.pick([*forms, f"ceil({a}/2)", f"mod({a}*{a},3)", f"({self.condition(0)} ? {a} : {b})"])

    def condition(self, depth=1):
        if depth == 0 or self.pick([True, False]):
            relation = self.pick(["=", "<", "<=", ">", ">=", "!="])
            return self.pick([f"({self.pick(self.numbers)}{relation}{self.number(depth)})", *self.flags, "true"])
        a, b = self.condition(depth - 1), self.condition(depth - 1)
        return self.pick([f"({a} & {b})", f"({a} | {b})", f"(!{a})", f"({a} => {b})", f"({a} = {b})"])

    def command(self, own):
        label = self.pick(["", "a", "b"])
        chances = self.pick([*DISTRIBUTIONS, [f"x{own}/4", f"1-x{own}/4"]])

        def update():
            parts = [f"(x{own}'={self.pick([f'mod(x{own}+1,3)', f'max(0,min(2,{self.number()}))'])})"]
            parts += self.some(lambda: f"(f{own}'={self.condition()})", 0, 1)
            return " & ".join(parts + self.some(lambda: "(g'=1-g)", 0, label == ""))

        guard = self.pick([f"x{own}={self.pick('012')}", self.condition()])
        return label, f"  [{label}] {guard} -> " + " + ".join(f"{p} : {update()}" for p in chances) + ";"

    def model(self):
        kind, count, block = self.pick(["mdp", "dtmc"]), self.pick([1, 2, 3]), self.pick([False, False, True])
        self.numbers += [f"x{n}" for n in range(count)]
        self.flags += [f"f{n}" for n in range(count)]
        lines, labels = [kind, "global g : [0..1];"], {""}
        for own in range(count):
            if own == 2 and self.pick([True, False]):
                lines.append(f"module m2 = m1 [x1=x2, x2=x1, f1=f2, {self.pick(['a=c', 'x0=g'])}] endmodule")
                continue
            commands = self.some(lambda own=own: self.command(own), 1, 4)
            labels |= {label for label, _ in commands}
            initial = "" if block else f" init {self.pick('012')}"
            lines += [f"module m{own}", f"  x{own} : [0..2]{initial};", f"  f{own} : bool;"]
            lines += [*(text for _, text in commands), "endmodule"]
        lines += [f"init x0<2 & (g=0 | {self.condition(0)}) endinit"] * block  # Storm has no `mod` here
        # Storm, unlike PRISM, drops the state rewards of deadlocks. That cannot show in a reward until a target.
        places = [f"[{label}]" for label in sorted(labels)]
        lines += [*self.rewards("moves", places), *self.rewards("r", ["", *places])]
        return "\n".join(lines), kind

    def rewards(self, name, places):
        items = self.some(lambda: f"  {self.pick(places)} {self.condition()} : {self.pick(['1', 'x0+0.5'])};", 1, 3)
        return [f'rewards "{name}"', *items, "endrewards"]

    def question(self, kind):
        way = "" if kind == "dtmc" else self.pick(["min", "max"])
        goal = f"(x0={self.pick('012')} & {self.condition()})"
        steps = self.pick(["", "", "<=3", "<2", "[2,4]"])
        return self.pick(
            [
                f"P{way}=? [F{steps} {goal}]",
                f"P{way}=? [{self.condition()} U{steps} {goal}]",
                f'R{{"r"}}{way}=? [F {goal}]',
                f'R{{"moves"}}{way}=? [C<=4]',
                f"P{self.pick(['>=1', '<1', '>0', '<=0'])} [F {goal}]",
                f'R{{"moves"}}{way}=? [C]',
                f'R{{"moves"}}{way}=? [LRA]',
            ]
        )


@st.composite
def models(draw):
    """A model's text and a property of it."""
    writer = _Writer(draw)
    text, kind = writer.model()
    return text, writer.question(kind)


@st.composite
def nested_models(draw):
    """A model's text and a property that needs a plan."""
    writer = _Writer(draw)
    text, kind = writer.model()

    def way():
        return "" if kind == "dtmc" else writer.pick(["min", "max"])

    def state():
        plain = f"(x0={writer.pick('012')} {writer.pick('&|')} {writer.condition()})"
        threshold = writer.pick([">0.31", "<=0.613", ">=1", ">0", "<1"])
        return writer.pick([plain, f"(P{threshold} [{writer.pick(['X', 'F', 'F<=2', 'G'])} {plain}])"])

    a, b, steps = state(), state(), writer.pick(["", "", "<=3", "[2,4]"])
    paths = [f"X {a}", f"G {a}", f"F{steps} {a}", f"{a} U{steps} {b}"]
    questions = [f"P{way()}=? [{path}]" for path in paths]
    return text, writer.pick([*questions, f'R{{"r"}}{way()}=? [F {a}]', f"LRA{way()}=? [{a}]"])
