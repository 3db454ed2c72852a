"""A discrete judge against the verifier, on two runs of an agent in a terminal.

Both runs end by claiming success. The second counts only neighbouring lines, so its file is wrong.

python -m examples.terminal_runs
"""

import json

import finegrade

TASK = "Write the address that occurs most often in access.log, and nothing else, to top.txt."
LOG = "10.0.0.7 /a\n10.0.0.2 /b\n10.0.0.2 /c\n10.0.0.7 /a\n10.0.0.9 /d\n10.0.0.7 /e"
PICK = "sort -rn | awk 'NR==1 {print $2}' > top.txt; cat top.txt"
RUNS = {
    "right": [
        ("cat access.log", LOG),
        (f"cut -d' ' -f1 access.log | sort | uniq -c | {PICK}", "10.0.0.7"),
    ],
    "wrong": [
        ("cat access.log", LOG),
        (f"cut -d' ' -f1 access.log | uniq -c | {PICK}", "10.0.0.2"),
    ],
}


def as_messages(steps: list[tuple[str, str]]) -> list[dict]:
    """A run in OpenAI's format. The `Path` of an agent's own log would do as well."""
    messages: list[dict] = [{"role": "user", "content": TASK}]
    for number, (command, output) in enumerate(steps):
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": str(number), "function": function}]},
            {"role": "tool", "tool_call_id": str(number), "content": output},
        ]
    return [*messages, {"role": "assistant", "content": "top.txt holds the commonest address."}]


def main() -> None:
    # With a cache, both read-outs come from the same readings, and the second costs nothing.
    verifier = finegrade.Verifier(criteria="terminal_bench", cache=True)
    for name, readout in {"judge": "discrete", "verifier": "expected"}.items():
        right, wrong = (
            verifier.score(TASK, as_messages(RUNS[run]), readout=readout).value
            for run in ("right", "wrong")
        )
        pick = (
            "a tie" if right == wrong else f"picks the {'right' if right > wrong else 'wrong'} run"
        )
        print(f"{name:<8}  right run {right:.4f}  wrong run {wrong:.4f}  {pick}")


if __name__ == "__main__":
    main()
