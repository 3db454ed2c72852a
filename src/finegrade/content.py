"""What a model is shown: text and images, in order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

CHARS_PER_TOKEN = 4
TOKENS_PER_IMAGE = 1000


@dataclass(frozen=True)
class Image:
    """An encoded picture, such as a PNG or JPEG file's bytes."""

    data: bytes = field(repr=False)
    media_type: str


Part = str | Image
Content = tuple[Part, ...]


def encodable(text: str) -> str:
    """Logs and JSON hold halves of surrogate pairs, which UTF-8 cannot carry."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode(errors="replace").decode()
    return text


def text_of(parts: Iterable[Part]) -> str:
    """The parts as one string, with a marker in place of each image."""
    return "".join([encodable(part) if isinstance(part, str) else "[image]" for part in parts])


def prefix_keys(model: str, parts: Iterable[Part]) -> Iterator[int]:
    """A key for the prompt up to the end of each part, equal where a model's cache could serve."""
    key = hash(model)
    for part in parts:
        yield (key := hash((key, part)))


def estimate_tokens(parts: Iterable[Part]) -> int:
    """A rough count for planning, made without any model's tokenizer."""
    return round(
        sum(len(p) / CHARS_PER_TOKEN if isinstance(p, str) else TOKENS_PER_IMAGE for p in parts)
    )
