"""The command `serve`."""

import logging
import os
from typing import Annotated, Any

from typer import Option

from finegrade.cli import output
from finegrade.cli.options import CALIBRATION, CHOOSING, JUDGING, Json, with_options
from finegrade.errors import needs_extra
from finegrade.verifier import Verifier


@with_options(*JUDGING, CALIBRATION, *CHOOSING)
def serve(
    options: dict[str, Any],
    host: Annotated[str, Option(help="Any but loopback needs FINEGRADE_SERVER_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 picks a free one.")] = 8700,
    allow_host: Annotated[
        list[str] | None, Option(help="A DNS name by which clients reach this server.")
    ] = None,
    max_body: Annotated[int, Option(help="The largest request, in MiB.")] = 32,
    max_requests: Annotated[int, Option(help="The most requests under way at once.")] = 256,
    upstream: Annotated[str, Option(help="Also be a best-of-N proxy for this base URL.")] = "",
    n: Annotated[int, Option("-n", "--n", help="Samples for each proxied request.")] = 4,
    max_n: Annotated[int, Option(help="The most samples that a request may ask for.")] = 16,
    keepalive: Annotated[float, Option(help="Seconds between a stream's keep-alives.")] = 10,
    verify_timeout: Annotated[
        float, Option(help="Seconds until the proxy returns a sample unverified.")
    ] = 240,
    own_usage: Annotated[
        bool, Option("--own-usage", help="Leave a reply's usage as it came, not the total.")
    ] = False,
    json: Json = False,
) -> None:
    """Serve the verifier over HTTP, and be a best-of-N proxy.

    --budget holds for the verifier in each request. The upstream gets FINEGRADE_UPSTREAM_KEY,
    or else each client's own key.
    """
    with needs_extra("server", "Serving"):
        from finegrade import server

    settings = server.Settings(
        host=host,
        port=port,
        key=os.environ.get("FINEGRADE_SERVER_KEY", "").strip(),
        allowed_hosts=tuple(allow_host or ()),
        max_body=max_body * 2**20,
        max_requests=max_requests,
        upstream=upstream,
        upstream_key=os.environ.get("FINEGRADE_UPSTREAM_KEY", "").strip(),
        n=n,
        max_n=max_n,
        keepalive=keepalive,
        verify_timeout=verify_timeout,
        own_usage=own_usage,
    )
    app = server.create_app(Verifier(**options), settings)
    logging.getLogger("finegrade.server").setLevel(logging.INFO)
    with server.listen(settings) as listener:
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        output.note(f"Serving on {url}" + (f", best of {n} from {upstream}" if upstream else ""))
        if json:
            output.print_json({"url": url})
        server.serve(app, listener)
