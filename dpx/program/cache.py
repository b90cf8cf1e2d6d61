"""The disk cache of compiled kernels. Whatever goes wrong here costs a compile and nothing else.

An entry is one file, named by its key: a digest of the key and the data, then the data. It is
renamed into place, so processes share the folder without locks. Entries hold code that will be
run, so a folder that anyone else can write to is not used.
"""

import contextlib
import hashlib
import os
import re
import stat
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from dpx.caches import bytes_from_environment

DEFAULT_LIMIT = 1 << 30
_DIGEST_SIZE = 32
_ENTRY = re.compile(r"[0-9a-f]{64}\.bin")
_PARTIAL = re.compile(r"partial-\w+\.tmp")
_ABANDONED_AFTER = 3600  # seconds; a partial file this old has lost its writer
_MEASURINGS = 32  # of the folder, while all its users together store as much as it may hold

# For each folder, its size when last measured plus what this process has stored since.
_estimated_size: dict[Path, int] = {}


class CacheInfo(NamedTuple):
    """The state of the cache. `problem` says why it is not in use, or is empty."""

    directory: Path
    entries: int
    nbytes: int
    limit: int
    problem: str


def cache_root() -> Path:
    """Return DPX_CACHE_DIR, or dpx's folder in the user's cache."""
    if chosen := os.environ.get("DPX_CACHE_DIR"):
        path = os.path.expanduser(chosen)
        with contextlib.suppress(OSError):  # the working directory may have been deleted
            path = os.path.abspath(path)
        return Path(path)
    base = os.environ.get("XDG_CACHE_HOME", "")
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "dpx")


def _folder() -> Path:
    return cache_root() / "kernels"


def _limit() -> int:
    return bytes_from_environment("DPX_CACHE_MAX_BYTES", DEFAULT_LIMIT)


def _check_private(status: os.stat_result, path: Path) -> None:
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"{path} can be written by other users")


def _digest(*parts: str | bytes) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.digest()


def make_key(*parts: str | bytes) -> str:
    """Return the key for an entry that depends on `parts`."""
    return _digest(*parts).hex()


def load(key: str) -> bytes | None:
    """Return the data stored under `key`, or None if it is absent or damaged."""
    folder, limit = _folder(), _limit()
    path = folder / f"{key}.bin"
    try:
        _check_private(folder.stat(), folder)
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            _check_private(status, path)
            if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
                return None
            digest, data = file.read(_DIGEST_SIZE), file.read()
    except OSError:
        return None
    if digest != _digest(key, data):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # eviction goes by the time of last use
    return data


def store(key: str, data: bytes) -> None:
    """Keep `data` under `key`, if the cache can be written."""
    folder, limit, size = _folder(), _limit(), _DIGEST_SIZE + len(data)
    if size > limit or not folder.is_absolute():
        return
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _check_private(folder.stat(), folder)
        descriptor, partial = tempfile.mkstemp(prefix="partial-", suffix=".tmp", dir=folder)
        try:
            with open(descriptor, "wb") as file:
                file.write(_digest(key, data) + data)
            os.replace(partial, folder / f"{key}.bin")
        except BaseException:
            os.unlink(partial)
            raise
        estimate = _estimated_size.get(folder, limit) + size
        # Other processes add to the folder unseen. A key is as good as a random number, so this
        # shares the measuring among them, however many they are.
        is_chosen = int(key[:8], 16) * limit < (size * _MEASURINGS << 32)
        _estimated_size[folder] = (
            _evict(folder, limit) if estimate > limit or is_chosen else estimate
        )


def _files(folder: Path, pattern: re.Pattern[str]) -> list[tuple[float, int, str]]:
    """The time, size and path of dpx's own files of one kind, oldest first."""
    found = []
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if pattern.fullmatch(entry.name):
                with contextlib.suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    found.append((status.st_mtime, status.st_size, entry.path))
    return sorted(found)


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def _evict(folder: Path, limit: int) -> int:
    """If the folder is over its limit, make some room; return its size."""
    for modified, _, path in _files(folder, _PARTIAL):
        if time.time() - modified > _ABANDONED_AFTER:
            _remove(path)
    entries = _files(folder, _ENTRY)
    total = sum(size for _, size, _ in entries)
    target = limit * 3 // 4 if total > limit else limit
    for _, size, path in entries[:-1]:
        if total <= target:
            break
        _remove(path)
        total -= size
    return total


def _is_writable(folder: Path) -> bool:
    return os.access(folder, os.W_OK, effective_ids=True)


def cache_info() -> CacheInfo:
    """Return where the cache is and how full."""
    folder, problem = _folder(), ""
    try:
        _check_private(folder.stat(), folder)
        if not _is_writable(folder):
            problem = f"{folder} is read-only, so nothing new is kept"
    except FileNotFoundError:
        if not folder.is_absolute():
            problem = f"{folder} leads nowhere from here; set DPX_CACHE_DIR to an absolute path"
        elif not _is_writable(above := next(filter(os.path.exists, folder.parents))):
            problem = f"{above} is read-only, so nothing is kept; set DPX_CACHE_DIR"
    except OSError as error:
        problem = str(error)
    entries = _files(folder, _ENTRY)
    return CacheInfo(folder, len(entries), sum(size for _, size, _ in entries), _limit(), problem)


def clear_cache() -> int:
    """Remove every entry, and return how many there were. Other files are left alone."""
    folder = _folder()
    entries = _files(folder, _ENTRY)
    for _, _, path in entries + _files(folder, _PARTIAL):
        _remove(path)
    _estimated_size.pop(folder, None)
    return len(entries)
