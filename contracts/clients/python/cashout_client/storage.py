"""Stores unfinished requests across a restart. Each key has one item, which is written once."""

import asyncio
import hashlib
import os
from pathlib import Path
from typing import Protocol


class Storage(Protocol):
    async def save(self, account: str, key: str, data: bytes) -> None:
        """Return only once the item would survive a crash."""

    async def load(self, account: str) -> list[bytes]: ...

    async def remove(self, account: str, key: str) -> None:
        """Remove the item. It is not an error if it is missing."""


class MemoryStorage:
    """In-memory storage for tests. It is lost at a restart."""

    def __init__(self) -> None:
        self._items: dict[tuple[str, str], bytes] = {}

    async def save(self, account: str, key: str, data: bytes) -> None:
        self._items[account, key] = data

    async def load(self, account: str) -> list[bytes]:
        return [data for (owner, _), data in self._items.items() if owner == account]

    async def remove(self, account: str, key: str) -> None:
        self._items.pop((account, key), None)


class FileStorage:
    """Stores one file for each key, so that processes can share a directory without a lock."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self._directory = Path(directory).expanduser().absolute()

    async def save(self, account: str, key: str, data: bytes) -> None:
        await asyncio.to_thread(self._write, self._path(account, key), data)

    async def load(self, account: str) -> list[bytes]:
        return await asyncio.to_thread(self._read, account)

    async def remove(self, account: str, key: str) -> None:
        await asyncio.to_thread(self._path(account, key).unlink, missing_ok=True)

    def _path(self, account: str, key: str) -> Path:
        return self._directory / f"{_file_name(account)}-{_file_name(key)}.json"

    def _write(self, path: Path, data: bytes) -> None:
        new_folders = [folder for folder in path.parents if not folder.exists()]
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        for entry in (path, *new_folders):
            _sync_directory(entry.parent)

    def _read(self, account: str) -> list[bytes]:
        items = []
        for path in sorted(self._directory.glob(f"{_file_name(account)}-*.json")):
            try:
                items.append(path.read_bytes())
            except FileNotFoundError:
                continue  # Another process has just finished it.
        return items


def _file_name(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _sync_directory(path: Path) -> None:
    if os.name == "nt":
        return  # Windows cannot open a directory.
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
