"""Files in memory: their digests, and writing them so that a crash leaves none half written."""

import hashlib
import io
import os
import secrets
import zipfile
from contextlib import suppress
from pathlib import Path

Files = dict[str, bytes]  # by relative POSIX path

PARTIAL_SUFFIX = ".partial"
# nbgrader's exchange adds these to a submission. They are not the student's work.
EXCHANGE_FILES = ("timestamp.txt", "submission_secret.txt")


def digest(*parts: str | bytes) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        raw = part if isinstance(part, bytes) else part.encode(errors="replace")
        hashed.update(b"%d:" % len(raw) + raw)
    return hashed.hexdigest()


def digest_files(files: Files) -> str:
    return digest(*(part for name in sorted(files) for part in (name, files[name])))


def zipped(files: Files) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(files):
            # With no date, the same files give the same bytes.
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def write_whole(path: Path, content: bytes, mode: int | None = None) -> None:
    """Readers see the old file or the new one, however many write at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        partial.write_bytes(content)
        if mode is not None:
            partial.chmod(mode)
        if os.name == "nt" and path.exists():  # Windows will not replace a read-only file
            path.chmod(0o666)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        with suppress(FileExistsError, NotADirectoryError, IsADirectoryError):  # a clash of names
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
