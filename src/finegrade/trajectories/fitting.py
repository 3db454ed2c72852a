"""Cut content down to a size, keeping what says most about how a run went."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from finegrade.content import Content, Image, Part, text_of
from finegrade.trajectories import markers
from finegrade.trajectories.render import joined

PIECE_CHARS = 240
ENDING_SHARE = 0.25
OPENING_SHARE = 0.03
WEIGHTS = {"call": 6.0, "error": 6.0, "user": 6.0, "patch": 6.0, "thinking": 0.25}
"""How much more of a block of each kind is kept than of a tool's result."""
NOTABLE_WEIGHT = 4.0

_FITS_KEPT = 32  # every reading of a candidate asks for the same cut
_PIECE = re.compile(rf"[^\n]{{0,{PIECE_CHARS}}}\n|[^\n]{{1,{PIECE_CHARS}}}")
_NOTABLE = re.compile(
    r"^\s*\$ |error|exception|traceback|fail|fatal|panic|denied|not found|no such|timed out|"
    r"segmentation fault|killed|(?:exit|return) ?(?:code|status)\W*[1-9]"
)


@dataclass(slots=True)
class _Piece:
    """A line, or part of a long one. Pieces of lowest rank are kept first."""

    text: str
    images: tuple[Image, ...] = ()
    rank: float = 0.0
    kept: bool = False
    target: range | None = None


def fit(content: Content, max_chars: int) -> tuple[Content, int]:
    """Return `content` with at most `max_chars` of text, and the number of characters cut.

    The ending is kept first, then commands, errors and the two ends of every other block. Each
    cut is marked where it was made, and every image stays.
    """
    size = len(text_of(content))
    return (content, 0) if size <= max_chars else _cut(tuple(content), size, max_chars)


@lru_cache(maxsize=_FITS_KEPT)
def _cut(content: Content, size: int, max_chars: int) -> tuple[Content, int]:
    images = tuple(part for part in content if isinstance(part, Image))
    room = max_chars - len(text_of(images))
    mark_chars = len(markers.cut(size)) + 2
    if room < mark_chars:
        return images, size - len(text_of(images))
    blocks = list(_blocks(content))
    pieces = [piece for block in blocks for piece in block]
    for block in blocks:
        _rank_block(block)
    _rank_ends(pieces, room)
    _rank_targets(pieces, room)
    _rank_headings(pieces)
    _choose(pieces, room, mark_chars)
    return _assemble(pieces), sum(len(piece.text) for piece in pieces if not piece.kept)


def _blocks(content: Content) -> Iterator[list[_Piece]]:
    for part in content:
        if isinstance(part, Image):
            yield [_Piece("", (part,))]
            continue
        block: list[_Piece] = []
        for text in _PIECE.findall(part):
            if block and not block[-1].text.endswith("\n"):
                # A cut may leave the rest of a long line at the start of one.
                text = markers.escape(text)
            if block and markers.HEADING.match(text):
                yield block
                block = []
            block.append(_Piece(text))
        if block:
            yield block


def _rank_block(block: list[_Piece]) -> None:
    """Rank by depth from the block's nearer end, so that every block keeps a like amount."""
    heading = markers.HEADING.match(block[0].text)
    kind = heading[1] if heading else ""
    weight = WEIGHTS.get(kind, 1.0)
    body = block[1:] if heading else block
    before, after, notable = 0, sum(len(piece.text) for piece in body), 0
    for piece in body:
        before += len(piece.text)
        piece.rank = min(before, after) / weight
        after -= len(piece.text)
        if kind in ("", "result") and _NOTABLE.search(piece.text.lower()):
            notable += len(piece.text)
            piece.rank = min(piece.rank, notable / NOTABLE_WEIGHT)
    if heading and body:
        block[0].rank = min(piece.rank for piece in body)


def _rank_ends(pieces: list[_Piece], room: int) -> None:
    for side, share in ((pieces, OPENING_SHARE), (pieces[::-1], ENDING_SHARE)):
        depth = 0
        for piece in side:
            if depth > share * room:
                break
            piece.rank = depth / (share * room) - 1
            depth += len(piece.text)


def _rank_targets(pieces: list[_Piece], room: int) -> None:
    """Find the lines that each repeat points to, and keep those that the ending points to."""
    starts = [i for i in range(len(pieces)) if i == 0 or pieces[i - 1].text.endswith("\n")]
    starts.append(len(pieces))
    anchors: dict[tuple[str, str], int] = {}
    number = ""
    for line, start in enumerate(starts[:-1]):
        piece = pieces[start]
        if step := markers.STEP.match(piece.text):
            number = step[1]
        elif repeat := markers.REPEAT.match(piece.text):
            first = anchors.get((repeat[2], repeat[3]), line)
            piece.target = range(starts[first], starts[min(first + int(repeat[1]), line)])
        else:
            anchors.setdefault((number, markers.anchor(piece.text)), line)
    spare = ENDING_SHARE * room
    for piece in reversed(pieces):
        for index in reversed(piece.target or ()) if piece.rank < 0 else ():
            if spare <= 0:
                return
            spare -= len(pieces[index].text)
            pieces[index].rank = min(pieces[index].rank, 0)


def _rank_headings(pieces: list[_Piece]) -> None:
    """A kept line keeps its headings, or it would read as part of an earlier block."""
    in_block = in_step = float("inf")
    for piece in reversed(pieces):
        if markers.STEP.match(piece.text):
            piece.rank, in_block, in_step = in_step, float("inf"), float("inf")
        elif markers.HEADING.match(piece.text):
            piece.rank, in_block = min(piece.rank, in_block), float("inf")
            in_step = min(in_step, piece.rank)
        else:
            in_block, in_step = min(in_block, piece.rank), min(in_step, piece.rank)


def _choose(pieces: list[_Piece], room: int, mark_chars: int) -> None:
    room -= mark_chars
    for index in sorted(range(len(pieces)), key=lambda i: pieces[i].rank):
        piece = pieces[index]
        gaps = sum(0 <= i < len(pieces) and not pieces[i].kept for i in (index - 1, index + 1))
        text = piece.text if piece.target is None else markers.broken(piece.text)
        room -= len(text) + (gaps - 1) * mark_chars
        if room < 0:
            break
        piece.kept = True
    for kept, group in groupby(pieces, lambda piece: piece.kept):
        gap = list(group)
        if not kept and sum(len(piece.text) for piece in gap) <= len(markers.cut(0)):
            for piece in gap:
                piece.kept = True


def _assemble(pieces: list[_Piece]) -> Content:
    cut_before = [0]
    for piece in pieces:
        cut_before.append(cut_before[-1] + (not piece.kept))
    parts: list[Part] = []
    for kept, group in groupby(pieces, lambda piece: piece.kept):
        stretch = list(group)
        if not kept and (characters := sum(len(piece.text) for piece in stretch)):
            mid_line = parts and not text_of(parts[-1:]).endswith("\n")
            parts.append("\n" * bool(mid_line) + markers.cut(characters) + "\n")
        for piece in stretch:
            parts += piece.images
            if kept and piece.text:
                at = piece.target
                whole = at is None or (at and cut_before[at.start] == cut_before[at.stop])
                parts.append(piece.text if whole else markers.broken(piece.text))
    return joined(parts)
