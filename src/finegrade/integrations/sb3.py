"""Replay buffers for Stable-Baselines3 that take an episode's progress bonuses when it ends."""

from typing import Any

from finegrade.errors import needs_extra

with needs_extra("sb3", "Relabelling a replay buffer"):
    import numpy as np
    from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer

    from finegrade.integrations.gymnasium.wrapper import LATE_BONUSES


class RelabellingBuffer(ReplayBuffer):
    """Pass it as `replay_buffer_class` with `ProgressReward(..., every="episode")`."""

    def add(
        self,
        obs: Any,
        next_obs: Any,
        action: Any,
        reward: Any,
        done: Any,
        infos: list[dict[str, Any]],
    ) -> None:
        super().add(obs, next_obs, action, reward, done, infos)
        for env, info in enumerate(infos):
            # The start of a long episode may have been overwritten already.
            bonuses = info.get(LATE_BONUSES, [])[-self.size() :]
            rows = np.arange(self.pos - len(bonuses), self.pos) % self.buffer_size
            self.rewards[rows, env] += bonuses


class RelabellingDictBuffer(RelabellingBuffer, DictReplayBuffer):
    """The same, for observations that are dicts."""
