"""Unpack a tar archive of logs, within limits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from finegrade.errors import InputError
from finegrade.trajectories import limits

SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2")


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and path.is_file()


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A temporary folder with the archive's regular files. Errors name the archive instead."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="finegrade-") as temporary:
        folder = Path(temporary).resolve() / path.name
        folder.mkdir()
        _unpack(path, folder)
        try:
            yield folder
        except InputError as error:
            raise type(error)(str(error).replace(str(folder), str(path))) from error


def _unpack(path: Path, folder: Path) -> None:
    import lzma
    import shutil
    import tarfile
    import zlib

    size = 0
    try:
        with tarfile.open(path) as archive:
            for count, member in enumerate(archive, 1):
                size += member.size
                limits.check_archive(size, count)
                target = (folder / member.name.lstrip("/")).resolve()
                if not target.is_relative_to(folder):
                    raise InputError(f"its member {member.name} lies outside it. Pack it again")
                if member.isfile() and (source := archive.extractfile(member)):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with target.open("wb") as file:
                        shutil.copyfileobj(source, file)
    except (tarfile.TarError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError("it is a damaged or unfinished tar archive. Copy it again") from error
