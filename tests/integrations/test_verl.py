import numpy as np
import pytest

from finegrade import InputError, UnjudgedError
from finegrade.content import text_of
from finegrade.integrations.verl import compute_score
from finegrade.testing import ScriptedVerifier

MESSAGES = np.array([{"role": "user", "content": "What is 6 times 7?"}])  # as Parquet gives them


@pytest.mark.parametrize("extra_info", [{"question": "What is 6 times 7?"}, {"prompt": MESSAGES}])
def test_it_is_called_as_verl_calls_it(extra_info):
    model = ScriptedVerifier({"41": 0.25})
    result = compute_score(
        data_source="sums",
        solution_str="41",
        ground_truth=42,
        extra_info=extra_info | {"num_turns": None},
        reward_router_address="unused",
        reward_model_tokenizer=None,
        model=model,
    )
    assert result == pytest.approx({"score": 0.25, "judged": 1})
    task = text_of(model.requests[0].shared).partition("</task>")[0]
    assert "6 times 7" in task
    assert "42" in task


def test_a_failure_is_a_number_only_on_request():
    sample, model = ("sums", "41", None, {"prompt": "P"}), ScriptedVerifier({})
    with pytest.raises(UnjudgedError):
        compute_score(*sample, model=model)
    assert compute_score(*sample, model=model, unjudged=0) == {"score": 0, "judged": 0}


def test_a_missing_prompt_says_where_to_put_it():
    with pytest.raises(InputError, match="extra_info"):
        compute_score("sums", "41", "42", None, unjudged=0)
