"""Transition tables with other columns, other headings and the wide shape."""

import shlex

import pytest

import mdplang
from mdplang import ModelError, UsageError

DELIVERY = "state,action,next_state,probability,reward,done\nshelf,pack,van,1,-1,False\nvan,deliver,shelf,1,10,True\n"
MACHINE = "state,action,good,worn,reward\ngood,run,0.5,0.5,6\nworn,run,0,1,1\nworn,fix,1,0,0\n"
CHAIN = "state,good,worn,reward\ngood,0.5,0.5,6\nworn,0,1,1\n"
DRUG = "state,action,next_state,probability,cost,qaly\nill,drug,ill,1,100,0.8\nill,none,ill,1,0,0.5\n"
ROWS = "\n0,0,0,1,1\n0,1,1,1,0\n1,0,1,1,4\n"


@pytest.fixture
def load(tmp_path):
    def read(content, **options):
        (tmp_path / "t.csv").write_text(content)
        return mdplang.load(tmp_path / "t.csv", **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        DELIVERY,
        DELIVERY.replace("done", "Terminated"),
        DELIVERY.replace("done", "terminal").replace("False", "").replace("True", "yes"),
        DELIVERY.replace("False", "0.0").replace("True", "1.0"),
        DELIVERY.replace("deliver,shelf", "deliver,door"),
        DELIVERY.replace("deliver,shelf", "deliver,"),
        DELIVERY.replace("deliver,shelf,1,10", "deliver,door,1,1") + "door,,,,10,\n",
        DELIVERY.replace("done", "done,terminal").replace("False", "0,0").replace("True", "0,1"),
        "state,action,shelf,van,reward,done\nshelf,pack,0,1,-1,0\nvan,deliver,1,0,10,1\n",
    ],
)
def test_a_row_that_is_done_ends_the_run(load, content):
    assert load(content, discount=0.9, at={"state": "shelf"}).solve().value == pytest.approx(-1 + 0.9 * 10)


def test_a_row_that_is_done_still_reaches_the_goal(load):
    content = "s,a,next,p,done\n0,go,1,0.25,1\n0,go,2,0.75,1\n1,stay,1,1,1\n2,go,1,1,0\n"
    assert load(content, objective="maximize probability of 1", at={"state": 0}).solve().value == pytest.approx(0.25)


def test_a_done_column_that_is_added_up_still_ends_the_run(load):
    content = DELIVERY.replace("False", "0").replace("True", "1")
    assert load(content, objective="maximize done").solve().values == pytest.approx([1, 1])


def test_every_unused_column_is_named(load):
    assert not load(DELIVERY, discount=0.9).compile().notes
    content = DELIVERY.replace("done", "finished,remark").replace("e\n", "e,x\n")
    assert "not used: `finished`, `remark`" in str(load(content, discount=0.9).solve())


def test_rounded_rows_are_rescaled(load):
    die = "state,action,next_state,probability,reward\n" + "".join(f"s,go,s,0.166667,{n}\n" for n in range(1, 7))
    solution = load(die, discount=0.5).solve()
    assert solution.values == pytest.approx([7], rel=1e-12)
    assert "rescaled" in str(solution)
    thirds = "state,a,b,c,reward\n" + "".join(f"{s},33.3333%,33.3333%,33.3333%,1\n" for s in "abc")
    assert load(thirds, discount=0.5).solve().values == pytest.approx([2, 2, 2], rel=1e-12)


@pytest.mark.parametrize(
    "header",
    [
        "idstatefrom,idaction,idstateto,probability,reward",
        "origin,decision,destination,chance,reward",
        "State ID,action,New state,p,reward",
        "state,action,state2,probabilty,reward",
    ],
)
def test_the_hint_maps_the_headings(load, header):
    with pytest.raises(ModelError, match="--columns") as caught:
        load(header + ROWS, discount=0.5)
    (mapping,) = shlex.split(caught.value.hint.partition("--columns")[2])
    model = load(header + ROWS, discount=0.5, columns=dict(pair.split("=") for pair in mapping.split(",")))
    assert model.solve().values == pytest.approx([4, 8])
    assert model.at(state=1).solve().value == pytest.approx(8)


def test_a_mapping_wins_over_the_usual_headings(load):
    columns = {"state": "next_state", "next_state": "state", "cost": "fee"}
    solution = load("next_state,action,state,p,fee" + ROWS, discount=0.5, columns=columns).solve()
    assert solution.values == pytest.approx([2, 8])


@pytest.mark.parametrize(
    ("header", "offered"),
    [
        ("x,action,next_state,p,r", "next_state`"),
        ("x,action,stateto,p,r", " state=stateto"),
        ("state,a,x,p,r", "`state`"),
    ],
)
def test_a_hint_never_confuses_the_source_and_the_target(load, header, offered):
    with pytest.raises(ModelError, match="there is no column") as caught:
        load(header + ROWS, discount=0.5)
    assert offered not in caught.value.hint


@pytest.mark.parametrize(
    ("content", "values"),
    [
        (MACHINE, [9.6, 4.8]),
        (MACHINE.replace(",0,1,", ",,1,").replace("good,worn,r", "Good,WORN,r"), [9.6, 4.8]),
        (MACHINE.replace("good", "a").replace("worn", "p"), [9.6, 4.8]),
        (MACHINE.replace("good", "done").replace("worn", "goal"), [9.6, 4.8]),
        (MACHINE.replace("good", "0").replace("worn", "1"), [9.6, 4.8]),
        ("state,action,worn,good,reward\ngood,run,0.5,0.5,6\nworn,run,1,0,1\nworn,fix,0,1,0\n", [9.6, 4.8]),
        (CHAIN, [26 / 3, 2]),
        (CHAIN.replace("state", ""), [26 / 3, 2]),
        (CHAIN.replace("state", "from/to").replace("good", "s").replace("worn", "t"), [26 / 3, 2]),
        (CHAIN.replace("0,1,1", ",,3"), [9, 3]),
        ("state,next_state,p,reward\ngood,good,0.5,6\ngood,worn,0.5,6\nworn,worn,1,1\n", [26 / 3, 2]),
    ],
)
def test_wide_tables_and_chains(load, content, values):
    assert load(content, discount=0.5).solve().values == pytest.approx(values)


def test_a_goal_needs_no_row_in_a_wide_table(load):
    content = "state,well,dead,cost\nwell,0.75,0.25,1\n"
    assert load(content, objective="minimize cost until dead", at={"state": "well"}).solve().value == pytest.approx(4)
    fuller = "state,well,dead,cost,qaly,remark\nwell,0.75,0.25,1,0.9,fine\n"
    dying = load(fuller, objective="maximize probability of dead", horizon=2, at={"state": "well"})
    assert dying.solve().value == pytest.approx(1 - 0.75**2)
    with pytest.raises(ModelError, match="no action in state=dead"):
        load(content, discount=1)


def test_a_state_with_no_column_is_pointed_out(load):
    assert "`wron` has no column" in str(load(MACHINE.replace("worn,fix", "wron,fix"), discount=0.5).solve())


def test_a_wide_table_may_give_its_start(load):
    assert load(MACHINE + ",,0.5,0.5,\n", discount=0.5).solve().value == pytest.approx(7.2)


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({}, 0),
        ({"objective": "maximize qaly"}, 1.6),
        ({"objective": "minimize QALY"}, 1),
        ({"objective": "maximize cost"}, 200),
        ({"objective": "maximize reward", "columns": {"reward": "qaly"}}, 1.6),
    ],
)
def test_any_column_of_numbers_can_be_the_objectives(load, options, value):
    assert load(DRUG, discount=0.5, **options).solve().values == pytest.approx([value])


@pytest.mark.parametrize(
    ("content", "options", "said"),
    [
        (DRUG, {"objective": "maximize qalys"}, "did you mean `qaly`"),
        (DRUG.replace("qaly", "reward"), {}, "both a reward and a cost"),
        (DRUG.replace("cost", "fee"), {}, "no column `reward` to add up"),
        (DRUG, {"columns": {"stat": "state"}}, "did you mean `state`"),
        (DRUG, {"columns": {"reward": "nothing"}}, "no column `nothing`"),
        (DRUG, {"columns": {"reward": "qaly", "cost": "qaly"}}, "two roles"),
        (DRUG, {"columns": "state=x"}, "must map"),
        (DELIVERY.replace("True", "maybe"), {}, "t.csv:3:24: error: `maybe` is not `true`"),
        (DELIVERY.replace("pack,van", "pack,vna"), {}, "no action in state=vna"),
        (DELIVERY.replace("done", "goal"), {}, "marks a goal, but the objective has none"),
        (MACHINE.replace("fix,1,0", "fix,0.5,0"), {}, "t.csv:4:1: error: the probabilities sum to 0.5"),
        (MACHINE.replace("fix,1,0", "fix,0,0"), {}, "t.csv:4:1: error: the probabilities sum to 0,"),
        (MACHINE.replace("fix,1,0", "fix,,"), {}, "t.csv:4:1: error: the probability is missing"),
        (MACHINE.replace("good,worn", "good,wron"), {}, "wron"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_faults(load, content, options, said):
    with pytest.raises(ModelError) as caught:
        load(content, discount=0.5, **options)
    assert said in str(caught.value)


@pytest.mark.parametrize("name", ["blackjack", "garnet"])
def test_only_a_table_has_columns(name):
    with pytest.raises(UsageError, match="for a table"):
        mdplang.load(name, columns={"state": "x"})
