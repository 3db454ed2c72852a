"""Encode pictures in a form that every provider takes."""

from io import BytesIO

import PIL.Image
from PIL import ExifTags, ImageOps

from finegrade.content import Image
from finegrade.errors import InputError, needs_extra
from finegrade.media import limits
from finegrade.media.spacing import evenly_spaced

SENT_AS_IS = {"PNG": "image/png", "JPEG": "image/jpeg", "WEBP": "image/webp"}
FORMATS = [*SENT_AS_IS, "GIF", "BMP", "TIFF"]


def from_bytes(data: bytes, frames: int) -> list[Image]:
    """The picture in an image file's bytes, or the frames of an animation or a video."""
    try:
        picture = PIL.Image.open(BytesIO(data), formats=FORMATS)
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"it has over {limits.MAX_PIXELS:,} pixels. Resize it") from error
    except PIL.UnidentifiedImageError:
        with needs_extra("vision", "Reading video"):
            from finegrade.media.video import read_frames
        return [_encode(frame, "JPEG") for frame in read_frames(data, frames)]
    limits.check_pixels(*picture.size)
    # A phone's photo (MPO) or a TIFF may hold several pictures without being an animation.
    if picture.format in ("GIF", "PNG", "WEBP") and getattr(picture, "is_animated", False):
        indices = evenly_spaced(getattr(picture, "n_frames", 1), frames)
        return [_frame(picture, index) for index in indices]
    picture.load()
    upright = picture.getexif().get(ExifTags.Base.Orientation, 1) == 1
    if picture.format in SENT_AS_IS and upright and picture.mode in ("RGB", "L"):
        return [Image(data, SENT_AS_IS[picture.format])]
    return [_encode(picture, "JPEG" if picture.format in ("JPEG", "MPO") else "PNG")]


def from_object(source: object, frames: int) -> list[Image]:
    """A PIL image, an array of pixels, or an array of frames."""
    if isinstance(source, PIL.Image.Image):
        return [_encode(source, "PNG")]
    if not hasattr(source, "__array__"):
        raise InputError("pass a path, a URL, bytes, a PIL image or an array")
    import numpy as np

    array = np.asarray(source)
    if array.ndim == 4:
        indices = evenly_spaced(len(array), frames)
        return [image for index in indices for image in from_object(array[index], frames)]
    if array.ndim == 3 and array.shape[2] not in (1, 3, 4) and array.shape[0] in (1, 3, 4):
        array = array.transpose(1, 2, 0)
    if array.ndim not in (2, 3) or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"its shape is {array.shape}. Pass height x width x 1, 3 or 4 channels")
    limits.check_pixels(array.shape[1], array.shape[0])
    top = 255 if array.dtype.kind in "iu" else 1
    if array.dtype.kind not in "iufb" or not 0 <= array.min() <= array.max() <= top:
        raise InputError("pixels must be integers from 0 to 255, or floats from 0 to 1")
    pixels = (array if top == 255 else np.rint(array * 255.0)).astype(np.uint8)
    pixels = pixels[:, :, 0] if pixels.shape[2:] == (1,) else pixels
    return [_encode(PIL.Image.fromarray(pixels), "PNG")]


def _frame(animation: PIL.Image.Image, index: int) -> Image:
    animation.seek(index)
    return _encode(animation, "PNG")


def _encode(picture: PIL.Image.Image, kind: str) -> Image:
    limits.check_pixels(*picture.size)
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I;16"):
        picture = picture.convert("I").point(lambda value: value / 257)
    if picture.has_transparency_data:
        # Dropping the alpha channel would turn a plot's clear background black, like its ink.
        page = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(page, picture.convert("RGBA"))
    file = BytesIO()
    picture.convert("RGB").save(file, kind, quality=92)
    return Image(file.getvalue(), SENT_AS_IS[kind])
