"""A real Ray cluster of two nodes on loopback, in a process of its own."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


@dataclass
class Running:
    environment: dict  # what a command needs to join it
    process: psutil.Process

    def workers(self):
        """Its processes that judge tasks."""
        found = []
        for child in self.process.children(recursive=True):
            try:
                if "MapWorker" in " ".join(child.cmdline()):
                    found.append(child)
            except psutil.NoSuchProcess:
                continue
        return found


@contextmanager
def two_nodes():
    # pytest's folders are too deep for the names of Ray's sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        environment = LOOPBACK | {"RAY_TMPDIR": folder, "RAY_AUTH_MODE": "disabled"}
        with subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[2],
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            address = process.stdout.readline().strip()
            assert address.startswith("127.0.0.1:"), "the cluster did not start"
            yield Running(environment | {"RAY_ADDRESS": address}, psutil.Process(process.pid))


def _serve():
    """Until standard input is closed."""
    from finegrade.cluster.connection import privately

    with privately():
        from ray.cluster_utils import Cluster

        cluster = Cluster(enable_token_auth=False)
        for _ in range(2):
            cluster.add_node(num_cpus=1, include_dashboard=False, no_monitor=True)
        print(cluster.address, flush=True)
        sys.stdin.read()
        cluster.shutdown()


if __name__ == "__main__":
    _serve()
