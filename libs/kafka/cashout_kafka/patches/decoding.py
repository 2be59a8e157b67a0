"""Decoding the batches that Kafka sends, in bounded memory and whatever their headers hold.

aiokafka unpacks a whole batch at once, and a megabyte can unpack to a gigabyte. It also gives up
on a batch at a header name that is not UTF-8. The format is described at
https://kafka.apache.org/documentation/#recordbatch.
"""

import gzip
import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from aiokafka.codec import snappy_decode
from aiokafka.errors import CorruptRecordException
from aiokafka.record.memory_records import MemoryRecords

MAX_KEY_BYTES = 1024 * 1024
MAX_VALUE_BYTES = 4 * 1024 * 1024
"""A compressed record is cut to these sizes plus one byte. The extra byte shows that it was cut."""
_MAX_HEADERS_BYTES = 2 * 1024 * 1024
_MAX_HEADERS = 1000
_CHUNK_BYTES = 256 * 1024
_SMALL_BATCH_BYTES = 1024 * 1024

_PREFIX = struct.Struct(">8xi")  # The length of the rest of the batch.
_HEADER = struct.Struct(">q13xh4xqq14xi")
_LENGTH_POSITION, _MAGIC_POSITION, _CODEC_POSITION = 8, 16, 22
_CODEC_BITS, _LOG_APPEND_TIME_BIT = 0b0111, 0b1000
_NONE, _GZIP, _SNAPPY, _LZ4, _ZSTD = range(5)


class _Header(NamedTuple):
    base_offset: int
    attributes: int
    first_timestamp: int
    max_timestamp: int
    record_count: int


class _Record(NamedTuple):
    offset: int
    timestamp: int
    timestamp_type: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]
    checksum: None = None


class Batches:
    """One partition's part of a fetch response. It takes the place of `MemoryRecords`."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._start = 0

    def size_in_bytes(self) -> int:
        return len(self._data)

    def has_next(self) -> bool:
        """The broker may cut the last batch short. It then comes whole in the next fetch."""
        size = len(self._data)
        return self._start + _PREFIX.size <= size and self._end() <= size

    def next_batch(self) -> Any:
        end = self._end()
        data, self._start = self._data[self._start : end], end
        batch = MemoryRecords(data).next_batch()
        # aiokafka itself reads transaction markers, and the formats from before Kafka 0.11.
        return batch if data[_MAGIC_POSITION] < 2 or batch.is_control_batch else _Batch(batch, data)

    def _end(self) -> int:
        length: int = _PREFIX.unpack_from(self._data, self._start)[0]
        return self._start + _PREFIX.size + length


class _Batch:
    """aiokafka's batch, with another way to read its records."""

    def __init__(self, batch: Any, data: bytes) -> None:
        self._batch = batch
        self._data = data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[Any]:
        header = _Header._make(_HEADER.unpack_from(self._data))
        codec = header.attributes & _CODEC_BITS
        # If this fails, start again below. The fetcher drops the records that it has already had.
        with suppress(Exception):
            # The compiled decoder is several times as fast.
            if batch := self._batch if codec == _NONE else self._unpacked_if_small(header):
                yield from batch
                return
        try:
            stream = _unpack(codec, self._data[_HEADER.size :])
            for _ in range(header.record_count):
                yield _read_record(stream, header)
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # Each codec's library has errors of its own.
            raise CorruptRecordException(type(error).__name__) from error

    def _unpacked_if_small(self, header: _Header) -> Any:
        """The same batch without its compression. Its checksum no longer matches."""
        with _unpack(header.attributes & _CODEC_BITS, self._data[_HEADER.size :]) as stream:
            records = stream.read(_SMALL_BATCH_BYTES + 1)
        if len(records) > _SMALL_BATCH_BYTES:
            return None
        data = bytearray(self._data[: _HEADER.size] + records)
        struct.pack_into(">i", data, _LENGTH_POSITION, len(data) - _PREFIX.size)
        data[_CODEC_POSITION] &= ~_CODEC_BITS
        return MemoryRecords(bytes(data)).next_batch()


def _unpack(codec: int, packed: bytes) -> io.BufferedIOBase:
    """A stream that unpacks only as far as it is read. A library is loaded when first needed."""
    if codec == _NONE:
        return io.BytesIO(packed)
    raw: Any
    if codec == _GZIP:
        raw = gzip.GzipFile(fileobj=io.BytesIO(packed))
    elif codec == _SNAPPY:
        # Snappy cannot be streamed. That is safe, because it expands at most 22 times.
        return io.BytesIO(snappy_decode(packed))
    elif codec == _LZ4:
        import lz4.frame

        raw = lz4.frame.LZ4FrameFile(io.BytesIO(packed))
    elif codec == _ZSTD:
        import zstandard

        raw = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
    else:
        raise ValueError(f"unknown codec {codec}")
    return io.BufferedReader(raw)


def _read_record(stream: io.BufferedIOBase, header: _Header) -> _Record:
    length = _read_varint(stream)
    if length <= _CHUNK_BYTES:  # Asking a codec's stream for its position is slow.
        stream = io.BytesIO(_read(stream, length, length))
        end = length
    else:
        end = stream.tell() + length
    stream.read(1)  # Attributes, of which none is defined.
    created_at = header.first_timestamp + _read_varint(stream)
    offset = header.base_offset + _read_varint(stream)
    key = _read_field(stream, MAX_KEY_BYTES + 1)
    value = _read_field(stream, MAX_VALUE_BYTES + 1)
    headers = _parse_headers(_read(stream, end - stream.tell(), _MAX_HEADERS_BYTES))
    if header.attributes & _LOG_APPEND_TIME_BIT:
        return _Record(offset, header.max_timestamp, 1, key, value, headers)
    return _Record(offset, created_at, 0, key, value, headers)


def _parse_headers(data: bytes) -> list[tuple[str, bytes | None]]:
    stream = io.BytesIO(data)
    headers = []
    try:
        for _ in range(min(_read_varint(stream), _MAX_HEADERS)):
            name = _read_field(stream, len(data)) or b""
            headers.append((name.decode(errors="replace"), _read_field(stream, len(data))))
    except EOFError:
        pass  # The rest were beyond `_MAX_HEADERS_BYTES`.
    return headers


def _read_field(stream: io.BufferedIOBase, max_bytes: int) -> bytes | None:
    length = _read_varint(stream)
    return None if length < 0 else _read(stream, length, max_bytes)


def _read(stream: io.BufferedIOBase, length: int, max_bytes: int) -> bytes:
    """Move on by `length` bytes, and return the first `max_bytes` of them."""
    if length < 0:
        raise ValueError("a record is longer than it says")
    kept = stream.read(min(length, max_bytes))
    length -= len(kept)
    while length:
        if not (dropped := stream.read(min(length, _CHUNK_BYTES))):
            raise EOFError
        length -= len(dropped)
    return kept


def _read_varint(stream: io.BufferedIOBase) -> int:
    """Seven bits to a byte, the lowest first. The lowest bit of all is the sign."""
    number = shift = 0
    while byte := stream.read(1):
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return (number >> 1) ^ -(number & 1)
        shift += 7
    raise EOFError
