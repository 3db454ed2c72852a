"""Joins the cluster at RAY_ADDRESS, or starts a private one."""

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from unittest.mock import patch

from finegrade.errors import SetupError, needs_extra

# Ray reads some of these as it is imported.
_PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: use loopback addresses
    "RAY_worker_niceness": "0",  # at Ray's default of 15, any other busy program starves them
}
_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_DISABLE_PROGRESS_BARS": "1"}


@contextmanager
def privately() -> Iterator[None]:
    """Nodes that start in this block use loopback addresses, and call no other host."""
    # Even with the dashboard and usage statistics off, the head's API server asks cloud metadata
    # addresses which cloud it is in, and reports to Ray's makers. No option leaves it out.
    with patch.dict(os.environ, _PRIVATE | _QUIET):
        _import_ray()
        with patch("ray._private.node.Node.start_api_server"):
            yield


@contextmanager
def connected() -> Iterator[None]:
    """A connection that the caller has made already is used, and left open."""
    address = os.environ.get("RAY_ADDRESS") or "local"
    with privately() if address == "local" else patch.dict(os.environ, _QUIET):
        _import_ray()
        import ray

        if ray.is_initialized():
            yield
            return
        try:
            ray.init(
                address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR
            )
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            advice = "" if address == "local" else "\nUnset RAY_ADDRESS to run on this machine."
            raise SetupError(
                f"Ray cannot start with RAY_ADDRESS={address}: {error}{advice}"
            ) from error
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        with _notices_on_stderr():
            try:
                yield
            finally:
                ray.shutdown()


def _notices_on_stderr() -> AbstractContextManager[object]:
    """Ray prints a worker's death on standard output, where it would break the JSON Lines."""
    from ray._private.worker import print_to_stdstream

    def redirected(data: dict[str, object], ignore_prefix: bool) -> None:
        print_to_stdstream(data | {"is_err": True}, ignore_prefix)

    return patch("ray._private.worker.print_to_stdstream", redirected)


def _import_ray() -> None:
    with needs_extra("ray", "Running on Ray"):
        import ray.data  # noqa: F401
