import json

import pytest

from finegrade import InputError, UnjudgedError
from finegrade.integrations.harbor import write_reward
from finegrade.testing import ScriptedVerifier
from finegrade.verifier.record import read_records

RUN = {
    "schema_version": "ATIF-v1.6",
    "agent": {"name": "an-agent", "version": "1"},
    "steps": [
        {"step_id": 1, "source": "user", "message": "Free some disk space."},
        {"step_id": 2, "source": "agent", "message": "I emptied the cache."},
    ],
}


def test_it_scores_the_agents_run_on_the_runs_own_task(tmp_path):
    run, folder = tmp_path / "trajectory.json", tmp_path / "verifier"
    run.write_text(json.dumps(RUN))
    model = ScriptedVerifier(lambda text: 0.75 * ("emptied the cache" in text))
    write_reward(candidate=run, folder=folder, model=model)
    assert json.loads((folder / "reward.json").read_text()) == {"reward": pytest.approx(0.75)}
    (record,) = read_records(folder / "finegrade.json")
    assert record["problem"] == "Free some disk space."


@pytest.mark.parametrize("missing", [False, True])
def test_a_failure_leaves_no_reward_not_even_an_old_one(tmp_path, missing):
    (tmp_path / "reward.json").write_text('{"reward": 1}')
    candidate = tmp_path / "absent.json" if missing else "Done."
    with pytest.raises(InputError if missing else UnjudgedError):
        write_reward("Do it.", candidate, tmp_path, model=ScriptedVerifier({}))
    assert not list(tmp_path.iterdir())
