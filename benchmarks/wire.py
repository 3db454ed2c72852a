"""CPU that the client spends on one long reply with logprobs: `python -m benchmarks.wire`."""

import json
import multiprocessing
import os
import statistics
import sys
import time

from finegrade import bridge
from finegrade.backends import Request, open_backend
from tests.support.providers import Answer, ProviderServer

TOKENS, ALTERNATIVES, CALLS = 1500, 20, 50


def long_reply():
    def entry(i):
        return {"token": f" w{i}", "logprob": -0.123456789 * i, "bytes": list(f" w{i}".encode())}

    position = entry(0) | {"top_logprobs": [entry(i) for i in range(ALTERNATIVES)]}
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": " w0" * TOKENS},
        "logprobs": {"content": [position] * TOKENS},
    }
    return json.dumps({"choices": [choice]}, separators=(",", ":")).encode()


def cpu_ms(call):
    start = time.process_time()
    call()
    return (time.process_time() - start) * 1000


def measure(url):
    os.environ["VLLM_BASE_URL"] = url
    request = Request("Be strict.", ("word " * 4000,), "Score it.", 4096, labels=("A", "B"))

    def ours():
        reply = bridge.run(open_backend("vllm:m").complete(request))
        assert len(reply.tokens[-1].alternatives) == ALTERNATIVES

    print(f"first call, with imports: {cpu_ms(ours):.0f} ms")
    print(f"finegrade: {statistics.median(cpu_ms(ours) for _ in range(CALLS)):.1f} ms a call")

    import openai

    client = openai.OpenAI(base_url=url, api_key="none")

    def sdk():
        messages = [{"role": "user", "content": request.shared[0]}]
        client.chat.completions.create(model="m", messages=messages)

    print(
        f"the SDK's own objects: {statistics.median(cpu_ms(sdk) for _ in range(5)):.0f} ms a call"
    )


if __name__ == "__main__":
    with ProviderServer() as server:
        answer = Answer(200, long_reply())
        server.rule = lambda call: answer
        print(f"a reply of {len(answer.body) / 1e6:.1f} MB")
        spawn = multiprocessing.get_context("spawn")
        client = spawn.Process(target=measure, args=(f"{server.url}/v1",))
        client.start()
        client.join()
    sys.exit(client.exitcode)
