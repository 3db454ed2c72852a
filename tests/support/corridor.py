"""An environment whose progress is plain: ten steps to the right end it, with a reward of 1."""

from typing import ClassVar

import gymnasium
import numpy as np

from finegrade.integrations.gymnasium import ProgressReward
from finegrade.testing import ScriptedVerifier

LEFT, STAY, RIGHT = (np.array([move], np.float32) for move in (-1, 0, 1))


class Corridor(gymnasium.Env):
    metadata: ClassVar = {"render_modes": ["rgb_array", "ansi"], "render_fps": 1}

    def __init__(self, start=0, render_mode=None):
        self.observation_space = gymnasium.spaces.Box(0, 10, (1,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (1,))
        self.start, self.render_mode = start, render_mode
        self.canvas = np.zeros((8, 11, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = self.start
        return np.array([self.cell], np.float32), {}

    def step(self, action):
        self.cell = max(0, self.cell + round(float(action[0])))
        return np.array([self.cell], np.float32), float(self.cell == 10), self.cell == 10, False, {}

    def render(self):
        self.canvas[:] = 0
        self.canvas[:, self.cell] = 255
        return str(self.cell) if self.render_mode == "ansi" else self.canvas


def progress_of(text):
    return int(text.removeprefix("cell ")) / 10


def shaped(env=None, model=None, **options):
    options = {"describe": lambda observation: f"cell {observation[0]:.0f}", **options}
    model = model or ScriptedVerifier(progress_of)
    return ProgressReward(env or Corridor(), "Reach cell 10.", model=model, **options)


def paid(env, actions):
    """Each step's reward in one episode, with any late bonuses added."""
    env.reset()
    rewards = []
    for action in actions:
        _, reward, terminated, truncated, info = env.step(action)
        rewards.append(reward)
        if terminated or truncated:
            break
    return np.add(rewards, info.get("progress_bonuses", 0)).tolist()
