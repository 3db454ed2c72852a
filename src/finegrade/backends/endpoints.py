"""Every provider is a row of data. Users may change rows and add their own."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from finegrade.errors import InputError
from finegrade.usage import Price

Fields = Mapping[str, Any]
VERTEX_URL = "https://aiplatform.googleapis.com"


@dataclass(frozen=True)
class Endpoint:
    """Where a provider is, and how it differs from the others. docs/providers.md has details."""

    name: str
    url: str = ""
    url_variable: str = ""
    key_variables: tuple[str, ...] = ()
    hosted: bool = False  # it needs a key and a model's name, and is not asked what it serves
    wire: Literal[
        "chat", "ollama", "anthropic", "gemini", "openai-decisions", "gemini-decisions"
    ] = "chat"
    vertex: bool = False
    default_model: str = ""
    owned_by: str = ""  # how its list of models gives it away
    extra: Fields = field(default_factory=dict)
    thinking_off: Fields = field(default_factory=dict)
    thinking_on: Fields | None = None  # None: `thinking_off` holds even for a reasoned reply
    thinking_room: int = 8192  # tokens added to the output limit of a model that thinks
    prefill: bool | None = None
    prefill_fields: Fields = field(default_factory=dict)
    prefix_path: str = ""  # a route of its own for prefills, which marks them with `prefix`
    top_logprobs: int = 20  # for a Decisions endpoint, the most levels
    integer_logprobs: bool = False
    named_tokens: Literal["", "vllm", "sglang"] = ""
    limit_field: str = "max_tokens"
    temperature: bool = True
    images: bool = True
    breakpoints: bool = False
    routing_field: str = ""
    warmups: int = 1
    concurrency: int = 64
    context: int | None = None
    price_list: str = ""  # the provider's id in genai-prices
    price: Price | None = None

    def __post_init__(self) -> None:
        if self.concurrency < 1 or min(self.top_logprobs, self.warmups, self.thinking_room) < 0:
            raise ValueError("concurrency must be at least 1, and no count may be negative")

    @property
    def decides(self) -> bool:
        """Whether it returns a distribution in place of text."""
        return self.wire.endswith("-decisions")


_COMPATIBLE = Endpoint(
    "compatible",
    url_variable="OPENAI_BASE_URL",
    key_variables=("OPENAI_API_KEY",),
    thinking_off={"chat_template_kwargs": {"enable_thinking": False}},
    thinking_on={},
    prefill_fields={"continue_final_message": True, "add_generation_prompt": False},
)
_OPENAI = Endpoint(
    "openai",
    url="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    key_variables=("OPENAI_API_KEY",),
    hosted=True,
    default_model="gpt-6-luna",
    thinking_off={"reasoning_effort": "none"},  # any other effort withholds logprobs
    prefill=False,
    limit_field="max_completion_tokens",
    breakpoints=True,
    routing_field="prompt_cache_key",
    price_list="openai",
)
_DEEPSEEK = Endpoint(
    "deepseek",
    url="https://api.deepseek.com",
    url_variable="DEEPSEEK_BASE_URL",
    key_variables=("DEEPSEEK_API_KEY",),
    hosted=True,
    default_model="deepseek-flash",
    thinking_off={"thinking": {"type": "disabled"}},
    thinking_on={"thinking": {"type": "enabled"}},
    thinking_room=28672,
    prefill=True,
    prefix_path="/beta/chat/completions",
    warmups=2,  # it stores a shared prefix once two requests have parted ways after it
    price_list="deepseek",
)
_GEMINI = Endpoint(
    "gemini",
    url="https://generativelanguage.googleapis.com",
    url_variable="GOOGLE_GEMINI_BASE_URL",
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    hosted=True,
    wire="gemini",
    default_model="gemini-3.5-flash-lite",
    thinking_off={"thinking_config": {"thinking_budget": 0}},
    prefill=False,
    price_list="google",
)


def _served(name: str, url: str, **differences: Any) -> Endpoint:
    """A server that users run themselves."""
    variables: dict[str, Any] = {"url_variable": f"{name.upper()}_BASE_URL"}
    variables |= {"key_variables": (f"{name.upper()}_API_KEY",), "owned_by": name, "prefill": True}
    return replace(_COMPATIBLE, name=name, url=url, **variables | differences)


def _hosted(name: str, url: str, **differences: Any) -> Endpoint:
    """A service that hosts open models."""
    variables = f"{name.upper()}_BASE_URL", (f"{name.upper()}_API_KEY",)
    return Endpoint(name, url, *variables, hosted=True, price_list=name, **differences)


_ROWS = (
    _COMPATIBLE,
    _OPENAI,
    replace(
        _OPENAI, name="openai-decisions", wire="openai-decisions", thinking_off={}, top_logprobs=10
    ),
    replace(
        _OPENAI,
        name="azure",
        url="",
        url_variable="AZURE_OPENAI_ENDPOINT",
        key_variables=("AZURE_OPENAI_API_KEY",),
        default_model="",
        price_list="azure",
    ),
    _DEEPSEEK,
    replace(_DEEPSEEK, name="deepseek-no-thinking", thinking_on=None),
    _GEMINI,
    replace(
        _GEMINI,
        name="gemini-decisions",
        wire="gemini-decisions",
        default_model="gemini-decision-1",
        thinking_off={},
        top_logprobs=255,
    ),
    replace(
        _GEMINI,
        name="vertex",
        url=VERTEX_URL,
        url_variable="GOOGLE_VERTEX_BASE_URL",
        key_variables=("VERTEX_API_KEY",),
        vertex=True,
    ),
    _hosted(
        "anthropic",
        "https://api.anthropic.com",
        wire="anthropic",
        default_model="claude-haiku-5-5",
        thinking_off={"thinking": {"type": "disabled"}},
        prefill=False,
        top_logprobs=0,
        temperature=False,
        breakpoints=True,
        concurrency=16,
    ),
    _hosted(
        "together",
        "https://api.together.xyz/v1",
        thinking_off={"reasoning": {"enabled": False}},
        thinking_on={},
        integer_logprobs=True,
    ),
    _hosted(
        "fireworks",
        "https://api.fireworks.ai/inference/v1",
        extra={"context_length_exceeded_behavior": "error"},
        thinking_off={"reasoning_effort": "none"},
        thinking_on={},
        top_logprobs=5,
        routing_field="prompt_cache_key",
    ),
    _hosted(
        "openrouter",
        "https://openrouter.ai/api/v1",
        extra={
            "provider": {"require_parameters": True},
            "plugins": [{"id": "context-compression", "enabled": False}],
        },
        thinking_off={"reasoning": {"effort": "none"}},
        routing_field="session_id",
    ),
    _served("vllm", "http://localhost:8000/v1", named_tokens="vllm"),
    _served("sglang", "http://localhost:30000/v1", named_tokens="sglang"),
    _served("llamacpp", "http://localhost:8080/v1", concurrency=8),
    _served(
        "ollama",
        "http://localhost:11434/v1",
        url_variable="OLLAMA_HOST",
        wire="ollama",
        owned_by="library",
        thinking_off={"think": False},
        prefill=None,  # it depends on the model's template
        concurrency=4,
    ),
)

ENDPOINTS: dict[str, Endpoint] = {row.name: row for row in _ROWS}


def add_endpoint(name: str, *, like: str | None = None, **fields: Any) -> Endpoint:
    """Change the provider `name`, or add it as a copy of `like` with these fields of `Endpoint`."""
    ENDPOINTS[name] = _derive(ENDPOINTS, name, like, fields)
    return ENDPOINTS[name]


def current_endpoints() -> dict[str, Endpoint]:
    """`ENDPOINTS`, with the changes in the TOML file that FINEGRADE_ENDPOINTS names."""
    rows = dict(ENDPOINTS)
    if path := os.environ.get("FINEGRADE_ENDPOINTS"):
        import tomllib

        try:
            for name, table in tomllib.loads(Path(path).read_text("utf-8-sig")).items():
                if not isinstance(table, dict):
                    raise InputError(f"'{name}' must be under a heading such as [vllm]")
                rows[name] = _derive(rows, name, table.pop("like", None), table)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot use {path}, from FINEGRADE_ENDPOINTS: {error}") from error
    return rows


def _derive(rows: Mapping[str, Endpoint], name: str, like: object, fields: Fields) -> Endpoint:
    import msgspec

    base = rows.get(str(like)) if like else rows.get(name, _COMPATIBLE)
    if base is None:
        raise InputError(f"'{name}' is like '{like}', which is none of: {', '.join(rows)}")
    if unknown := fields.keys() - vars(base).keys():
        raise InputError(f"'{min(unknown)}' is not an endpoint's field: {', '.join(vars(base))}")
    if base.name != name and (not like or "url" in fields or "url_variable" in fields):
        # Another address must not inherit the key of the row that it copies.
        base = replace(base, url="", url_variable="", key_variables=(), owned_by="")
    try:
        return msgspec.convert(msgspec.to_builtins(vars(base) | {**fields, "name": name}), Endpoint)
    except (TypeError, msgspec.ValidationError) as error:
        raise InputError(f"Endpoint '{name}': {error}") from error
