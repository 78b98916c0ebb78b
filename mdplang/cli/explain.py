"""work the Bellman equation at one state or belief"""

from __future__ import annotations

import argparse

from mdplang.cli.console import Reply
from mdplang.cli.hidden import explain_hidden
from mdplang.cli.options import add_json, add_model, add_seconds, add_solver, count, model_from, solver_options
from mdplang.support.diagnostics import UsageError


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_solver(parser)
    add_json(parser)
    parser.add_argument("--policy", help="use the values of this policy, as `evaluate` takes it")
    parser.add_argument(
        "--belief", action="append", default=[], metavar="STATE:CHANCE", help="with hidden state, as in tiger=left:0.85"
    )
    add_seconds(parser)
    parser.add_argument("--actions", type=count, metavar="N", help="work out the best N actions")
    parser.add_argument("--outcomes", type=count, metavar="N", help="list the likeliest N outcomes of each")


def run(options: argparse.Namespace) -> Reply:
    from mdplang.analysis.solving import check_count
    from mdplang.output.text.text import as_text

    check_count("--actions", options.actions)
    check_count("--outcomes", options.outcomes)
    model, settings = model_from(options), solver_options(options)
    if model.has_hidden_state:
        return explain_hidden(options, model)
    if options.belief or options.seconds is not None:
        raise UsageError(f"`explain --{'belief' if options.belief else 'seconds'}` is for a model with hidden state")
    compiled = model.compile(max_states=options.max_states, threads=options.threads, engine=options.engine)
    if len(starts := compiled.start.states) > 1:
        example = compiled.states.describe(int(starts[0])).replace(", ", ",")
        raise UsageError(f"there are {len(starts):,} start states to explain", hint=f"name one, as in `--at {example}`")
    solution = model.solve(**settings) if options.policy is None else model.evaluate(options.policy, **settings)
    explanation = solution.explain()
    return Reply(
        lambda: as_text(explanation.blocks(actions=options.actions, outcomes=options.outcomes)),
        lambda: explanation.to_dict(outcomes=options.outcomes),
    )
