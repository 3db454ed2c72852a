"""Short runs of the experiments, with the real trainers."""

import zlib

import pytest

from examples import grpo, sac
from finegrade.testing import ScriptedVerifier


@pytest.mark.parametrize("weight", [0.1, 0])
def test_an_all_wrong_group_has_a_gradient_only_from_the_verifier(weight):
    model = ScriptedVerifier(lambda text: zlib.crc32(text.encode()) / 2**32)
    (group,) = grpo.train(steps=1, size=3, tokens=3, model=model, weight=weight)
    assert all(group.misses)
    assert (group.gradient > 0) == (weight > 0)


def test_sac_learns_sooner_with_the_progress_reward(tmp_path):
    model = ScriptedVerifier(lambda text: 1 - text.count("has not") / len(sac.DEEDS))
    results = sac.experiment(range(100, 101), limit=800, model=model)
    (shaped,), (sparse,) = results.values()
    assert shaped is not None
    assert sparse is None or shaped < sparse
    assert len(model.requests) == len(sac.DEEDS)
    sac.plot(results, 800, tmp_path / "plot.svg")
    assert "Environment steps" in (tmp_path / "plot.svg").read_text()
