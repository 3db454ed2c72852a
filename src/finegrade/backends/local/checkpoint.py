"""Which model a name means, found out without importing torch or reading weights."""

import hashlib
import json
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from finegrade.errors import SetupError, needs_extra

_MODEL_FILES = {".bin", ".jinja", ".json", ".model", ".safetensors", ".txt"}
_CONTEXT_FIELDS = ("max_position_embeddings", "n_positions", "max_seq_len")


@dataclass(frozen=True)
class Checkpoint:
    """One version of a model's files."""

    source: str  # a hub name, or a folder's absolute path
    revision: str  # a hub commit, or a digest of the folder's listing
    context: int | None


def locate(model: str) -> Checkpoint:
    """Find a folder or a hub model. At most its `config.json` is downloaded."""
    with needs_extra("local", "The embedded engine, which runs unless you name another model,"):
        for package in ("torch", "transformers"):
            if find_spec(package) is None:
                raise ImportError(f"No module named {package!r}")
    folder = Path(model).expanduser()
    try:
        if folder.is_dir():
            source, revision = str(folder.resolve()), _digest(folder)
        else:
            folder = _snapshot(model)
            source, revision = model, folder.name
        config = json.loads((folder / "config.json").read_bytes())
    except Exception as error:  # the hub client lets its HTTP library's errors through
        raise SetupError(
            f"Cannot find the model {model!r}. Give a Hugging Face name such as 'owner/model', or "
            f"a folder that holds a config.json. A gated model needs HF_TOKEN. ({error})"
        ) from error
    text = config.get("text_config") or config
    return Checkpoint(source, revision, next((text[f] for f in _CONTEXT_FIELDS if f in text), None))


def _snapshot(model: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    config = try_to_load_from_cache(model, "config.json")
    return Path(config if isinstance(config, str) else hf_hub_download(model, "config.json")).parent


def _digest(folder: Path) -> str:
    files = {path.name: path.stat() for path in folder.iterdir() if path.suffix in _MODEL_FILES}
    listing = sorted((name, stat.st_size, stat.st_mtime_ns) for name, stat in files.items())
    return hashlib.sha256(repr(listing).encode()).hexdigest()[:40]
