import math

import inspect_ai
import pytest
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, ChatMessageUser, ModelOutput
from inspect_ai.solver import solver, system_message

from finegrade.content import text_of
from finegrade.integrations.inspect import verifier_scorer
from finegrade.testing import ScriptedVerifier


@solver
def say_the_id():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("none", state.sample_id)
        state.messages += [] if state.sample_id == "output only" else [state.output.message]
        return state

    return solve


def test_an_eval_scores_samples_and_leaves_a_failure_out_of_the_mean(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    model = ScriptedVerifier({"good": 0.9, "bad": 0.2, "output only": 0.4})
    turns = [ChatMessageUser(content="Hi."), ChatMessageAssistant(content="Hello.")]
    samples = [
        Sample("Name a prime.", target="seven", id="good"),
        Sample([*turns, ChatMessageUser(content="Name a prime.")], id="bad"),
        Sample("Name a prime.", id="output only"),
        Sample("Name a prime.", id="unreadable"),
    ]
    task = inspect_ai.Task(
        samples,
        solver=[system_message("Be brief."), say_the_id()],
        scorer=verifier_scorer("The answer is a prime.", model=model),
    )
    (log,) = inspect_ai.eval(task, model="mockllm/model", log_dir=str(tmp_path), display="none")

    assert log.status == "success"
    assert log.results.scores[0].metrics["mean"].value == pytest.approx(0.5)
    scores = {sample.id: sample.scores["verifier_scorer"] for sample in log.samples}
    assert math.isnan(scores["unreadable"].value)
    assert "could not judge" in scores["unreadable"].explanation
    assert "A scripted analysis." in scores["good"].explanation
    assert scores["bad"].metadata["by_criterion"] == {"The answer is a prime.": pytest.approx(0.2)}
    tasks = {
        shown.rpartition("<candidate>\n")[2]: shown.partition("</task>")[0]
        for shown in (text_of(request.shared) for request in model.requests)
    }
    assert "seven" in tasks["good"]
    assert "Be brief." in tasks["good"]
    assert "Hello." in tasks["bad"]
    assert "Reference" not in tasks["bad"]
