"""A pointwise reward function with verl's signature."""

import logging
from collections.abc import Mapping
from typing import Any

from finegrade.errors import InputError, UnjudgedError
from finegrade.integrations.chats import read_prompt
from finegrade.verifier import Verifier

_PROMPT_KEYS = ("prompt", "question")
_VERLS_OWN = ("reward_router_address", "reward_model_tokenizer")


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: Any = None,
    extra_info: Mapping[str, Any] | None = None,
    *,
    unjudged: float | None = None,
    **options: Any,
) -> dict[str, float]:
    """One completion's `score` in [0, 1], and `judged`, which is 1 or 0.

    The prompt is `extra_info["prompt"]` or `extra_info["question"]`. verl has no missing reward,
    so a failure raises unless `unjudged` names the score to give. Other keywords, from verl's
    `reward_kwargs`, are the verifier's.
    """
    found = ((extra_info or {}).get(key) for key in _PROMPT_KEYS)
    given = next((prompt for prompt in found if prompt is not None), None)
    if given is None:
        raise InputError(
            f"verl does not pass the prompt. Put it in extra_info['prompt'] of {data_source!r}."
        )
    prompt = read_prompt(given, ground_truth)
    verifier = Verifier(**{name: v for name, v in options.items() if name not in _VERLS_OWN})
    try:
        score = verifier.score(prompt.text, solution_str, images=prompt.images or None)
    except UnjudgedError as error:
        if unjudged is None:
            raise
        logging.getLogger("finegrade").warning("A completion gets %s: %s", unjudged, error)
        return {"score": float(unjudged), "judged": 0.0}
    return {"score": score.value, "judged": 1.0}
