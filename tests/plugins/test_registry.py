import subprocess
import sys

import pytest

import mdplang
from mdplang import ModelError, UsageError
from mdplang.ir.overrides import Written
from mdplang.plugins.registry import PluginWarning, registry
from mdplang.support.files import bundled

PAYS = '''
def pays(*, amount: float = 1, periods: int | None = None, signs: list[int] = (1,), label: str = "x"):
    """Earns the amount for ever."""
    return mdplang.Model.from_arrays([[[1]]], [amount * sum(signs) * len(label)], discount=0.5, horizon=periods)

@mdplang.hookimpl
def mdplang_problems():
    return [pays]
'''
WALK = "state x: 0..1 = 0\naction go:\n    reward {}\nmaximize reward\ndiscount 0.5\n"


def hook(kind, things, before=""):
    return f"{before}\n@mdplang.hookimpl\ndef mdplang_{kind}():\n    return {things}\n"


def value(name, **parameters):
    return mdplang.load(name, **parameters).solve().values[0]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import no_such_module", "cannot be loaded: ModuleNotFoundError"),
        ("def broken(:", "cannot be loaded: SyntaxError"),
        ("raise SystemExit(1)", "cannot be loaded: SystemExit"),
        (hook("problem", "[]"), "no hook `mdplang_problem`; did you mean `mdplang_problems`"),
        ("def mdplang_problems(): return []", "is not marked"),
        ("@mdplang.hookimpl\ndef mdplang_problems(extra): pass", "extra"),
        (hook("problems", "1 / 0"), "`mdplang_problems` failed: ZeroDivisionError"),
        (hook("problems", "[lambda: 1]"), "named functions"),
        (hook("formats", "['.x']"), "list of `mdplang.Format`"),
        (hook("problems", "[garnet]", "def garnet(): pass"), "`garnet` is already among the problems of `builtin`"),
        (hook("functions", "[linspace]", "def linspace(): pass"), "`linspace`"),
        (hook("functions", "[poisson]", "def poisson(): pass"), "`poisson` belongs to the language"),
        (hook("formats", "[mdplang.Format(['CSV'])]"), "`.csv` is already among the formats"),
        (hook("formats", "[mdplang.Format(['.mdp'])]"), "`.mdp` belongs to the language"),
    ],
    ids=lambda text: text.strip()[-25:],
)
def test_a_faulty_plugin_is_named_and_breaks_nothing_else(install, source, said):
    install("good", PAYS)
    install("wrong", source)
    with pytest.warns(PluginWarning, match="the plugin `wrong`"):
        assert value("pays") == pytest.approx(2)
    assert [(plugin.name, len(plugin.faults)) for plugin in registry.plugins] == [
        ("builtin", 0),
        ("good", 0),
        ("wrong", 1),
    ]
    assert said in registry.plugins[-1].faults[0]
    assert mdplang.load("garnet", states=7).solve().states == 7


def test_a_name_that_two_plugins_offer_is_refused_where_it_is_used(install):
    for name, amount in ("first", 1), ("second", 2):
        install(name, PAYS + hook("functions", "[price]", f"def price(): return {amount}"))
    with pytest.warns(PluginWarning), pytest.raises(ModelError, match="`first` and `second` both offer `pays`"):
        value("pays")
    with pytest.raises(ModelError, match="both offer `price`"):
        mdplang.loads(WALK.format("price()"))
    assert mdplang.loads(WALK.format("1")).solve().value == pytest.approx(2)


def test_what_a_plugin_prints_stays_off_standard_output(install, capsys):
    install("chatty", "print('hello')\n" + PAYS)
    assert value("pays") == pytest.approx(2)
    assert capsys.readouterr() == ("", "hello\n")


def test_parameters_take_their_declared_types(install):
    install("good", PAYS)
    written = {"amount": "3/2", "periods": "2", "signs": "[1, 2]", "label": "a/b"}
    assert value("pays", **{name: Written(text) for name, text in written.items()}) == pytest.approx(1.5 * 1.5 * 3 * 3)
    assert value("pays", amount=2, discount=0.75) == pytest.approx(8)
    for wrong in {"periods": 0.5}, {"amount": "much"}, {"signs": [0.5]}, {"amonut": 1}:
        with pytest.raises(UsageError, match=next(iter(wrong))):
            mdplang.load("pays", **wrong)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("return 3", "`made` gave a value of type int"),
        ("return 1 / 0", "the problem `made` of the plugin `maker` failed: ZeroDivisionError"),
        ("raise ValueError('too small')", "`made` refuses its parameters: too small"),
        (f"return {WALK.format('y')!r}", "made:3:12"),
        ("return mdplang.Model.from_arrays([[[0.5]]], [1], discount=0.5)", "sum to 0.5"),
        (
            "import copy; c = copy.deepcopy(mdplang.load('garnet').compile()); c.process.graph[2][3] = 10**9; return c",
            "not one of the model's",
        ),
    ],
)
def test_what_a_plugin_makes_is_checked(install, body, said):
    install("maker", hook("problems", "[made]", f"def made():\n    {body}"))
    with pytest.raises(ModelError, match=said):
        value("made")


def test_functions_are_called_on_constants(install):
    install("maths", hook("functions", "[pair, wrong]", "def pair(a): return [a, 2 * a]\ndef wrong(): return object()"))
    assert mdplang.loads(WALK.format("pair(3)[1]")).solve().value == pytest.approx(12)
    for call in "pair(x)[0]", "pair()", "wrong()":
        with pytest.raises(ModelError, match=":3:"):
            mdplang.loads(WALK.format(call))


def test_a_format_that_fails_is_blamed_and_leaves_the_old_file(install, tmp_path):
    source = f"def read(path, overrides): return {WALK!r}.format(int(path.read_text()))\n"
    source += "def write(model, path): path.write_text('half'); raise OSError('full')"
    install("pay", hook("formats", "[mdplang.Format(['.pay'], read, write)]", source))
    (tmp_path / "a.PAY").write_text("4")
    with pytest.raises(ModelError, match="the writer of the plugin `pay` failed") as failure:
        mdplang.load("garnet").export("a.PAY")
    assert failure.value.notes[0].endswith(", in write")
    assert value("a.PAY") == pytest.approx(8)
    (tmp_path / "a.PAY").write_text("four")
    with pytest.raises(ModelError, match="the reader of the plugin `pay` failed"):
        mdplang.load("a.PAY")


def test_a_file_wins_over_a_name(install, tmp_path):
    assert value("forest") == pytest.approx(26.244)
    (tmp_path / "forest").write_text(WALK.format(1))
    assert value("forest") == pytest.approx(2)


@pytest.mark.parametrize("model", ["blackjack", str(bundled("problems") / "blackjack.mdp")])
def test_a_built_in_model_never_looks_for_plugins(model):
    script = (
        "import sys, mdplang; from mdplang.plugins.registry import registry; mdplang.load(sys.argv[1]).solve();"
        "print('plugins' in vars(registry), [m for m in ('importlib.metadata', 'pyarrow') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, model], text=True).strip() == "False []"
