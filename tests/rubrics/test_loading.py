import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from finegrade.errors import InputError
from finegrade.rubrics import BUILTIN_RUBRICS, Criterion, Rubric, load_rubric

MARKDOWN = """\
# Title

## Ground Truth Note

Trust the logs. <!-- private -->

## Criteria

### Policy {#policy weight=3}

Runs this:

```sh
# a comment
### not a heading
```

### Tone {#tone}

Polite.

### Unused {weight=0}

Anything.

## Appendix

### Not a criterion
"""
POLICY = "Runs this:\n\n```sh\n# a comment\n### not a heading\n```"
PARSED = Rubric((Criterion("Policy", POLICY, 3), Criterion("Tone", "Polite.")), "Trust the logs.")


def names(criteria):
    return [criterion.name for criterion in load_rubric(criteria).criteria]


def test_the_default_is_one_criterion():
    assert names(None) == ["Correctness"]


@pytest.mark.parametrize("name", BUILTIN_RUBRICS)
def test_builtin_rubrics_load_without_files(name):
    rubric = load_rubric(name, files=False)
    assert all(len(c.description.split()) > 5 for c in rubric.criteria)
    assert load_rubric([name]) == rubric


@pytest.mark.parametrize(
    ("criteria", "expected"),
    [
        ("correctness", ["correctness"]),
        ("well-written", ["well-written"]),
        ("pass/fail", ["pass/fail"]),
        ("Updates the README.md.", ["Updates the README.md."]),
        ("SWE-bench", ["Root cause", "Review", "Verification"]),
        (["Right.", {"id": "x", "description": "d"}, Criterion("n", "d")], ["Right.", "x", "n"]),
        ({"a": "d", "b": {"description": "d", "weight": 2}}, ["a", "b"]),
        ({"name": "a", "description": "d"}, ["a"]),
        (Criterion("n", "d"), ["n"]),
    ],
)
def test_accepted_forms(criteria, expected):
    assert names(criteria) == expected


@pytest.mark.parametrize(
    ("criteria", "cause"),
    [
        ("swebench", "Did you mean 'swe_bench'"),
        ("my_rubric", "no built-in rubric"),
        ("my rubrics/missing.md", "Cannot read"),
        (["a.md", "Right."], "names a file"),
        (" ", "no description"),
        ([], "no criteria"),
        ({}, "no criteria"),
        (["a", "a"], "2 times"),
        ({"a": None}, "no description"),
        ([{"description": "d", "wieght": 2}], "no field 'wieght'"),
        ({"a": {"description": "d", "weight": 0}}, "Every criterion"),
        ([3], "not int"),
        (3, "not int"),
    ],
)
def test_refusals_name_the_cause(criteria, cause):
    with pytest.raises(InputError, match=cause):
        load_rubric(criteria)


@pytest.mark.parametrize("weight", [math.nan, math.inf, -1, "2", True, None, 10**400])
def test_bad_weights(weight):
    with pytest.raises(InputError, match="weight"):
        Criterion("a", "d", weight)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0, allow_infinity=False), min_size=1).filter(any))
def test_weights_sum_to_one(weights):
    rubric = load_rubric([Criterion(str(i), "d", w) for i, w in enumerate(weights)])
    assert len(rubric.weights) == sum(w > 0 for w in weights)
    assert sum(rubric.weights) == pytest.approx(1)


@pytest.mark.parametrize(
    "text",
    [
        MARKDOWN,
        "\ufeff" + MARKDOWN.replace("\n", "\r\n"),
        MARKDOWN.replace("## Ground Truth", "##\xa0Ground\xa0truth"),
        MARKDOWN.replace("{#policy weight=3}", "(Weight: 3)"),
    ],
    ids=["clean", "windows", "pasted", "parentheses"],
)
def test_markdown_file(tmp_path, text):
    path = tmp_path / "my rubric.md"
    path.write_bytes(text.encode())
    assert load_rubric(path) == load_rubric(str(path)) == PARSED
    assert PARSED.weights == pytest.approx((0.75, 0.25))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"Just prose.", "## Criteria"),
        (b"## Criteria\n### A\n### B\nd", "'A' has no description"),
        (b"## Criteria\n### A {weight=lots}\nd", "Cannot read the heading"),
        (MARKDOWN.encode("utf-16"), "UTF-8"),
        (b"x" * 2**21, "at most"),
    ],
    ids=range(5),
)
def test_bad_files_are_named(tmp_path, data, cause):
    path = tmp_path / "bad.md"
    path.write_bytes(data)
    with pytest.raises(InputError, match=rf"bad\.md.*{cause}"):
        load_rubric(path)


def test_files_can_be_forbidden(tmp_path):
    path = tmp_path / "rubric.md"
    path.write_text(MARKDOWN)
    for criteria in (path, str(path), [str(path)]):
        with pytest.raises(InputError, match="none is read here"):
            load_rubric(criteria, files=False)
