"""Lays a request out as the model was trained to see it."""

import uuid
from typing import Any

from jinja2 import TemplateError

from finegrade.backends.local.query import Prompt
from finegrade.backends.local.tokens import Vocabulary
from finegrade.backends.local.vision import Vision
from finegrade.backends.protocol import Request
from finegrade.content import Image

_PICTURE = uuid.uuid4().hex  # holds a picture's place while the template runs


class Chat:
    """A model's chat template, or plain paragraphs where it has none."""

    def __init__(self, vocabulary: Vocabulary, vision: Vision) -> None:
        self._vocabulary, self._vision = vocabulary, vision
        self._tokenizer = vocabulary.tokenizer
        self._template = self._tokenizer.chat_template or vision.chat_template()
        self._has_system_role = bool(self._template) and self._shows_system()

    def encode(self, request: Request) -> Prompt:
        """The whole prompt, up to the end of the prefill."""
        vocabulary, parts = self._vocabulary, (*request.shared, request.question)
        pictures = [self._vision.encode(part) for part in parts if isinstance(part, Image)]
        user = "".join(_PICTURE if isinstance(part, Image) else part for part in parts)
        text = self._render(
            vocabulary.defuse(request.system), vocabulary.defuse(user), request.reasoning
        )
        first, *rest = (text + vocabulary.defuse(request.prefill)).split(_PICTURE)
        tokens = list(vocabulary.encode(first))
        for picture, after in zip(pictures, rest, strict=True):
            tokens += picture.tokens + vocabulary.continuation(after)
        return Prompt(tuple(tokens), {k: v for p in pictures for k, v in p.patches.items()})

    def _render(self, system: str, user: str, reasoning: bool) -> str:
        if system and not self._has_system_role:
            system, user = "", f"{system}\n\n{user}"
        if not self._template:
            starts = self._tokenizer.encode("a")[0] == self._tokenizer.bos_token_id
            return f"{self._tokenizer.bos_token if starts else ''}{user}\n\n"
        text = self._apply(system, user, reasoning)
        if not reasoning and text.rstrip().endswith("<think>"):  # some templates always open it
            text += "</think>\n\n"
        return text

    def _apply(self, system: str, user: str, reasoning: bool) -> str:
        turns = [("system", system), ("user", user)] if system else [("user", user)]
        messages: list[dict[str, Any]] = [
            {"role": role, "content": self._vision.content(text)} for role, text in turns
        ]
        return str(
            self._tokenizer.apply_chat_template(
                messages,
                chat_template=self._template,
                add_generation_prompt=True,
                enable_thinking=reasoning,
                tokenize=False,
            )
        )

    def _shows_system(self) -> bool:
        try:
            return _PICTURE in self._apply(_PICTURE, "text", reasoning=False)
        except TemplateError:
            return False
