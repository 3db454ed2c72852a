"""Tell what kind of thing a user passed as an image, and get its bytes."""

import base64
import os
import struct
import time
from pathlib import Path

from finegrade.content import Image
from finegrade.errors import InputError, needs_extra
from finegrade.media import limits

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff"})
VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi"})


def is_media(path: str | os.PathLike[str]) -> bool:
    """Whether the file's extension is that of an image or a video."""
    return os.path.splitext(path)[1].lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES


def load_images(source: object, frames: int = 10) -> tuple[Image, ...]:
    """Load None, one source or a list of them as encoded pictures.

    A source is a path, an http(s) URL, a data: URI, bytes, a PIL image or an array. A video, an
    animation or an array of frames becomes exactly `frames` evenly spaced pictures, from its
    first to its last, so that its length does not show.
    """
    if source is None:
        return ()
    if not isinstance(frames, int) or not 1 <= frames <= limits.MAX_FRAMES:
        raise InputError(f"frames must be from 1 to {limits.MAX_FRAMES}, not {frames!r}")
    sources = source if isinstance(source, list | tuple) else [source]
    return tuple(image for one in sources for image in _load(one, frames))


def _load(source: object, frames: int) -> list[Image]:
    if isinstance(source, Image):
        return [source]
    with needs_extra("vision", "Reading images and video"):
        from finegrade.media import pictures
    try:
        if isinstance(source, str | os.PathLike | bytes | bytearray | memoryview):
            return pictures.from_bytes(_read(source), frames)
        return pictures.from_object(source, frames)
    except (OSError, ValueError) as error:
        raise _unreadable(source, error) from error
    # Pillow's decoders raise these when the frames of an animation break off.
    except (EOFError, IndexError, SyntaxError, struct.error) as error:
        raise _unreadable(source, "it is damaged or unfinished") from error


def _unreadable(source: object, cause: object) -> InputError:
    named = isinstance(source, str | os.PathLike)
    # A URL's query may hold a signature.
    name = str(source).partition("?")[0][:200] if named else f"the {type(source).__name__}"
    return InputError(f"Cannot read {name} as an image or a video: {cause}")


def _read(source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        limits.check_bytes(len(source))
        return bytes(source)
    if isinstance(source, str) and source.startswith("data:"):
        return _read(base64.b64decode(source.partition(",")[2]))
    if isinstance(source, str) and source.lower().startswith(("http://", "https://")):
        return _download(source)
    path = Path(source).expanduser()
    limits.check_bytes(path.stat().st_size)
    if not path.is_file():
        raise InputError("it is not a file")
    return path.read_bytes()


def _download(url: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    deadline = time.monotonic() + limits.DOWNLOAD_SECONDS
    request = Request(url, headers={"User-Agent": "finegrade"})
    data = bytearray()
    try:
        with urlopen(request, timeout=limits.DOWNLOAD_SECONDS) as response:
            limits.check_bytes(int(response.headers.get("Content-Length", 0)))
            while chunk := response.read1(2**20):
                data += chunk
                limits.check_bytes(len(data))
                if time.monotonic() > deadline:
                    raise InputError(f"the download took over {limits.DOWNLOAD_SECONDS} s")
    except HTTPException as error:
        raise InputError(f"the download failed ({type(error).__name__})") from error
    return bytes(data)
