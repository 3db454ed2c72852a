"""The embedded engine: a transformers model in this process, with exact label probabilities."""

from finegrade.backends.local.backend import DEFAULT_MODEL, LocalBackend

__all__ = ["DEFAULT_MODEL", "LocalBackend"]
