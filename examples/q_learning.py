"""Trains tabular Q-learning on any model, and scores its policy against the exact optimum.

usage: python q_learning.py [MODEL] [--steps N] [--seed N]
"""

import argparse
import random

import gymnasium
import numpy as np

import mdplang

EXPLORATION = 0.3
LONGEST_EPISODE = 200  # some models never end a run


def learn(env: gymnasium.Env, steps: int, seed: int, reports: int = 5):
    """Yields the steps so far and the greedy policy, `reports` times. It sees no probabilities."""
    masks = np.array([env.unwrapped.action_masks(observation) for observation in range(env.observation_space.n)])
    q = np.where(masks, 0.0, -np.inf)
    visits, chance = np.zeros_like(q), random.Random(seed)
    discount = env.unwrapped.discount
    state, info = env.reset(seed=seed)
    for step in range(1, steps + 1):
        available = np.flatnonzero(info["action_mask"])
        action = chance.choice(available) if chance.random() < EXPLORATION else q[state].argmax()
        following, reward, ended, cut_short, info = env.step(action)
        later = 0 if ended else q[following].max()
        visits[state, action] += 1
        q[state, action] += (reward + discount * later - q[state, action]) / visits[state, action] ** 0.7
        state, info = env.reset() if ended or cut_short else (following, info)
        if step % max(steps // reports, 1) == 0:
            yield step, q.argmax(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", nargs="?", default="gridworld", help="a file or a problem's name")
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--miss-cost", type=float, help="of a run that ends short of an `until` goal")
    options = parser.parse_args()

    model = mdplang.load(options.model)
    env = model.to_gymnasium(miss_cost=options.miss_cost)
    solution, starts = model.solve(), model.compile().process.start.states
    optimum = solution.values[starts].mean() if solution.value is None else solution.value  # `reset` draws a start
    print(f"optimum {optimum:.6f}\n{'steps':>10} {'exact value':>14} {'gap':>12}")
    for steps, policy in learn(gymnasium.wrappers.TimeLimit(env, LONGEST_EPISODE), options.steps, options.seed):
        value = env.evaluate(policy)
        print(f"{steps:>10} {value:>14.6f} {abs(optimum - value):>12.6f}")


if __name__ == "__main__":
    main()
