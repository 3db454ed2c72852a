import base64
import json

import pytest
from google.genai.types import Content
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessage

from finegrade.content import Image
from finegrade.errors import InputError
from finegrade.trajectories import UnknownFormatError, parse_trajectory

TASK, SECRET = "Count the files", "REFERENCE-ANSWER"
PIXELS = base64.b64encode(b"pixels").decode()
ASK, DONE = {"role": "user", "content": TASK}, {"role": "assistant", "content": "Seven."}
ARGUMENTS = {"command": "ls | wc -l"}
FUNCTION = {"name": "bash", "arguments": json.dumps(ARGUMENTS)}
OPENAI = [
    ASK,
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "1", "type": "function", "function": FUNCTION}],
    },
    {"role": "tool", "tool_call_id": "1", "content": "7"},
    DONE,
]
ANTHROPIC = [
    ASK,
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "1", "name": "bash", "input": ARGUMENTS}],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "7"}]},
    DONE,
]
GEMINI = [
    {"role": "user", "parts": [{"text": TASK}]},
    {"role": "model", "parts": [{"functionCall": {"name": "bash", "args": ARGUMENTS}}]},
    {
        "role": "function",
        "parts": [{"functionResponse": {"name": "bash", "response": {"output": "7"}}}],
    },
    {"role": "model", "parts": [{"text": "Seven."}, {"thoughtSignature": "c2lnbmVk"}]},
]
RESPONSES = [
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": TASK}]},
    {"type": "function_call", "call_id": "1", **FUNCTION},
    {"type": "function_call_output", "call_id": "1", "output": "7"},
    {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Seven."}],
    },
]
ATIF = {
    "schema_version": "ATIF-v1.9",
    "agent": {},
    "steps": [
        {"source": "system", "message": "You have tools."},
        {"source": "user", "message": TASK},
        {
            "source": "agent",
            "message": "",
            "tool_calls": [{"tool_call_id": "1", "function_name": "bash", "arguments": ARGUMENTS}],
            "observation": {"results": [{"source_call_id": "1", "content": "7"}]},
        },
        {"source": "agent", "message": "Seven."},
    ],
}
INSPECT = [
    {"role": "user", "content": "attachment://a1"},
    {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": "1", "function": "bash", "arguments": ARGUMENTS}],
    },
    *OPENAI[2:],
]
SAMPLE = {
    "id": 3,
    "input": TASK,
    "target": SECRET,
    "messages": INSPECT,
    "attachments": {"a1": TASK},
}
CONTEXT = {"role": "user", "content": "<environment_context>sh</environment_context>"}
WRAPPED = {"role": "user", "content": f"<pr_description>\n{TASK}\n</pr_description> Use bash."}
SAME_RUN = {
    "openai": (OPENAI, None),
    "sdk objects": ([ASK, ChatCompletionMessage(**OPENAI[1]), *OPENAI[2:]], None),
    "exchange": (
        {"request": {"messages": OPENAI[:3]}, "response": {"choices": [{"message": DONE}]}},
        None,
    ),
    "tau-bench": ({"traj": OPENAI, "reward": 1.0, "info": {"task": SECRET}}, 1),
    "anthropic": ({"messages": ANTHROPIC}, None),
    "gemini": (GEMINI, None),
    "gemini sdk objects": ([Content.model_validate(message) for message in GEMINI], None),
    "gemini after a plain message": ({"messages": [ASK, *GEMINI[1:]], "reward": 1}, 1),
    "gemini exchange": (
        {
            "request": {"contents": [{"parts": [TASK]}, *GEMINI[1:3]]},
            "response": {"candidates": [{"content": GEMINI[3]}]},
        },
        None,
    ),
    "responses": ({"input": RESPONSES}, None),
    "atif": (ATIF, None),
    "wrapped": ({"trajectory": ATIF, "reward": 0, "trial_name": SECRET}, 0),
    "no verdict": ({"trajectory": ATIF, "reward": None}, None),
    "nan verdict": ({"trajectory": ATIF, "reward": float("nan")}, None),
    "claude code": ([{"type": m["role"], "sessionId": "s", "message": m} for m in ANTHROPIC], None),
    "codex": (
        [{"type": "response_item", "payload": item} for item in [CONTEXT, *RESPONSES]]
        + [{"type": "event_msg", "payload": {"type": "agent_message", "message": "Seven."}}],
        None,
    ),
    "data cache": (
        [{"messages": json.dumps([WRAPPED, *OPENAI[1:]]), "output_patch": "", "reward": 1}],
        1,
    ),
    "inspect": (
        {"eval": {"task": "t"}, "samples": [{**SAMPLE, "scores": {"match": {"value": "C"}}}]},
        1,
    ),
    "openhands": (
        [
            {"kind": "MessageEvent", "source": "user", "llm_message": ASK},
            {"kind": "ActionEvent", "source": "agent", "tool_name": "bash", "action": ARGUMENTS},
            {"kind": "ObservationEvent", "source": "environment", "observation": {"content": "7"}},
            {"kind": "MessageEvent", "source": "agent", "llm_message": DONE},
        ],
        None,
    ),
    "openhands classic": (
        {
            "instance": {"patch": SECRET},
            "report": {"resolved": False},
            "history": [
                {"source": "user", "action": "message", "args": {"content": TASK}},
                {"source": "agent", "action": "bash", "args": ARGUMENTS},
                {"source": "agent", "observation": "run", "content": "7"},
                {"source": "agent", "action": "message", "args": {"content": "Seven."}},
            ],
        },
        0,
    ),
}


@pytest.mark.parametrize("name", SAME_RUN)
def test_one_run_reads_the_same_in_every_format(name):
    data, label = SAME_RUN[name]
    run = parse_trajectory(data)
    assert (run.problem, run.label) == (TASK, label)
    assert str(run) == "[step 1]\n[call bash]\nls | wc -l\n[result]\n7\n[step 2]\n[agent]\nSeven.\n"


def test_swe_agent_leaves_out_its_demonstration():
    history = [{**ASK, "content": "demo", "is_demo": True}, ASK, DONE]
    steps = [{"thought": "Look.", "action": "ls", "observation": "a.py"}]
    run = parse_trajectory({"history": history, "trajectory": steps, "info": {"submission": "+x"}})
    assert run.problem == TASK
    assert str(run) == "[step 1]\n[agent]\nLook.\n[call]\nls\n[result]\na.py\n[patch]\n+x\n"


def test_a_conversation_keeps_its_system_prompt_and_later_turns():
    later = {"role": "user", "content": "Now the folders"}
    run = parse_trajectory([{"role": "system", "content": "Be brief"}, ASK, DONE, later, DONE])
    assert run.problem == f"Be brief\n\n{TASK}"
    assert list(map(str, run.steps)) == [
        "[agent]\nSeven.",
        "[user]\nNow the folders\n[agent]\nSeven.",
    ]


def test_gemini_keeps_instructions_thoughts_code_and_images():
    picture = {"inline_data": {"mime_type": "image/png", "data": "-_8="}}
    parts = [
        {"text": "Count them.", "thought": True},
        {"executableCode": {"language": "PYTHON", "code": "count()"}},
        {"codeExecutionResult": {"outcome": "OUTCOME_FAILED", "output": "NameError"}},
        {"fileData": {"mimeType": "video/mp4", "fileUri": "files/1"}},
        picture,
    ]
    answer = {"role": "model", "parts": parts}
    for turn in (answer, Content.model_validate_json(json.dumps(answer))):
        system = {"parts": [{"text": "Be brief"}]}
        run = parse_trajectory({"systemInstruction": system, "contents": [GEMINI[0], turn]})
        assert run.problem == f"Be brief\n\n{TASK}"
        assert str(run) == (
            "[step 1]\n[thinking]\nCount them.\n[call code]\ncount()\n[result error]\nNameError\n"
            "[agent]\n(video not shown)\n[agent]\n[image]\n"
        )
        assert run.steps[0].images == (Image(b"\xfb\xff", "image/png"),)


@pytest.mark.parametrize("key", ["text", "content"])
def test_typed_parts_stand_for_content(key):
    answer = {"role": "assistant", "parts": [{"type": "text", key: "Seven."}]}
    assert str(parse_trajectory([ASK, answer])) == "[step 1]\n[agent]\nSeven.\n"


def test_a_message_with_its_text_in_another_field_is_refused():
    with pytest.raises(InputError, match="has `text` and no `content`"):
        parse_trajectory([ASK, {"role": "assistant", "text": "Seven."}])


def test_parallel_results_follow_their_own_calls():
    calls = [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in "ab"]
    results = [{"role": "tool", "tool_call_id": name, "content": name * 2} for name in "ba"]
    run = parse_trajectory([ASK, {"role": "assistant", "tool_calls": calls}, *results])
    assert str(run.steps[0]) == "[call a]\n[result]\naa\n[call b]\n[result]\nbb"


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXELS}"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXELS}},
    ],
)
def test_inline_images_become_step_images(part):
    shown = {"role": "tool", "tool_call_id": "1", "content": [part]}
    run = parse_trajectory([{"role": "user", "content": [part]}, OPENAI[1], shown])
    assert run.steps[0].images == (Image(b"pixels", "image/png"),) * 2
    assert PIXELS not in str(run)


def test_parsing_opens_no_file_that_the_data_names(tmp_path):
    (tmp_path / "a.png").write_bytes(b"pixels")
    part = {"type": "image", "source": {"media_type": "image/png", "path": str(tmp_path / "a.png")}}
    run = parse_trajectory({"steps": [{"source": "agent", "message": [part]}]})
    assert str(run) == "[step 1]\n[agent]\n(image not shown)\n"


def test_half_a_surrogate_pair_can_be_sent():
    run = parse_trajectory([{**ASK, "content": "a\ud83d"}, {**DONE, "content": "b\ud83d"}])
    assert (run.problem + str(run.steps[0])).encode() == b"a?[agent]\nb?"


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(UnknownFormatError, match=r"ATIF.*Claude Code.*MedAgentBench"):
        parse_trajectory({"answer": 7})


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from([name for name in SAME_RUN if "sdk objects" not in name]), st.data())
def test_a_wrong_field_anywhere_gives_a_run_or_an_input_error(name, data):
    root = node = json.loads(json.dumps(SAME_RUN[name][0]))
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.integers(0, 4))):
            break
        node = node[key]
    node[key] = data.draw(st.sampled_from([None, 1, "x", [], {}, [1], {"a": None}]))
    try:
        run = parse_trajectory(root)
    except InputError:
        return
    assert SECRET not in run.problem + str(run)


def test_roles_are_read_in_any_case_and_unknown_ones_are_named():
    assert parse_trajectory([{**ASK, "role": "User "}, DONE]).problem == TASK
    with pytest.raises(InputError, match="role 'narrator'"):
        parse_trajectory([{**ASK, "role": "narrator"}, DONE])


@pytest.mark.parametrize(
    "item",
    [
        {"type": "mcp_call", "id": "1", "name": "f", "arguments": "ASKED", "output": "GOT"},
        {"type": "mcp_call", "id": "1", "name": "f", "arguments": "ASKED", "error": "GOT"},
        {"type": "code_interpreter_call", "code": "ASKED", "outputs": [{"logs": "GOT"}]},
        {"type": "file_search_call", "queries": ["ASKED"], "results": [{"text": "GOT"}]},
        {"type": "apply_patch_call", "operation": {"path": "ASKED", "diff": "GOT"}},
        {"role": "ai", "content": "", "tool_calls": [{"name": "ASKED", "args": {"x": "GOT"}}]},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "1", "arguments": "ASKED", "result": "GOT"}],
        },
    ],
)
def test_calls_of_every_kind_keep_their_arguments_and_results(item):
    shown = str(parse_trajectory([ASK, item]))
    assert shown.index("ASKED") < shown.index("GOT")


def test_whole_replies_of_the_responses_api_are_opened():
    ask, call, *rest = RESPONSES
    log = [ask, {"object": "response", "output": [call]}, *rest]
    run = parse_trajectory({"trajectory_format": "mini-swe-agent-1.1", "messages": log})
    assert str(run) == str(parse_trajectory(RESPONSES))


def test_a_closing_record_of_the_outcome_is_not_a_message():
    closed = [*OPENAI, {"type": "result", "reward": 1}]
    assert str(parse_trajectory(closed)) == str(parse_trajectory(OPENAI))
