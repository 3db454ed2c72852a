"""The HTTP service and the best-of-N proxy. They need the `server` extra."""

from finegrade.server.app import create_app
from finegrade.server.running import listen, serve
from finegrade.server.settings import Settings

__all__ = ["Settings", "create_app", "listen", "serve"]
