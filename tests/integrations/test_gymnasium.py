import io
import re

import gymnasium
import numpy as np
import PIL.Image
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

from finegrade import InputError
from finegrade.content import Image
from finegrade.integrations.gymnasium import ProgressReward
from finegrade.integrations.gymnasium.shaping import Checkpoints
from finegrade.testing import ScriptedVerifier
from tests.support.corridor import LEFT, RIGHT, STAY, Corridor, paid, progress_of, shaped

gymnasium.register("Corridor-v0", Corridor, max_episode_steps=20)


def near(values):
    return pytest.approx(values, abs=1e-6)


def test_the_default_pays_for_progress_and_never_for_lingering():
    env = shaped(gamma=0.9)
    assert paid(env, [RIGHT, RIGHT, STAY, STAY]) == near([0.09, 0.08, -0.02, -0.02])


def test_the_additive_form_pays_for_where_the_agent_is():
    env = shaped(form="additive", weight=2)
    assert paid(env, [RIGHT, STAY, *[RIGHT] * 9])[:2] == near([0.2, 0.2])
    assert paid(env, [RIGHT] * 10)[-1] == near(1 + 2)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    moves=st.lists(st.sampled_from([LEFT, STAY, RIGHT]), max_size=12),
    every=st.sampled_from([1, 3, "episode"]),
    unreadable=st.sets(st.integers(3, 10)),
)
def test_every_way_to_the_end_earns_the_same_discounted_bonus(moves, every, unreadable):
    scores = {f"cell {cell}": cell / 10 for cell in range(11) if cell not in unreadable}
    env = shaped(Corridor(start=2), ScriptedVerifier(scores), gamma=0.9, every=every)
    rewards = paid(env, [*moves, *[RIGHT] * 10])
    rewards[-1] -= 1
    assert sum(0.9**step * reward for step, reward in enumerate(rewards)) == near(-0.2)


def test_a_truncated_episode_keeps_the_potential_of_its_last_state():
    env = shaped(gymnasium.wrappers.TimeLimit(Corridor(), 3), gamma=1, every=2)
    assert paid(env, [RIGHT] * 3) == near([0, 0.2, 0.1])


def test_a_failed_reading_pays_nothing_of_its_own(caplog):
    model = ScriptedVerifier({"cell 1": 0.5, "cell 3": 0.6})
    assert paid(shaped(model=model, gamma=1), [RIGHT] * 4) == near([0, 0, 0.1, 0])
    assert "progress is unknown" in caplog.text


def test_a_repeated_description_costs_nothing():
    model = ScriptedVerifier(progress_of)
    env = shaped(model=model)
    for _ in range(3):
        paid(env, [RIGHT, STAY, LEFT, RIGHT])
    assert len(model.requests) == 2


def test_one_budget_covers_all_episodes():
    model = ScriptedVerifier(progress_of)
    env = shaped(model=model, budget=3, gamma=1)
    assert paid(env, [RIGHT] * 5) == paid(env, [RIGHT] * 5) == near([0.1, 0.1, 0, 0, 0])
    assert len(model.requests) == 3


@pytest.mark.parametrize(
    ("options", "cells"),
    [({"every": 4}, {0, 4, 8}), ({"every": "episode", "checkpoints": 3}, {0, 5, 10})],
)
def test_only_some_states_are_scored(options, cells):
    model = ScriptedVerifier(progress_of)
    paid(shaped(model=model, **options), [RIGHT] * 10)
    shown = [re.search(r">\ncell (\d+)", "".join(r.shared))[1] for r in model.requests]
    assert sorted(map(int, shown)) == sorted(cells)


def test_late_bonuses_are_interpolated():
    env = shaped(every="episode", checkpoints=3, form="additive")
    assert paid(env, [RIGHT] * 10) == near([step / 10 for step in range(1, 10)] + [2])


@pytest.mark.parametrize("steps", [1, 9, 80, 81, 1000, 12_345])
def test_checkpoints_span_any_episode_in_bounded_memory(steps):
    checkpoints = Checkpoints(10)
    for step in range(steps + 1):
        if step == steps or checkpoints.wants(step):
            checkpoints.add(step, step)
    chosen = list(checkpoints.chosen())
    assert chosen == pytest.approx(np.linspace(0, steps, min(10, steps + 1)), abs=steps / 20)
    assert (chosen[0], chosen[-1]) == (0, steps)
    assert len(checkpoints._kept) <= 81


@pytest.mark.parametrize("every", [1, "episode"])
def test_the_verifier_sees_the_latest_frames_in_order(every):
    model = ScriptedVerifier(lambda text: 0.5)
    corridor = gymnasium.make("Corridor-v0", render_mode="rgb_array", max_episode_steps=2)
    paid(ProgressReward(corridor, "Go right.", frames=2, every=every, model=model), [RIGHT] * 2)

    def cells(request):
        frames = [part for part in request.shared if isinstance(part, Image)]
        return [np.array(PIL.Image.open(io.BytesIO(f.data)))[0, :, 0].argmax() for f in frames]

    assert sorted(map(cells, model.requests)) == [[0], [0, 1], [1, 2]]


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("options", [{}, {"every": "episode"}, {"describe": None}])
def test_it_passes_gymnasiums_checker(options):
    corridor = gymnasium.make("Corridor-v0", render_mode="rgb_array")
    check_env(shaped(corridor, ScriptedVerifier(lambda text: 0.3), **options))


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_each_environment_of_a_vector_has_its_own_progress(mode):
    envs = gymnasium.make_vec("Corridor-v0", 2, mode, wrappers=[lambda env: shaped(env, gamma=1)])
    envs.reset()
    rewards = np.array([envs.step(np.array([RIGHT, STAY]))[1] for _ in range(12)])
    envs.close()
    assert rewards[:, 0] == near([0.1] * 9 + [1 - 0.9, 0, 0.1])  # the 11th step is the reset
    assert not rewards[:, 1].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"form": "dense"}, "form"),
        ({"every": 0}, "every"),
        ({"every": "step"}, "episode"),
        ({"gamma": 1.5}, "gamma"),
        ({"weight": float("nan")}, "weight"),
        ({"frames": 3}, "does not go with"),
        ({"modle": "x"}, "Did you mean"),
        ({"describe": None}, "rgb_array"),
        ({"describe": lambda observation: None}, "must return text"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        paid(shaped(**options), [RIGHT])
