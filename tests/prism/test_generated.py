"""Long lists of commands and rewards are kept as tables. That must not change what a model means."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdplang.compiler import packaging
from mdplang.frontends.prism import listing, menus, parser, tables, translation
from mdplang.support.diagnostics import ModelError
from tests.prism.models import at_starts, load, models, storm


@pytest.fixture(autouse=True)
def short_lists(monkeypatch):
    monkeypatch.setattr(listing, "LONG", 500)
    monkeypatch.setattr(translation, "parse_model", parser.parse_model.__wrapped__)  # its cache would hide a change


GUARDS = [
    "s={s}",
    "s={s} & t={t}",
    "{t}=t & (s={s})",
    "s={s} & t<{t}+1",
    "s>={s} & s<{s}+2",
    "s+t={s} & !b",
    "s={s} | b",
]
UPDATES = [
    "(s'={u})",
    "{p}:(s'={u}) + 1-{p}:(s'={v})&(t'={t})",
    "1/4:(s'=min(s+{t}, 19))&(b'=!b) + 0.25:true + {t}/4:(t'=mod(t+{u}, 3)) + (2-{t})/4:(s'={v})",
]


def generated(seed, kind):
    """A module that lists its commands, and a small one that shares a label with it."""
    chance = random.Random(seed)

    def filled(form):
        s, u, v = (chance.randrange(20) for _ in range(3))
        return form.format(s=s, u=u, v=v, t=chance.randrange(3), p=chance.choice([0.125, 0.5, 0.75]))

    forms = [f"{chance.choice(GUARDS)} -> {chance.choice(UPDATES)};" for _ in range(2)]
    labels = chance.sample(["", "a", "go", "own{}"], 2)
    commands = [f"[{chance.choice(labels).format(n)}] {filled(chance.choice(forms))}" for n in range(130)]
    commands.insert(80, "[go] s=0 & t=0 -> 0.5:(s'=1) + 0.5:(s'=2); // [] s=0 -> true;")
    reward = chance.choice(["", "[go] "]) + chance.choice(GUARDS[:4]) + " : {p};"
    lines = [kind, "module m s : [0..19]; t : [0..2]; b : bool;", *commands, "endmodule"]
    lines += ["module n c : bool; [go] true -> 0.5:(c'=!c) + 0.5:true; endmodule"]
    return "\n".join([*lines, "rewards c : 1;", *(filled(reward) for _ in range(70)), "endrewards"])


@pytest.mark.parametrize("seed", range(6))
def test_tables_agree_with_storm_and_with_single_commands(tmp_path, monkeypatch, seed):
    kind = "mdp" if seed % 4 else "dtmc"
    text, question = generated(seed, kind), "Pmax=? [F<=6 s>15 & c]" if seed % 2 else "Rmax=? [C<=6]"
    tabulated = load(tmp_path, text, question).solve()
    monkeypatch.setattr(listing, "LONG", 10**9)
    single = load(tmp_path, text, question).solve()
    assert tabulated.value == pytest.approx(single.value)
    assert tabulated.q() == pytest.approx(single.q())
    assert len(tabulated.values) == len(single.values)
    if seed % 2:  # Storm gives a deadlock no reward
        pytest.importorskip("stormpy")
        assert [tabulated.value] == pytest.approx(storm(tmp_path, question))


def ladder(count, label="[a]", changes=None):
    """Each rung is climbed with probability 1/2, so it takes two steps. The command of rung n is on line n + 2."""
    commands = [f"{label.format(n)} s={n} -> 0.5:(s'={n + 1}) + 0.5:true;" for n in range(count)]
    for rung, command in (changes or {}).items():
        commands[rung] = command
    return "\n".join([f"mdp module m s : [0..{count}];", *commands, "endmodule rewards true : 1; endrewards"])


@pytest.mark.parametrize(("label", "name"), [("[a]", "a"), ("[]", "m:9"), ("[up{}]", "up7")])
def test_the_code_does_not_grow_with_the_commands(tmp_path, label, name):
    model = load(tmp_path, ladder(3000, label), "Rmin=? [F s=3000]")
    assert len(model.program.actions) == 2
    solution = model.solve()
    assert solution.value == pytest.approx(6000)
    assert solution.action(s=7) == name


@pytest.mark.parametrize(
    ("command", "words", "text"),
    [
        ("[a] s=90 -> 0.5:(s'=12345) + 0.5:true;", "would become 12345", "(s'=12345)"),
        ("[other] s=90 -> 0.125:(s'=7) + 0.25:true;", "sum to 0.375", "0.125:(s'=7) + 0.25"),
        ("[a] s=90 -> 0.5:(s'=1.5) + 0.5:true;", "an integer is needed", "1.5"),
        ("[a] s=90 -> 0.5:(s'=99999999999999999999) + 0.5:true;", "does not fit", "9" * 20),
        ("[init] s=90 -> 0.5:(s'=1) + 0.5:true;", "unexpected `init`", "init"),
        ("[a] s=90 -> 0.5:(z'=1) + 0.5:true;", "unknown name", "z"),
    ],
)
@pytest.mark.parametrize("label", ["[a]", "[up{}]"])
def test_errors_keep_their_places(tmp_path, label, command, words, text):
    with pytest.raises(ModelError, match=words) as raised:
        load(tmp_path, ladder(100, label, {90: command}), "Pmax=? [F false]").solve()
    assert (raised.value.span.line, raised.value.span.text) == (92, text)


def test_each_label_may_have_its_own_reward(tmp_path):
    rewards = "".join(f"[up{n}] true : {n};" for n in range(1, 99))
    text = ladder(100, "[up{}]") + f' rewards "own" {rewards} [up99] s>0 : 1; [up5] s=4 : 7; endrewards'
    model = load(tmp_path, text, 'R{"own"}min=? [F s=100]')
    assert len(model.program.actions) == 2
    assert model.solve().value == pytest.approx(2 * (sum(range(99)) + 1))
    # Rung 0 is free. Rungs 1 and 2 cost 3 if both are climbed at once, and 4 if the first takes two tries.
    text = ladder(70, "[up{}]") + ' rewards "own" [up1] true : 1; [up2] true : 2; endrewards'
    assert load(tmp_path, text, 'Pmax=? [F{"own"}<=4 s=3]').solve().value == pytest.approx(1 / 4 + 1 / 8)


def test_a_fault_in_a_guard_counts_in_every_state(tmp_path):
    commands = "".join(f"[] mod(1, s-{n}+5)>=0 & s={n} -> true;" for n in range(100))
    with pytest.raises(ModelError, match=r"mod\(1, 0\)") as raised:
        load(tmp_path, f"mdp module m s : [0..99]; {commands} endmodule", "Pmax=? [F false]").solve()
    assert "action: " not in raised.value.notes


def test_a_long_label(tmp_path):
    terms = " | ".join(f"(s={n} & s>0)" if n % 2 else f"s={n}" for n in range(900, 40, -7))
    text = ladder(1000) + f'\nlabel "some" =\n{terms};'
    assert load(tmp_path, text, 'Rmin=? [F "some"]').solve().value == pytest.approx(2 * 46)
    assert load(tmp_path, text, 'filter(count, "some" & s<60)').solve().value == 2
    with pytest.raises(ModelError, match="unknown name") as raised:
        load(tmp_path, text.replace("| s=60 ", "| z=60 "), None)
    assert (raised.value.span.line, raised.value.span.text) == (1004, "z")
    with pytest.raises(ModelError, match="in terms of itself"):
        load(tmp_path, text.replace("| s=60 ", "| f ") + ' formula f = "some";', None)


def test_comments_hide_commands(tmp_path):
    text = ladder(100, changes={90: "/* [a] s=0 -> 0.5:(s'=1) + 0.5:true;\n[a] s=90 -> 0.5:(s'=91) + 0.5:true; */"})
    assert load(tmp_path, text, 'Rmin=? [F "deadlock"]').solve().value == pytest.approx(180)


def test_a_table_of_rates(tmp_path):
    """Rung n is left at the rate 1 + (n + 1) / 2, by two commands. Each of the second kind earns 1."""
    commands = "".join(f"[] s={n} -> (s'={n + 1}); [b] s={n} -> {n + 1}/2:(s'={n + 1}) + 0:true;" for n in range(500))
    text = f"ctmc module m s : [0..500]; {commands} endmodule rewards [b] true : 1; endrewards"
    assert load(tmp_path, text, "T=? [F s=500]").solve().value == pytest.approx(sum(2 / (n + 3) for n in range(500)))
    earned = sum((n + 1) / (n + 3) for n in range(500))
    assert load(tmp_path, text, "R=? [F s=500]").solve().value == pytest.approx(earned)
    with pytest.raises(ModelError, match="this rate is -4") as raised:
        load(tmp_path, text.replace("s=7 -> 8/2", "s=7 -> -8/2"), "T=? [F s=500]").solve()
    assert raised.value.span.text == "-8/2"


@pytest.mark.parametrize("kind", ["mdp", "ctmc"])
def test_commands_that_differ_in_their_variables(tmp_path, monkeypatch, kind):
    """A token is passed between Booleans, to one of the next two, which takes a mean of two steps."""
    monkeypatch.setattr(tables, "DENSE", 0)
    commands = [
        f"[pass{n}_{to}] (b{n} & !b{to}) // free\n -> 0.5:(b{n}'=false) & (b{to}'=true) + 0.5:true;"
        for n in range(100)
        for to in (n + 1, n + 2)
    ]
    variables = "".join(f"b{n} : bool init {str(n == 0).lower()};" for n in range(102))
    text = f"{kind} module m {variables} {' '.join(commands)} endmodule"
    model = load(tmp_path, text, "Tmin=? [F b100 | b101]" if kind == "mdp" else "P=? [F b101]")
    assert len(model.program.actions) == 2
    assert model.solve().value == pytest.approx(100 if kind == "mdp" else (1 - 0.5**100) / 3)
    assert load(tmp_path, text, 'filter(sum, "deadlock" ? 3 : 0)').solve().value == 2 * 3


def test_one_command_with_many_updates_and_named_probabilities(tmp_path):
    updates = " + ".join(f"(half * {n}/pow(10, 2) / 25.25) : (x'={n}) & (y'=x+1)" for n in range(1, 101))
    text = f"dtmc formula half = 0.5; module m x : [0..100]; y : [0..1]; {f'[] y=0 -> {updates};' * 3} endmodule"
    assert load(tmp_path, text, "P=? [F x>98]").solve().value == pytest.approx(199 / 5050)
    with pytest.raises(ModelError, match="`x` is updated twice"):
        load(
            tmp_path, text.replace("(x'=50) & (y'", "(x'=50) & (x'").replace("(x'=50) & (x'", "(x'=50) & (y'", 1), None
        )


@settings(max_examples=max(settings().max_examples // 3, 1))
@given(case=models(), has_rates=st.booleans())
def test_any_model_means_the_same_as_a_table(tmp_path, case, has_rates):
    text, question = case
    if has_rates:
        text, question = "ctmc" + text.removeprefix("mdp").removeprefix("dtmc"), 'R{"r"}=? [S]'
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listing, "LONG", 10**9)
        single = load(tmp_path, text, question).solve()
        for module, name, value in (listing, "LONG", 0), (tables, "FEW", 1), (menus, "FEW_VARIANTS", 1):
            patch.setattr(module, name, value)
        tabulated = load(tmp_path, text, question).solve()
    assert len(tabulated.values) == len(single.values)
    assert at_starts(tabulated) == pytest.approx(at_starts(single), rel=1e-5, abs=1e-9)
    assert set(map(str, tabulated.model.compile().labels)) == set(map(str, single.model.compile().labels))


def test_the_draws_of_synchronised_modules_are_factored(tmp_path, monkeypatch):
    """In Herman's ring of 13, three tokens that are a, b and c apart take 4abc/13 steps to become one."""
    monkeypatch.setattr(packaging, "NODES_AT_ONCE", 1000)
    text = "dtmc module p0 x0 : [0..1]; [s] x0=x12 -> 0.5:(x0'=0) + 0.5:(x0'=1); [s] x0!=x12 -> (x0'=x12); endmodule"
    text += "".join(f" module p{n} = p0 [x0=x{n}, x12=x{n - 1}] endmodule" for n in range(1, 13))
    tokens = "+".join(f"(x{n}=x{(n + 1) % 13} ? 1 : 0)" for n in range(13))
    text += " init true endinit rewards true : 1; endrewards"
    model = load(tmp_path, text, f'filter(max, R=? [F {tokens}=1], "init")')
    assert model.solve().value == pytest.approx(4 * 4 * 4 * 5 / 13)
    assert model.compile().process.entries < 3**13 / 5  # the matrix has 3^13 + 1
