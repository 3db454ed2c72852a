import asyncio
import json

import pytest

from finegrade import InputError, StopRule
from finegrade.content import text_of
from finegrade.testing import ScriptedVerifier
from finegrade.verifier import Options, following
from finegrade.verifier.following import Follower
from finegrade.verifier.tracking import progress_setup

TASK = json.dumps({"role": "user", "content": "Build it"}) + "\n"


def turn(number):
    call = {"id": str(number), "function": {"name": "sh", "arguments": f'"make {number}"'}}
    result = {"role": "tool", "tool_call_id": str(number), "content": f"made {number}"}
    return [json.dumps(m) + "\n" for m in ({"role": "assistant", "tool_calls": [call]}, result)]


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "POLL_S", 0.005)
    return tmp_path / "log.jsonl"


def follow(log, **settings):
    model, heard = ScriptedVerifier(lambda text: 1 / text.count("[step")), asyncio.Queue()
    setup = progress_setup(Options(model=model))
    follower = Follower(setup, log, None, lambda c: heard.put_nowait(len(c.run)), **settings)
    return follower, model, heard


async def test_each_step_is_scored_once_when_its_result_has_come(log):
    follower, model, heard = follow(log)
    watching = asyncio.create_task(follower.watch(idle=60))
    async with asyncio.timeout(60):
        await asyncio.sleep(0.05)  # the log does not exist yet
        with log.open("a", buffering=1) as file:
            file.write(TASK)
            for number in (1, 2, 3):
                call, result = turn(number)
                print(call + result[:20], end="", file=file, flush=True)
                await asyncio.sleep(0.05)
                assert heard.empty()
                file.write(result[20:])
                assert await heard.get() == number
    watching.cancel()
    assert (await follower.result()).scores == pytest.approx([1, 1 / 2, 1 / 3], abs=1e-6)
    assert [text_of(request.shared).count("made") for request in model.requests] == [1, 2, 3]


async def test_a_log_that_starts_again_is_scored_again(log):
    log.write_text("".join([TASK, *turn(1), *turn(2)]))
    follower, _, heard = follow(log)
    watching = asyncio.create_task(follower.watch(idle=60))
    async with asyncio.timeout(60):
        assert [await heard.get(), await heard.get()] == [1, 2]
        log.write_text("".join([TASK, *turn(7)]))
        assert await heard.get() == 1
    watching.cancel()
    result = await follower.result()
    assert result.steps == [1]
    assert "made 7" in result.candidates[0]


@pytest.mark.parametrize(
    ("settings", "steps"), [({"every": 2}, [2, 4, 5]), ({"stop": StopRule(floor=0.4)}, [1, 2, 3])]
)
async def test_watching_ends_when_the_log_is_idle_or_the_rule_says_stop(log, settings, steps):
    log.write_text("".join([TASK, *(line for n in range(5) for line in turn(n))][:-1]))
    follower, _, _ = follow(log, **settings)
    await follower.watch(idle=0.02)
    assert (await follower.result()).steps == steps


async def test_a_log_that_never_comes_is_an_error(log):
    with pytest.raises(InputError, match="Cannot read"):
        await follow(log)[0].watch(idle=0.02)
