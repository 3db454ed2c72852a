"""SAC on a sparse-reward task, with and without a verifier's progress reward.

python -m examples.sac
"""

import argparse
import statistics
from pathlib import Path

import gymnasium
import numpy as np
import torch
from matplotlib.figure import Figure
from stable_baselines3 import SAC

import finegrade
from finegrade.integrations.gymnasium import ProgressReward

TASK = "Take the key, unlock the chest, take the gem, and leave the room."
DEEDS = ("taken the key", "unlocked the chest", "taken the gem", "left the room")
PLACES = np.array([(0.6, 0.6), (-0.6, 0.6), (-0.6, -0.6), (0.6, -0.6)])
REACH, SPEED, EPISODE_STEPS = 0.55, 0.5, 50
PRIZE, GAMMA = 10.0, 0.95
TEST_EVERY, TEST_EPISODES, PASS_MARK = 100, 10, 9


class Vault(gymnasium.Env):
    """A robot in a square room must visit four places in order. Only the last visit is paid."""

    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(-1, 1, (2 + len(DEEDS),))
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.done, self.steps = self.np_random.uniform(-0.2, 0.2, 2), 0, 0
        return self._observe(), {}

    def step(self, action):
        self.position = np.clip(self.position + SPEED * action, -1, 1)
        self.done += int(np.linalg.norm(self.position - PLACES[self.done]) < REACH)
        self.steps += 1
        won = self.done == len(DEEDS)
        return self._observe(), PRIZE * won, won, not won and self.steps == EPISODE_STEPS, {}

    def _observe(self):
        return np.array([*self.position, *(np.arange(len(DEEDS)) < self.done)], np.float32)


def describe(observation) -> str:
    facts = zip(DEEDS, observation[2:], strict=True)
    return " ".join(f"The robot has {'' if done else 'not '}{deed}." for deed, done in facts)


def successes(agent: SAC) -> int:
    """Of the test episodes, which have fixed starts and no progress reward."""
    won, env = 0, Vault()
    for seed in range(TEST_EPISODES):
        (observation, _), terminated, truncated = env.reset(seed=10_000 + seed), False, False
        while not (terminated or truncated):
            action, _ = agent.predict(observation, deterministic=True)
            observation, _, terminated, truncated, _ = env.step(action)
        won += terminated
        if seed + 1 - won > TEST_EPISODES - PASS_MARK:
            break
    return won


def steps_to_success(env: gymnasium.Env, seed: int, limit: int) -> int | None:
    agent = SAC(
        "MlpPolicy",
        env,
        gamma=GAMMA,
        learning_rate=3e-3,
        ent_coef=0.05,
        tau=0.02,
        batch_size=64,
        buffer_size=limit,
        policy_kwargs={"net_arch": [64, 64]},
        seed=seed,
        device="cpu",
    )
    while agent.num_timesteps < limit:
        if successes(agent.learn(TEST_EVERY, reset_num_timesteps=False)) >= PASS_MARK:
            return agent.num_timesteps
    return None


def experiment(seeds: range, limit: int, **options) -> dict[str, list[int | None]]:
    shaped = ProgressReward(Vault(), TASK, describe=describe, weight=PRIZE, gamma=GAMMA, **options)
    results: dict[str, list[int | None]] = {}
    for name, env in {"With the progress reward": shaped, "Sparse reward only": Vault()}.items():
        for seed in seeds:
            steps = steps_to_success(env, seed, limit)
            results.setdefault(name, []).append(steps)
            print(f"{name}, seed {seed}: {steps or f'over {limit}'} steps", flush=True)
    return results


def plot(results: dict[str, list[int | None]], limit: int, path: Path) -> None:
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, runs in results.items():
        solved = sorted(filter(None, runs))
        counts = [*range(len(solved) + 1), len(solved)]
        axes.step([0, *solved, limit], counts, where="post", label=name)
    axes.set(xlabel="Environment steps", ylabel="Seeds that have learned the task")
    axes.yaxis.get_major_locator().set_params(integer=True)
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="the verifier")
    parser.add_argument("--cache", default=True, help="a file for the verifier's readings")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=5000, help="the most that one run may take")
    parser.add_argument("--plot", type=Path, default=Path("sac.svg"))
    args = parser.parse_args()
    torch.set_num_threads(1)

    results = experiment(range(args.seeds), args.steps, model=args.model, cache=args.cache)
    plot(results, args.steps, args.plot)
    for name, runs in results.items():
        mean = statistics.fmean(steps or args.steps for steps in runs)
        bound = "at least " if None in runs else ""
        print(f"{name}: {sum(map(bool, runs))} of {len(runs)} seeds, mean {bound}{mean:.0f} steps")
    usage = finegrade.USAGE.total
    print(f"Verifier: {usage.calls} calls, {usage.cache_hits} readings from the cache")


if __name__ == "__main__":
    main()
