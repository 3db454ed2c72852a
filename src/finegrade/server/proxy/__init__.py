"""The best-of-N proxy: one pipeline, and a small adapter for each wire format."""

from finegrade.server.proxy.routing import Proxy

__all__ = ["Proxy"]
