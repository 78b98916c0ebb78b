import pytest

import mdplang
from tests.cli.conftest import run  # noqa: F401

# A machine breaks with probability 1/4 a step, and a repair works with probability 1/2. So it is broken at time t with
# probability (1 - 4**-t) / 3. Three draws make chance nodes in more than one layer.
MACHINE = """
state broken: bool = false
state noise: 0..2 = 0
action work when not broken:
    broken' ~ bernoulli(1/4)
    reward 2
action repair(effort in 1..2) when broken:
    broken' ~ bernoulli(1/2)
    cost effort
transition:
    a ~ uniform(0..1)
    b ~ uniform(0..1)
    noise' = a + b
track down = 1 if broken else 0
policy coin = {repair(1): 0.25, repair(2): 0.75} if broken else work
"""

# It reads the time, so each time has states of its own.
LIFE = """
param years = 4
state wealth: 0..6 = 1
state sky: ["dry", "wet"] = "dry"
require wealth <= 3 + time
action save(kept in 0..min(wealth, 2)):
    pay ~ uniform(0..1)
    wealth' = kept + pay
    sky' ~ {"dry": 0.5, "wet": 0.5}
    reward sqrt(wealth - kept) * (1 + time)
    track eaten = wealth - kept
track held = wealth
final:
    reward 3 * wealth
    track bequest = wealth
maximize reward
horizon years
policy half = save(min(wealth // 2, 2))
"""


@pytest.fixture
def machine():
    return lambda objective="maximize reward\ndiscount 0.9", **options: mdplang.loads(MACHINE + objective, **options)


@pytest.fixture
def life():
    return mdplang.loads(LIFE)
