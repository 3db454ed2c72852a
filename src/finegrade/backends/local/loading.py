"""Loads a checkpoint onto a device, and picks the way to run it."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import nn

from finegrade.backends.local.checkpoint import Checkpoint
from finegrade.backends.local.plain import PlainRunner
from finegrade.backends.local.query import Runner
from finegrade.backends.local.tree import TreeRunner, UnsupportedError
from finegrade.backends.local.vision import Vision
from finegrade.backends.local.widening import widen_at_use
from finegrade.errors import SetupError


@dataclass(frozen=True)
class Loaded:
    """A model that is ready to run."""

    model: Any
    tokenizer: Any
    vision: Vision
    runner: Runner


def load(
    checkpoint: Checkpoint, device: str | None, dtype: str | None, stop: threading.Event
) -> Loaded:
    """Load a model whose forward pass ends early, with an error, once `stop` is set."""
    try:
        try:
            with _quiet():
                tokenizer, model = _read(checkpoint, dtype, local_files_only=True)
        except (OSError, ValueError):
            tokenizer, model = _read(checkpoint, dtype, local_files_only=False)
        model.to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        _interrupt_on(stop, model)
        with _quiet():
            runner = _runner(model, widen=model.device.type == "cpu" and dtype is None)
    except Exception as error:  # transformers, safetensors and torch share no narrower class
        raise SetupError(f"Cannot load the model {checkpoint.source!r}: {error}") from error
    return Loaded(model, tokenizer, Vision(checkpoint, model), runner)


def _read(checkpoint: Checkpoint, dtype: str | None, local_files_only: bool) -> tuple[Any, Any]:
    where: dict[str, Any] = {
        "pretrained_model_name_or_path": checkpoint.source,
        "revision": checkpoint.revision,
        "local_files_only": local_files_only,
        "trust_remote_code": False,
    }
    config = transformers.AutoConfig.from_pretrained(**where)
    causal = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    kind: Any = (
        transformers.AutoModelForImageTextToText
        if not causal and hasattr(config, "vision_config")
        else transformers.AutoModelForCausalLM
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(**where)
    model, report = kind.from_pretrained(**where, dtype=dtype or "auto", output_loading_info=True)
    if missing := sorted(report["missing_keys"]):  # transformers would fill them at random
        raise SetupError(f"it has no weights for {missing[0]}. Is it a causal language model?")
    return tokenizer, model.requires_grad_(False)


def _runner(model: Any, widen: bool) -> Runner:
    if widen:
        widen_at_use(model)
    try:
        return TreeRunner(model)
    except UnsupportedError as reason:
        logging.getLogger("finegrade").info("This model runs one prompt at a time: %s.", reason)
        # Such models may use a layer's weights without calling the layer.
        return PlainRunner(model.float() if widen else model)


def _interrupt_on(stop: threading.Event, model: nn.Module) -> None:
    def check(*_: object) -> None:
        if stop.is_set():
            raise InterruptedError("the program is exiting")

    for layers in model.modules():
        if isinstance(layers, nn.ModuleList):
            for layer in layers:
                layer.register_forward_pre_hook(check)


@contextmanager
def _quiet() -> Iterator[None]:
    log: Any = transformers.logging
    verbosity, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    if bars:
        log.disable_progress_bar()
    try:
        yield
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()
