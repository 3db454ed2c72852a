"""How large and how deep a log may be."""

from finegrade.errors import InputError

MAX_FILE_BYTES = 2**30
MAX_ARCHIVE_BYTES = 8 * 2**30
MAX_ARCHIVE_FILES = 500_000
MAX_DEPTH = 200


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"it is over the limit of {MAX_FILE_BYTES:,} bytes. Split it")


def check_depth(data: object) -> None:
    nested = (dict, list)
    level = [data] if isinstance(data, nested) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, nested)
        ]
        if not level:
            return
    raise too_deep()


def too_deep() -> InputError:
    return InputError(f"it is nested over the limit of {MAX_DEPTH} levels. Flatten it")


def check_archive(size: int, files: int) -> None:
    if size > MAX_ARCHIVE_BYTES or files > MAX_ARCHIVE_FILES:
        raise InputError(
            f"it unpacks to over {MAX_ARCHIVE_BYTES:,} bytes or {MAX_ARCHIVE_FILES:,} files. "
            "Split it"
        )
