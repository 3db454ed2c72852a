"""Which frames of a sequence to show."""

from finegrade.errors import InputError


def evenly_spaced(length: int, frames: int) -> list[int]:
    """`frames` indices from the first to the last. A short sequence repeats some of them."""
    if length < 1:
        raise InputError("it has no frames")
    if frames == 1:
        return [length - 1]
    return [round(i * (length - 1) / (frames - 1)) for i in range(frames)]
