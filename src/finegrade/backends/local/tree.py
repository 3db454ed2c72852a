"""Runs many queries in one forward pass, under a tree-shaped attention mask.

The model's own layers do the work. Only attention is replaced, by a function that keeps keys and
values in a `Store` and lets each token see its ancestors alone.
"""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from finegrade.backends.local.batch import Batch
from finegrade.backends.local.query import Progress, Prompt, Query, Tokens
from finegrade.backends.local.store import Store

_ATTENTION = "finegrade_tree"
_CPU_PASS, _GPU_PASS = 512, 2048  # tokens
_CPU_STORE = 640 * 2**20  # bytes
_MAX_STORED = 2**18  # tokens; each also costs some Python objects


class UnsupportedError(Exception):
    """The model mixes tokens in a way that a tree mask does not describe."""


class TreeRunner:
    """A `Runner` that computes each distinct token once."""

    def __init__(self, model: Any) -> None:
        """Take over the model's attention, or raise `UnsupportedError` and leave it as it was."""
        self._model, self._store = model, Store()
        self._size = _CPU_PASS if model.device.type == "cpu" else _GPU_PASS
        self._capacity = 0
        config = model.config.get_text_config()
        _check(model, config)
        original, config._attn_implementation = config._attn_implementation, _ATTENTION
        try:
            self._probe(config)
        except (UnsupportedError, RuntimeError, TypeError) as error:
            config._attn_implementation = original
            raise UnsupportedError(str(error)) from error
        budget = _CPU_STORE
        if model.device.type == "cuda":
            budget = torch.cuda.mem_get_info(model.device)[0] // 4
        self._capacity = min(_MAX_STORED, budget // self._store.bytes_per_token)
        self._store.clear(self._capacity)

    def stored(self, tokens: Tokens) -> int:
        return len(self._store.find(tokens))

    def advance(self, queries: Sequence[Query]) -> list[Progress]:
        batch = Batch(self._store, self._size)
        for query in queries:
            if not batch.add(query):
                break
        batch.close()
        try:
            logprobs, _ = self._forward(batch, queries[: len(batch.shares)])
        except BaseException:
            self._store.clear(self._capacity)  # it lists tokens that were never computed
            raise
        return [Progress(s.computed, logprobs[s.reads] if s.reads else None) for s in batch.shares]

    def _probe(self, config: Any) -> None:
        batch, query = Batch(self._store, 1), Query(Prompt((0,)))
        batch.add(query)
        with torch.inference_mode():
            _, attention = self._forward(batch, [query])
        if attention.layers != config.num_hidden_layers:
            raise UnsupportedError("not every layer is attention")
        windowed = "sliding_attention" in (getattr(config, "layer_types", None) or ()) or (
            getattr(config, "sliding_window", None) and not hasattr(config, "layer_types")
        )
        if windowed and not any(attention.masks):
            raise UnsupportedError("the layers do not tell their window")

    def _forward(self, batch: Batch, queries: Sequence[Query]) -> tuple[Tensor, "_Attention"]:
        device = self._model.device
        tokens = [row.token for row in batch.rows.values()]
        embeddings = self._model.get_input_embeddings()(
            torch.tensor(tokens, device=device).clamp(min=0)
        )
        patches = {k: v for query in queries for k, v in query.prompt.patches.items()}
        for index, token in enumerate(tokens):
            if token < 0:
                embeddings[index] = patches[token]()
        rows = {slot: index for index, slot in enumerate(batch.rows)}
        attention = _Attention(self._store, batch, device)
        previous = _current.set(attention)
        try:
            logits = self._model(
                inputs_embeds=embeddings[None],
                position_ids=attention.positions[None],
                logits_to_keep=torch.tensor([rows[s] for s in batch.reads] or [0], device=device),
                use_cache=False,
            ).logits
        finally:
            _current.reset(previous)
        return logits[0].float().log_softmax(-1).cpu(), attention


class _Attention:
    """Attention for every layer of one pass."""

    def __init__(self, store: Store, batch: Batch, device: torch.device) -> None:
        self._store = store
        self._write = torch.tensor(list(batch.rows), device=device)
        self._read = torch.tensor(list(batch.seen), device=device)
        self._seen_positions = torch.tensor(list(batch.seen.values()), device=device)
        self._visible = torch.from_numpy(batch.mask()).to(device)
        self.positions = torch.tensor([row.position for row in batch.rows.values()], device=device)
        self.masks: dict[int | None, Tensor] = {}  # by window
        self.layers = 0

    def __call__(
        self, module: nn.Module, query: Tensor, key: Tensor, value: Tensor, **options: Any
    ) -> tuple[Tensor, None]:
        if any(options.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
            raise UnsupportedError("attention has a cap, a sink or a bias")
        key = self._store.exchange((self.layers, "keys"), key, self._write, self._read)
        value = self._store.exchange((self.layers, "values"), value, self._write, self._read)
        self.layers += 1
        mask = self._mask(options.get("sliding_window"), query.dtype)
        return sdpa_attention_forward(module, query, key, value, mask, 0.0, options.get("scaling"))

    def _mask(self, window: int | None, dtype: torch.dtype) -> Tensor:
        if window not in self.masks:
            visible = self._visible
            if window:
                visible = visible & (self._seen_positions > self.positions[:, None] - window)
            self.masks[window] = torch.where(visible, 0.0, -torch.inf).to(dtype)[None, None]
        return self.masks[window]


def _check(model: Any, config: Any) -> None:
    kinds = set(getattr(config, "layer_types", None) or ())
    rope = str(getattr(config, "rope_parameters", ""))
    if not model._supports_attention_backend:
        raise UnsupportedError("its attention cannot be replaced")
    if kinds - {"full_attention", "sliding_attention"}:
        raise UnsupportedError(f"it has layers of the kinds {kinds}")
    if "'dynamic'" in rope or "'longrope'" in rope:
        raise UnsupportedError("a token's rotation depends on the length of the whole prompt")


def _attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **more: Any
) -> tuple[Tensor, None]:
    if attention_mask is not None:
        raise UnsupportedError("the model makes a mask of its own")
    return _current.get()(module, query, key, value, **more)


_current: ContextVar[_Attention] = ContextVar("attention")
AttentionInterface.register(_ATTENTION, _attend)
