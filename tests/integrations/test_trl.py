import json
import os
import pickle
import random
import subprocess
import sys
from pathlib import Path
from statistics import fmean, pstdev

import PIL.Image
import pytest
from scipy.stats import spearmanr

from finegrade import InputError
from finegrade.content import Image, text_of
from finegrade.integrations.trl import group_reward
from finegrade.testing import ScriptedVerifier


def order(values):
    return sorted(range(len(values)), key=values.__getitem__)


def said(role, content):
    return [{"role": role, "content": content}]


def test_each_group_is_ranked_whole_and_only_against_itself():
    model = ScriptedVerifier(float)
    completions = ["0.3", "0.1", "0.9", "0.5", "0.85", "0.65", "0.75", "0.55"]
    rewards = group_reward(model=model)(prompts=[*"PPPPQQQQ"], completions=completions, step=1)
    assert (order(rewards[:4]), order(rewards[4:])) == ([1, 0, 3, 2], [3, 1, 2, 0])
    for shown in (text_of(request.shared) for request in model.requests):
        own = completions[:4] if "<task>\nP" in shown else completions[4:]
        assert sum(text in shown.split() for text in own) == 2


def test_messages_get_the_rewards_of_their_text():
    reward, texts = group_reward(model=ScriptedVerifier(float)), ["0.2", "0.7", "", "0.4"]
    chats = reward([said("user", "P")] * 4, [said("assistant", text) for text in texts])
    assert chats == reward(["P"] * 4, texts)
    assert order(chats) == [2, 0, 3, 1]


def test_earlier_turns_tools_and_images_reach_the_verifier():
    def prompt(colour):
        picture = {"type": "image", "image": PIL.Image.new("RGB", (8, 8), colour)}
        opening = said("user", [picture, {"type": "text", "text": "Look."}])
        return opening + said("assistant", "I see it.") + said("user", "Name it.")

    call = {"role": "assistant", "tool_calls": [{"function": {"name": "zoom", "arguments": {}}}]}
    completions = [[call, *said("tool", "a blur")], said("assistant", "A square.")]
    model = ScriptedVerifier(lambda text: 0.9 if "zoom" in text and "a blur" in text else 0.1)
    rewards = group_reward(model=model)([prompt("red")] * 2 + [prompt("blue")] * 2, completions * 2)
    assert rewards[0] > rewards[1]
    tasks = [text_of(request.shared).partition("</task>")[0] for request in model.requests]
    assert all("I see it." in task and "Name it." in task for task in tasks)
    assert len({p for r in model.requests for p in r.shared if isinstance(p, Image)}) == 2


def test_num_generations_parts_the_groups_of_one_prompt():
    prompts, completions = ["P"] * 4, ["0.1", "0.2", "0.8", "0.9"]
    options = {"model": ScriptedVerifier(float), "correctness": lambda **batch: [0] * 4}
    parted = group_reward(num_generations=2, **options)(prompts, completions)
    assert parted == pytest.approx([-0.1, 0.1, -0.1, 0.1])
    assert order(group_reward(**options)(prompts, completions)) == [0, 1, 2, 3]


def test_what_cannot_be_judged_gets_none(caplog):
    model = ScriptedVerifier({"good": 0.9, "fair": 0.5, "bad": 0.1})
    completions = ["good", "?", "bad", "fair", "??", "???", "good"]
    rewards = group_reward(model=model)([*"PPPPQQR"], completions)
    assert rewards[0] > rewards[3] > rewards[2]
    assert [rewards[1], *rewards[4:]] == [None] * 4
    assert "not ranked" in caplog.text


def test_the_blend_orders_wrong_answers_and_keeps_right_ones_ahead():
    def correct(completions, answer, **_):
        return [float(text == right) for text, right in zip(completions, answer, strict=True)]

    reward = group_reward(model=ScriptedVerifier(float), correctness=correct)
    texts = ["0.1", "0.9", "0.4", "0.6"]
    wrong = reward(["P"] * 4, texts, answer=["none"] * 4)
    assert order(wrong) == [0, 2, 3, 1]
    assert (fmean(wrong), pstdev(wrong)) == pytest.approx((0, 0.1))
    assert order(reward(["P"] * 4, texts, answer=["0.1"] * 4))[-1] == 0
    assert reward(["P"] * 2, ["0.3"] * 2, answer=["0.3"] * 2) == [1, 1]


@pytest.mark.parametrize(
    ("texts", "marks", "expected"),
    [
        (["?", "??"], [1, 0], [1, 0]),
        (["good", "bad"], [None, 0], [None, -0.1]),
        (["good", "bad"], [None, None], [0.1, -0.1]),
        (["?", "??"], [None, None], [None, None]),
    ],
)
def test_the_blend_with_a_part_missing(texts, marks, expected):
    model = ScriptedVerifier({"good": 0.9, "bad": 0.1})
    reward = group_reward(model=model, correctness=lambda **_: marks)
    assert reward(["P", "P"], texts) == pytest.approx(expected)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_group_of_16_takes_a_quarter_of_the_tournaments_calls(noise):
    rng = random.Random(0)
    truth = rng.sample(range(10, 90, 5), 16)
    calls = {}
    for strategy in ("adaptive", "pivot"):
        model = ScriptedVerifier(lambda text: int(text) / 100 + rng.gauss(0, noise))
        reward = group_reward(model=model, strategy=strategy)
        assert spearmanr(reward(["P"] * 16, list(map(str, truth))), truth).statistic > 0.8
        calls[strategy] = len(model.requests)
    assert calls["adaptive"] <= calls["pivot"] / 4


def test_it_can_be_sent_to_another_process():
    reward = group_reward("It is right.", model="openai:a-model")
    assert pickle.loads(pickle.dumps(reward)).verifier.options == reward.verifier.options


@pytest.mark.parametrize(
    "options",
    [{"weight": 1}, {"correctness": 1}, {"num_generations": 1}, {"criteria": []}, {"modle": "x"}],
)
def test_bad_arguments_fail_before_training(options):
    with pytest.raises(InputError):
        group_reward(**options)


def test_a_group_split_between_two_processes_is_judged_whole_and_once(tmp_path):
    from tests.support.two_processes import COMPLETIONS, PROMPTS

    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.support.two_processes", str(rank), tmp_path / "store"],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
            stdout=subprocess.PIPE,
        )
        for rank in range(2)
    ]
    first, second = (json.loads(worker.communicate()[0]) for worker in workers)
    model = ScriptedVerifier(float)
    alone = group_reward(model=model)(PROMPTS, COMPLETIONS)
    assert first["rewards"] + second["rewards"] == pytest.approx(alone)
    assert first["calls"] + second["calls"] == len(model.requests)
    assert min(first["calls"], second["calls"]) > 0
    assert "Process 1 failed" in first["error"]
    assert "list of messages" in second["error"]
