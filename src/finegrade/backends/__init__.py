"""Back ends: each sends one request to one kind of model."""

from finegrade.backends.endpoints import ENDPOINTS, Endpoint, add_endpoint
from finegrade.backends.protocol import Backend, PlainToken, Profile, Reply, Request, Token
from finegrade.backends.registry import open_backend

__all__ = [
    "ENDPOINTS",
    "Backend",
    "Endpoint",
    "PlainToken",
    "Profile",
    "Reply",
    "Request",
    "Token",
    "add_endpoint",
    "open_backend",
]
