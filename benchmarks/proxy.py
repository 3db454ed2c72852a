"""What the proxy adds to its upstream's and its verifier's time, and how it bears 200 clients.

python -m benchmarks.proxy [--requests 60] [--clients 200] [--waves 5]

All is on loopback. The proxy is a process of its own. The upstream and the verifier are scripted,
and answer at once, so every millisecond that the proxy spends shows.
"""

import argparse
import asyncio
import itertools
import json
import multiprocessing
import os
import resource
import sys
import threading
import time
from collections import Counter, deque
from statistics import median, quantiles

from finegrade import Verifier
from finegrade.server import Settings, create_app, listen, serve
from finegrade.server.proxy.conversation import NEXT_ACTION
from finegrade.testing import ScriptedVerifier
from tests.support.upstream import COMMANDS, Upstream, completion, quality, reply, running

N = 4
PATHS = ("/v1/chat/completions", "/v1/messages")
TEXT = "I will look at the failing test first. " * 10  # about 100 events when streamed


def scripted(**options):
    model = ScriptedVerifier(quality)
    model.requests = deque(maxlen=0)
    return Verifier(model, criteria=NEXT_ACTION, **options)


def run_proxy(upstream, pipe):
    def report():
        while pipe.recv():
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            pipe.send((time.process_time(), peak / (2**20 if sys.platform == "darwin" else 2**10)))

    settings = Settings(port=0, upstream=upstream, n=N)
    app, listener = create_app(scripted(), settings), listen(settings)
    pipe.send(listener.getsockname()[1])
    threading.Thread(target=report, daemon=True).start()
    serve(app, listener)


def make_upstream():
    """Each client's samples carry its name, and one of every N is the best."""
    seen = Counter()

    async def answer(number, body):
        name = body["metadata"]["user_id"]
        seen[name] += 1
        return reply(body["path"], body, number, f"{COMMANDS[seen[name] % N]} #{name}#", TEXT)

    upstream = Upstream(answer)
    upstream.requests = deque(maxlen=0)
    return upstream


def request(name, path, stream):
    """Ten turns with tool calls: about 14 kB."""
    turns = [{"role": "user", "content": f"Fix the bug, {name}."}]
    for step in range(10):
        output = "".join(f"src/module_{step}.py:{line}: some code\n" for line in range(35))
        turns.append(completion(step, f"grep -n x{step}")["choices"][0]["message"])
        turns.append({"role": "tool", "tool_call_id": f"call_{step}", "content": output})
    body = {"messages": turns, "stream": stream, "path": path, "metadata": {"user_id": name}}
    return json.dumps(body).encode()


async def post(port, path, body):
    """A client that costs next to nothing itself."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST {path} HTTP/1.0\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    writer.write(head.encode() + body)
    response = await reader.read()
    writer.close()
    return response.decode()


def command_in(response):
    """The tool call's arguments, from a reply in either format, streamed or not."""
    text = response.partition("\r\n\r\n")[2]
    if text.startswith("{"):
        return text
    events = [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: {")]
    deltas = [(event.get("choices") or [event])[0].get("delta", {}) for event in events]
    calls = [delta["tool_calls"][0]["function"] for delta in deltas if "tool_calls" in delta]
    return "".join([c["arguments"] for c in calls] + [d.get("partial_json", "") for d in deltas])


async def timed(work):
    start = time.perf_counter()
    await work
    return (time.perf_counter() - start) * 1000


async def latency(proxy, upstream, probe, count):
    verifier, actions = scripted(), [f"[agent]\n{TEXT}\n[call bash]\n{c}\n" for c in COMMANDS]
    columns = ("upstream", "verifier", "proxied", "added", "its p90", "CPU", "of it verif.")
    print(f"{'median ms; mean CPU ms':30}" + "".join(f"{name:>13}" for name in columns))
    for path, stream in itertools.product(PATHS, (False, True)):
        body, rows = request("solo", path, stream), []
        for _ in range(5):
            await post(proxy, path, body)
            await verifier.aselect(body.decode(), actions)
        cpu, own = probe()[0], 0.0
        for _ in range(count):
            alone = await timed(asyncio.gather(*(post(upstream, path, body) for _ in range(N))))
            start = time.process_time()
            judging = await timed(verifier.aselect(body.decode(), actions))
            own += time.process_time() - start
            whole = await timed(post(proxy, path, body))
            rows.append((alone, judging, whole, whole - alone - judging))
        cpu = probe()[0] - cpu
        figures = [median(column) for column in zip(*rows, strict=True)]
        figures += [quantiles([row[3] for row in rows], n=10)[-1]]
        figures += [seconds / count * 1000 for seconds in (cpu, own)]
        print(f"{path + ', streamed' * stream:30}" + "".join(f"{ms:13.1f}" for ms in figures))


async def load(proxy, probe, clients, waves):
    async def client(name, path, stream):
        try:
            response = await asyncio.wait_for(post(proxy, path, request(name, path, stream)), 300)
        except OSError:
            return "lost"
        if "x-finegrade-status: verified" not in response:
            return "lost"
        return "right" if f"pytest -q #{name}#" in command_in(response) else "crossed"

    faults = 0
    for wave in range(1, waves + 1):
        kinds = itertools.cycle(itertools.product(PATHS, (False, True)))
        cpu, start = probe()[0], time.perf_counter()
        counts = Counter(
            await asyncio.gather(*(client(f"{wave}.{i}", *next(kinds)) for i in range(clients)))
        )
        seconds, (now, peak) = time.perf_counter() - start, probe()
        faults += clients - counts["right"]
        print(
            f"wave {wave}: {counts['right']} right, {counts['lost']} lost, {counts['crossed']} "
            f"crossed in {seconds:.1f} s; {(now - cpu) / clients * 1000:.0f} ms of CPU a request; "
            f"peak memory {peak:.0f} MiB"
        )
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=60)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--waves", type=int, default=5)
    arguments = parser.parse_args()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard % 2**63, 8192), hard))
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}; N = {N}")
    context = multiprocessing.get_context("spawn")
    pipe, theirs = context.Pipe()

    def probe():
        pipe.send(True)
        return pipe.recv()

    with running(make_upstream()) as url:
        process = context.Process(target=run_proxy, args=(url, theirs), daemon=True)
        process.start()
        try:
            proxy, upstream = pipe.recv(), int(url.rpartition(":")[2])
            asyncio.run(latency(proxy, upstream, probe, arguments.requests))
            faults = asyncio.run(load(proxy, probe, arguments.clients, arguments.waves))
        finally:
            process.kill()
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
