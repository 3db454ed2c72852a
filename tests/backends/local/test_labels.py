import math

import pytest
import tokenizers
import torch
import transformers

from finegrade.backends.local.labels import LabelReader
from finegrade.backends.local.query import Prompt
from finegrade.backends.local.tokens import Vocabulary
from tests.support.local import ask, logprobs

MERGES = [("Ġ", "A"), (">", "A"), (">", ">"), ("n", "o"), ("N", "o"), ("Ġ", "no"), ("Ġ", "No")]


def read(labels, script):
    """Read labels from a model whose next tokens, after `<score` and a text, follow a script."""
    pieces = [*sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), *map("".join, MERGES)]
    ids = {piece: i for i, piece in enumerate(pieces)}
    core = tokenizers.Tokenizer(tokenizers.models.BPE(ids, MERGES))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(False, use_regex=False)
    vocabulary = Vocabulary(transformers.PreTrainedTokenizerFast(tokenizer_object=core))
    steps = LabelReader(vocabulary).read(Prompt(vocabulary.encode("<score>")), ask(labels=labels))
    branches = next(steps).branches
    chances = torch.zeros(len(branches), len(pieces))
    for row, branch in zip(chances, branches, strict=True):
        text = "".join(pieces[token] for token in branch)
        for piece, chance in script.get(text, {"<": 1}).items():
            row[ids[piece]] = chance
    with pytest.raises(StopIteration) as end:
        steps.send(chances.log())
    found = {label: math.exp(p) for label, p in logprobs(end.value.value).items()}
    return {label: chance for label, chance in found.items() if chance}, len(branches)


def test_spellings_add_up_given_that_the_tag_closes():
    script = {
        "": {">": 0.4, ">A": 0.05, ">>": 0.05, "_": 0.5},
        ">": {"A": 0.25, "ĠA": 0.25, "Ġ": 0.25, "T": 0.125, "a": 0.125},
        ">Ġ": {"A": 0.5, "T": 0.5},
    }
    assert read(("A", "T"), script) == (pytest.approx({"A": 0.6, "T": 0.2}), 3)


def test_1_never_takes_the_mass_of_13_nor_2_of_25():
    script = {
        ">": {"Ġ": 1},
        ">Ġ": {"1": 0.5, "2": 0.25, "7": 0.25},
        ">Ġ1": {"3": 0.8, "Ġ": 0.1, "<": 0.1},
        ">Ġ2": {"0": 0.2, "5": 0.4, "Ġ": 0.4},
    }
    expected = {"1": 0.1, "13": 0.4, "2": 0.1, "20": 0.05, "7": 0.25}
    assert read(tuple(map(str, range(20, 0, -1))), script) == (pytest.approx(expected), 6)


def test_words_count_in_either_case():
    script = {">": {"no": 0.1, "No": 0.2, "Ġno": 0.3, "ĠNo": 0.1, "o": 0.3}, ">o": {"k": 0.5}}
    assert read(("ok", "no"), script)[0] == pytest.approx({"ok": 0.15, "no": 0.7})


def test_labels_that_differ_only_in_case_stay_apart():
    assert read(("No", "no"), {">": {"no": 0.3, "No": 0.7}})[0] == pytest.approx(
        {"No": 0.7, "no": 0.3}
    )


def test_a_label_may_start_another():
    script = {">": {"no": 1}, ">no": {"-": 0.6, "<": 0.4}, ">no-": {"x": 1}}
    assert read(("no", "no-x"), script)[0] == pytest.approx({"no": 0.4, "no-x": 0.6})
