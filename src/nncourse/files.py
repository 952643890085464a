"""Write a file so that a crash leaves the old one or the new one, never half of either."""

import os
from pathlib import Path


def write_whole(path: Path, content: bytes, mode: int | None = None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(".partial")
    partial.unlink(missing_ok=True)
    partial.write_bytes(content)
    if mode is not None:
        partial.chmod(mode)
    if os.name == "nt" and path.exists():  # Windows will not replace a read-only file
        path.chmod(0o666)
    partial.replace(path)
