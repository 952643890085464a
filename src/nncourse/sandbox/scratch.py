"""The folder that a submission runs in: what is put there, and what it leaves behind."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nncourse.files import Files, write_files


@dataclass(frozen=True)
class Layout:
    """What a scratch folder holds at the start."""

    files: Files
    place: str = ""  # the real folder that the working folder stands for
    shared: tuple[str, ...] = ()  # real paths, which relative paths from `place` must also find

    def working_folder(self, scratch: Path) -> Path:
        return _mirrored(scratch, self.place) if self.shared else scratch

    def build(self, scratch: Path) -> Path:
        """Fill an empty folder, and return the working folder inside it."""
        working = self.working_folder(scratch)
        working.mkdir(parents=True, exist_ok=True)
        write_files(working, self.files)
        for path in self.shared:
            link = _mirrored(scratch, path)
            link.parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):  # Windows may allow no links
                link.symlink_to(path)
        return working


def _mirrored(scratch: Path, path: str) -> Path:
    return scratch.joinpath(*Path(path).parts[1:])


def walk(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Everything below a folder, however deep. Links are not followed."""
    folders = [str(folder)]
    while folders:
        with suppress(FileNotFoundError, NotADirectoryError):  # removed while we looked
            for entry in os.scandir(folders.pop()):
                yield entry.path, entry.stat(follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)


def last_changes(folder: Path) -> dict[str, tuple[int, int]] | None:
    """Differs after any write in the folder. None if it cannot be listed."""
    try:
        return {path: (about.st_ctime_ns, about.st_size) for path, about in walk(folder)}
    except OSError:
        return None


def read_files(folder: Path, room: int) -> Files:
    """The ordinary files that fit in `room` bytes. No process of the submission may be left."""
    files = {}
    with suppress(OSError):
        for path, about in walk(folder):
            if stat.S_ISREG(about.st_mode) and about.st_size <= room:
                room -= about.st_size
                files[Path(path).relative_to(folder).as_posix()] = Path(path).read_bytes()
    return files
