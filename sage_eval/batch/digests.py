"""Short hashes of files, folders and installed packages."""

import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

# A file system's clock can be this coarse, and a second write within it leaves no mark.
_SETTLED_NANOSECONDS = 2 * 10**9


def text_digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:16]


def file_version(status: os.stat_result) -> tuple[int, ...]:
    """It differs after any write to the file, even one that puts its time of change back."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def file_digest(path: Path | str) -> str:
    """Of its content, which is read again only if the file may have changed."""
    status = os.stat(path)
    if time.time_ns() - status.st_ctime_ns < _SETTLED_NANOSECONDS:
        return _content_digest.__wrapped__(path, ())
    return _content_digest(path, file_version(status))


def package_digests(site: str) -> dict[str, str]:
    """For each file or folder that an installer put in `site`, a hash of what it put there."""
    try:
        return _package_digests(site, os.stat(site).st_mtime_ns)
    except OSError:
        return {}


@lru_cache(maxsize=65536)
def _content_digest(path: Path | str, version: tuple[int, ...]) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()[:16]


@lru_cache(maxsize=16)
def _package_digests(site: str, changed_at: int) -> dict[str, str]:
    """From the hashes in each RECORD, so a package that is built again keeps no old version."""
    lines = defaultdict(list)
    for record in Path(site).glob("*.dist-info/RECORD"):
        for line in record.read_text(errors="replace").splitlines():
            if "sha256=" in line and "__pycache__" not in line:
                lines[line.partition(",")[0].partition("/")[0]].append(line)
    return {top: text_digest(sorted(each)) for top, each in lines.items()}
