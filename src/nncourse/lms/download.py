"""List the files of a folder or a zip, within limits. Nothing is read until it is asked for."""

import io
import os
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from bs4 import UnicodeDammit

from nncourse import CourseError


@dataclass(frozen=True)
class Allowance:
    megabytes: int  # once unpacked
    files: int

    def check(self, name: str, size: int, files: int) -> None:
        if size > self.megabytes * 2**20 or files > self.files:
            raise CourseError(
                f"{name} holds more than {self.megabytes:,} MB or {self.files:,} files, the limit."
            )


DOWNLOAD = Allowance(megabytes=8192, files=200_000)
_LITTER = re.compile(
    r"(^|/)(__MACOSX|\.ipynb_checkpoints|__pycache__|\.git|\.?venv|site-packages"
    r"|\.DS_Store|Thumbs\.db|desktop\.ini|\._[^/]*)(/|$)"
)


@dataclass(frozen=True)
class Entry:
    path: PurePosixPath
    size: int
    read: Callable[[], bytes]  # raises CourseError

    @property
    def is_litter(self) -> bool:
        """Left behind by an operating system or a tool."""
        return bool(_LITTER.search(str(self.path)))


@contextmanager
def open_download(path: Path) -> Iterator[list[Entry]]:
    if path.is_dir():
        yield _folder_entries(path)
    elif path.suffix.lower() == ".ipynb":
        yield [_file_entry(path.resolve(), path.name)]
    else:
        with path.open("rb") as file:
            entries = zip_entries(file, path.name)
            DOWNLOAD.check(path.name, sum(entry.size for entry in entries), len(entries))
            yield entries


def zip_entries(file: io.BufferedIOBase, name: str) -> list[Entry]:
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise CourseError(f"{name} is not a zip file, or is damaged.") from error
    entries = []
    for member in archive.infolist():
        spelled = member.filename
        if not member.flag_bits & 0x800:  # macOS and others write UTF-8 without saying so
            raw = spelled.encode("cp437", errors="replace")
            spelled = UnicodeDammit(raw, user_encodings=["utf-8", "cp437"]).unicode_markup or ""
        spelled = spelled.replace("\\", "/")
        if re.search(r"^/|^[A-Za-z]:/|(^|/)\.\.(/|$)", spelled):
            raise CourseError(f"{name} holds {spelled[:200]!r}, which leads out of its folder.")
        if not spelled.endswith("/") and _path(spelled).name:
            entries.append(
                Entry(_path(spelled), member.file_size, partial(_unzip, archive, member))
            )
    return entries


def _path(spelled: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", spelled.encode(errors="replace").decode()))


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if stat.S_ISLNK(member.external_attr >> 16):
        raise CourseError("It is a link, which is not followed.")
    # With other methods, zipfile unpacks without regard to the size that the archive declares.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise CourseError("It is compressed in an unusual way.")
    try:
        with archive.open(member) as file:
            return file.read(member.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise CourseError("It is damaged, or needs a password.") from error


def _folder_entries(root: Path) -> list[Entry]:
    entries, size = [], 0
    for parent, folders, names in os.walk(root):
        for name in names + [name for name in folders if Path(parent, name).is_symlink()]:
            path = Path(parent, name)
            entries.append(_file_entry(path, path.relative_to(root).as_posix()))
            size += entries[-1].size
            DOWNLOAD.check(str(root), size, len(entries))
    return sorted(entries, key=lambda entry: entry.path)


def _file_entry(path: Path, name: str) -> Entry:
    status = path.lstat()

    def read() -> bytes:
        if not stat.S_ISREG(status.st_mode):
            raise CourseError("It is a link or a special file, which is not followed.")
        try:
            return path.read_bytes()
        except OSError as error:
            raise CourseError(f"It cannot be read: {error.strerror}.") from error

    return Entry(_path(name), status.st_size, read)
