import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit, TransformObservation
from stable_baselines3 import SAC
from stable_baselines3.common.vec_env import DummyVecEnv

from finegrade.integrations.sb3 import RelabellingBuffer, RelabellingDictBuffer
from tests.support.corridor import Corridor, shaped


@pytest.mark.parametrize(("dicts", "rows"), [(False, 100), (False, 10), (False, 3), (True, 10)])
def test_sac_trains_on_relabelled_episodes_of_unequal_length(dicts, rows):
    def make(limit):
        env = shaped(TimeLimit(Corridor(start=2), limit), every="episode", form="additive")
        space = gymnasium.spaces.Dict(cell=env.observation_space)
        return TransformObservation(env, lambda cell: {"cell": cell}, space) if dicts else env

    agent = SAC(
        "MultiInputPolicy" if dicts else "MlpPolicy",
        DummyVecEnv([lambda: make(4), lambda: make(6)]),
        replay_buffer_class=RelabellingDictBuffer if dicts else RelabellingBuffer,
        buffer_size=2 * rows,
        learning_starts=20,
        batch_size=4,
        policy_kwargs={"net_arch": [8]},
        seed=0,
        device="cpu",
    )
    buffer = agent.learn(24).replay_buffer
    reached = buffer.next_observations["cell"] if dicts else buffer.next_observations
    cells = reached[: buffer.size(), :, 0]
    assert len(np.unique(cells)) > 1
    assert buffer.rewards[: buffer.size()] == pytest.approx(cells / 10, abs=1e-6)
