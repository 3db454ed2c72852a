"""Images and video, from wherever users keep them to encoded pictures."""

from finegrade.media.sources import is_media, load_images

__all__ = ["is_media", "load_images"]
