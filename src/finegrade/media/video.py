"""Take evenly spaced frames from a video."""

from collections import Counter
from collections.abc import Iterator
from io import BytesIO

import av
import PIL.Image
from av.container import InputContainer

from finegrade.errors import InputError
from finegrade.media import limits
from finegrade.media.spacing import evenly_spaced

# Playlist formats would make FFmpeg open the files and URLs that they name.
CONTAINERS = "mov,mp4,matroska,webm,avi"


def read_frames(data: bytes, frames: int) -> Iterator[PIL.Image.Image]:
    """Exactly `frames` pictures, upright, from the video's first frame to its last."""
    try:
        # Headers often lack or misstate the number of frames. Counting packets decodes nothing.
        with _open(data) as video:
            length = sum(bool(p.size) and not p.is_discard for p in video.demux(video=0))
        if length > limits.MAX_VIDEO_FRAMES:
            raise InputError(f"it has over {limits.MAX_VIDEO_FRAMES:,} frames. Shorten it")
        wanted = Counter(evenly_spaced(length, frames))
        frame = None
        with _open(data) as video:
            for index, frame in enumerate(video.decode(video=0)):
                if index in wanted:
                    yield from [_upright(frame)] * wanted.pop(index)
            if frame is None:
                raise InputError("it has no frames")
            yield from (_upright(frame) for _ in wanted.elements())
    except av.FFmpegError as error:
        raise InputError(
            "it is damaged, or not PNG, JPEG, WebP, GIF, BMP, TIFF, MP4, MOV, MKV, WebM or AVI"
        ) from error


def _open(data: bytes) -> InputContainer:
    video = av.open(BytesIO(data), "r", container_options={"format_whitelist": CONTAINERS})
    if not video.streams.video:
        raise InputError("it has no video stream")
    codec = video.streams.video[0].codec_context
    if codec is None:
        raise InputError("its codec is unknown. Convert it to H.264")
    limits.check_pixels(codec.width, codec.height)
    return video


def _upright(frame: av.VideoFrame) -> PIL.Image.Image:
    picture = PIL.Image.fromarray(frame.to_ndarray(format="rgb24"))
    return picture.rotate(frame.rotation, expand=True)
