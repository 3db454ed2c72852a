"""What the pipeline needs to know of a wire format."""

from typing import Protocol

from finegrade.server.payloads import Json
from finegrade.usage import Usage


class Wire(Protocol):
    KEEPALIVE: bytes

    def metered(self, body: Json) -> Json | None:
        """The request, changed so that its reply reports usage. None if it will as it is."""

    def fold(self, events: list[Json]) -> Json:
        """The reply that a stream spells out. Raises ValueError if the stream broke off."""

    def message(self, reply: Json) -> Json:
        """The assistant's message in a reply."""

    def read_usage(self, usage: Json) -> Usage: ...

    def write_usage(self, usage: Usage) -> Json: ...
