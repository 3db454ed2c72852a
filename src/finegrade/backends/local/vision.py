"""Pictures as runs of tokens whose embeddings come from the model's image encoder."""

import functools
import hashlib
import io
from typing import Any

import torch
import transformers
from torch import Tensor

from finegrade.backends.local.checkpoint import Checkpoint
from finegrade.backends.local.query import Prompt
from finegrade.content import Image
from finegrade.errors import InputError, SetupError, needs_extra

# These treat a patch like a word. Others give it 2-D positions or let it see later patches.
_FAMILIES = ("idefics3", "smolvlm")
_PATCH_BITS = 16


class Vision:
    """What a model can see, which for most models is nothing."""

    def __init__(self, checkpoint: Checkpoint, model: Any) -> None:
        self._checkpoint, self._model = checkpoint, model
        self._multimodal = hasattr(model.config, "vision_config")
        self._prepare = functools.lru_cache(maxsize=8)(self._process)
        self._features = functools.lru_cache(maxsize=64)(self._embed)
        self._encode = functools.lru_cache(maxsize=256)(self._tokenize)

    def chat_template(self) -> str | None:
        """The template that a multimodal model keeps apart from its tokenizer."""
        if not self._multimodal:
            return None
        settings, extra = transformers.ProcessorMixin.get_processor_dict(
            self._checkpoint.source, revision=self._checkpoint.revision
        )
        template: str | None = settings.get("chat_template") or extra.get("chat_template")
        return template

    def content(self, text: str) -> str | list[dict[str, str]]:
        """A message's content in the form that the model's template expects."""
        return [{"type": "text", "text": text}] if self._multimodal else text

    def encode(self, image: Image) -> Prompt:
        """A picture's tokens. The encoder runs only if the store turns out not to hold them."""
        if self._model.config.model_type not in _FAMILIES:
            problem = "cannot be shown images here" if self._multimodal else "reads only text"
            raise InputError(
                f"The model {self._checkpoint.source} {problem}, and was given an image. Use a "
                "hosted vision model, or a SmolVLM or Idefics3 one such as "
                "local:HuggingFaceTB/SmolVLM-256M-Instruct."
            )
        return self._encode(image)

    @functools.cached_property
    def _processor(self) -> Any:
        try:
            return transformers.AutoProcessor.from_pretrained(  # type: ignore[no-untyped-call]
                self._checkpoint.source, revision=self._checkpoint.revision, trust_remote_code=False
            )
        except (ImportError, OSError, ValueError) as error:
            raise SetupError(f"Cannot load the model's image processor: {error}") from error

    def _tokenize(self, image: Image) -> Prompt:
        name = int.from_bytes(hashlib.sha256(image.data).digest()) % 2 ** (62 - _PATCH_BITS)
        tokens: list[int] = []
        patches: dict[int, functools.partial[Tensor]] = {}
        for token in self._prepare(image)["input_ids"][0].tolist():
            if token == self._model.config.image_token_id:
                token = ~(name << _PATCH_BITS | len(patches))
                patches[token] = functools.partial(self._patch, image, len(patches))
            tokens.append(token)
        return Prompt(tuple(tokens), patches)

    def _process(self, image: Image) -> Any:
        with needs_extra("vision", "Showing images to the embedded engine"):
            import PIL.Image
        try:
            picture = PIL.Image.open(io.BytesIO(image.data)).convert("RGB")
        except (OSError, PIL.Image.DecompressionBombError) as error:
            raise InputError(f"Cannot read an image of type {image.media_type}: {error}") from error
        # Left alone, the processor would blow a small frame up into 17 tiles.
        sizes = self._processor.image_processor
        tile = sizes.max_image_size["longest_edge"]
        edge = min(max(*picture.size, tile), sizes.size["longest_edge"])
        return self._processor(
            text=self._processor.image_token,
            images=[picture],
            size={"longest_edge": edge},
            do_image_splitting=edge > tile,
            add_special_tokens=False,
            return_tensors="pt",
        )

    def _patch(self, image: Image, index: int) -> Tensor:
        return self._features(image)[index]

    def _embed(self, image: Image) -> Tensor:
        inputs = self._prepare(image).to(self._model.device)
        pixels, masks = inputs["pixel_values"], inputs["pixel_attention_mask"]
        tiles = zip(pixels.split(1, dim=1), masks.split(1, dim=1), strict=True)
        features = [self._model.get_image_features(*tile).pooler_output[0] for tile in tiles]
        return torch.cat(features)
