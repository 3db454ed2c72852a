"""How large an image or a video may be."""

from finegrade.errors import InputError

MAX_BYTES = 512 * 2**20
MAX_PIXELS = 64_000_000
MAX_FRAMES = 256
MAX_VIDEO_FRAMES = 500_000
DOWNLOAD_SECONDS = 120


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it is over the limit of {MAX_BYTES // 2**20} MiB. Make it smaller")


def check_pixels(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"it has {width} x {height} pixels. Resize it to 1 to {MAX_PIXELS:,}")
