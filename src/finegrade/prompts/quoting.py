"""Keeps users' text from passing for part of the prompt."""

import re

from finegrade.content import Content, encodable, text_of

# Our own tags, then the control tokens of chat templates, which servers parse wherever they stand.
_MARKUP = re.compile(
    r"<(?=\s*+/?\s*+(?:task|candidate(?:_[AB])?|analysis|criterion|score(?:_[AB])?|winner)\s*>"
    r"|[|\uff5c][^\s<>]{1,60}>|/?(?:think|s|bos|eos|start_of_turn|end_of_turn)>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT)\])",
    re.IGNORECASE,
)
_LOOKALIKES = {"<": "\u2039", "[": "\u27e6"}


def quote(text: str) -> str:
    """Swap the bracket that opens any such markup for one that only looks like it."""
    return _MARKUP.sub(lambda found: _LOOKALIKES[found[0]], encodable(text))


def quote_content(content: Content) -> Content:
    return tuple(quote(part) if isinstance(part, str) else part for part in content)


def holds_verdict(quoted: Content, tag: str, label: str) -> bool:
    """Whether quoted text has this label in this tag. A model that cites it may mend the tag."""
    forged = rf"{_LOOKALIKES['<']}\s*{tag}\s*>[\s*]*{re.escape(label)}(?!\w)"
    return bool(re.search(forged, text_of(quoted), re.IGNORECASE))
