import json

import pytest

import finegrade
from finegrade.backends import Reply
from finegrade.content import text_of
from finegrade.testing import ScriptedVerifier
from finegrade.verifier.record import read_records

CRITERIA = {"Right": {"description": "Is it right?", "weight": 3}, "Tidy": "Is it tidy?"}


class ByCriterion(ScriptedVerifier):
    def __init__(self, **values):
        super().__init__(float)
        self.values = values

    async def complete(self, request):
        (name,) = [name for name in CRITERIA if name in request.question]
        self.quality = lambda text: self.values[name]
        return await super().complete(request) if name in self.values else Reply("No idea.")


def test_each_criterion_has_its_own_call_and_weight():
    model = ByCriterion(Right=1, Tidy=0.2)
    result = finegrade.score("A task.", "An answer.", criteria=CRITERIA, model=model)
    assert result.by_criterion == pytest.approx({"Right": 1, "Tidy": 0.2})
    assert (result.value, result.criteria) == (pytest.approx(0.8), ["Right", "Tidy"])
    assert model.requests[0].shared == model.requests[1].shared


def test_a_score_is_not_given_without_one_of_its_criteria():
    with pytest.raises(finegrade.UnjudgedError, match="Tidy"):
        finegrade.score("A task.", "An answer.", criteria=CRITERIA, model=ByCriterion(Right=1))


def test_reasoned_repeats_are_new_samples():
    model = ScriptedVerifier(float)
    finegrade.score("A task.", "0.5", model=model, n_evaluations=4)
    assert len({request.seed for request in model.requests}) == 4


@pytest.mark.parametrize("scale", ["A-T", "0-9", "yes/no", {"good": 1, "bad": 0}])
def test_direct_repeats_are_new_wordings_and_end_with_them(scale):
    model = ScriptedVerifier(float)
    options = {"reasoning": False, "n_evaluations": 12, "scale": scale}
    result = finegrade.score("A task.", "0.5", model=model, **options)
    assert len({request.question for request in model.requests}) == len(model.requests) == 8
    assert result.value == pytest.approx(0.5)
    assert "only 8 distinct repeats" in result.warnings[0]


class ByScale(ScriptedVerifier):
    async def complete(self, request):
        self.quality = lambda text: {20: 0.5, 10: 0.9, 2: 0.9878}[len(request.labels)]
        return await super().complete(request)


def test_an_embedded_models_three_scales_are_averaged_in_log_odds():
    result = finegrade.score("A task.", "An answer.", model=ByScale(float, embedded=True))
    assert (len(result.readings), result.value) == (3, pytest.approx(0.9, abs=1e-4))


def test_a_pairs_prompt_starts_with_what_other_pairs_share():
    model = ScriptedVerifier(float)
    finegrade.select("A task.", ["0.1", "0.2", "0.3"], model=model, strategy="round-robin")
    prompts = sorted(text_of(request.parts) for request in model.requests)
    starts = [prompt.partition("<candidate_B>")[0] for prompt in prompts]
    assert starts[0] == starts[1]
    assert starts[0].endswith("A task.\n</task>\n<candidate_A>\n0.1\n</candidate_A>\n")


def test_a_string_is_never_a_file_but_a_path_is(tmp_path):
    (path := tmp_path / "answer.txt").write_text("0.9")
    verifier = finegrade.Verifier(ScriptedVerifier({"0.9": 0.9, str(path): 0.1}))
    assert verifier.select("A task.", [str(path), path]).rewards == pytest.approx([0.1, 0.9])


def test_a_run_brings_its_own_task():
    run = [{"role": "user", "content": "Say hello."}, {"role": "assistant", "content": "Hello."}]
    result = finegrade.score(None, run, model=ScriptedVerifier(lambda text: 0.5))
    assert (result.problem, "Hello." in result.candidates[0]) == ("Say hello.", True)
    with pytest.raises(finegrade.InputError, match="task is missing"):
        finegrade.score(None, "Hello.", model=ScriptedVerifier(float))


def test_half_a_surrogate_pair_does_no_harm(chat_server, tmp_path):
    chat_server(lambda text: 0.5)
    result = finegrade.score("A task\ud83d", "An answer\ud83d", cache=tmp_path / "cache.db")
    assert finegrade.to_record(result)["candidates"] == ["An answer?"]


def test_a_record_holds_every_prompt_and_each_text_once(tmp_path):
    result = finegrade.select("A task.", ["0.1", "0.5", "0.9"], model=ScriptedVerifier(float))
    (path := tmp_path / "run.jsonl").write_text(json.dumps(finegrade.to_record(result)))
    (record,) = read_records(path)
    prompts = ["".join(record["texts"][i] for i in r["parts"]) for r in record["readings"]]
    assert prompts == [reading.prompt for reading in result.readings]
    assert (record["kind"], record["index"], record["texts"].count("0.9")) == ("selection", 2, 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "not a run record"),
        ("{}", "not a run record"),
        ('{"finegrade": 9, "kind": 1}', "newer"),
    ],
)
def test_other_files_are_not_records(tmp_path, line, cause):
    (path := tmp_path / "run.jsonl").write_text(f"\n{line}\n")
    with pytest.raises(finegrade.InputError, match=f"line 2.*{cause}"):
        list(read_records(path))
