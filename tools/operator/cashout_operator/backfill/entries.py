"""Splits a file into its JSON values. The file is read in parts, so it can be of any size."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, TextIO, cast

import ijson

from cashout_contracts.decoding import WHOLE_MESSAGE
from cashout_contracts.errors import CashoutError, InvalidMessageError
from cashout_contracts.topics import MAX_COMMAND_BYTES

# Not the C backend, which crashes on a very long number and on half of a surrogate pair.
_PARSER = ijson.get_backend("python")
_MAX_ITEM_CHARACTERS = 16 * MAX_COMMAND_BYTES
_WANTED = "JSON Lines (one bet.* command on each line) or a JSON array of such commands"
_TOO_LARGE = "is far too large. The rest of the file was not read"
_CUT_SHORT = "is missing or unfinished, so the file was cut short"

_COMMENT = re.compile(r"\s*(?://|#|```)[^\r\n]*")
_SPANS_LINES = re.compile(rf"(?:{_COMMENT.pattern})*+\s*(\[|\{{\s*[\r\n])")
_STARTS_OBJECT = re.compile(r'(?:^|[\r\n])[ \t\ufeff]*"?\{')
_AROUND_BRACES = re.compile(r"(?=\{)|(?<=\})")


class Entry(NamedTuple):
    place: str
    """Such as "line 3"."""
    value: bytes | InvalidMessageError


def read_entries(file: BinaryIO) -> Iterator[Entry]:
    """Raise `CashoutError` if the file is CSV or not text."""
    buffered = io.BufferedReader(cast(io.RawIOBase, file), MAX_COMMAND_BYTES)
    head = buffered.peek()
    # Windows PowerShell writes UTF-16, and says so with a byte order mark.
    encoding = "utf-16" if head[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
    start = head.decode(encoding, errors="replace")
    if "\0" in start.partition("\n")[0]:
        raise CashoutError(f"the file is not UTF-8 text. It must be {_WANTED}")
    spans_lines = _SPANS_LINES.match(start)
    if not spans_lines and not _STARTS_OBJECT.search(start) and re.search(r"[,;\t|]", start):
        raise CashoutError(f"the file looks like CSV. It must be {_WANTED}")
    # Either way, a byte that cannot be decoded makes its own command invalid.
    errors = "backslashreplace" if encoding == "utf-16" else "surrogateescape"
    text = io.TextIOWrapper(buffered, encoding, errors)
    return _items(text) if spans_lines else _lines(text)


def _lines(text: TextIO) -> Iterator[Entry]:
    """Yield every line that is not blank. A bad line does not stop the others."""
    number = 0
    while line := text.readline(MAX_COMMAND_BYTES + 2):
        number += 1
        rest = line
        # Discard the rest of a line that is too long, without keeping it in memory.
        while rest and not rest.endswith("\n"):
            rest = text.readline(MAX_COMMAND_BYTES)
        if _COMMENT.match(line):
            yield _bad(f"line {number}", "is a comment or a code fence, which JSON does not allow")
        elif line.strip() or len(line) > MAX_COMMAND_BYTES:
            yield Entry(f"line {number}", _bytes(line.removesuffix("\n")))


def _items(text: TextIO) -> Iterator[Entry]:
    """Yield the items of arrays, or indented objects in a row, up to the first broken one.

    ijson only finds where each item ends, since its own values would hide a repeated key.
    """
    item, piece, depth, number, line, first_line = "", "", 0, 1, 1, 1

    def pieces() -> Iterator[bytes]:
        """Cut the text at each brace, so that an object ends with the piece last read."""
        nonlocal item, piece, line
        while len(item) <= _MAX_ITEM_CHARACTERS and (part := text.readline(MAX_COMMAND_BYTES)):
            for piece in filter(None, _AROUND_BRACES.split(part)):
                item += piece if depth else piece.strip()
                yield piece.replace("\ufeff", " ").encode(errors="replace")
            line += part.endswith("\n")

    try:
        for event, value in _PARSER.basic_parse(ijson.from_iter(pieces()), multiple_values=True):
            if not depth:
                item, first_line = piece if event == "start_map" else "", line
            depth += (event == "start_map") - (event == "end_map")
            if not depth and not event.endswith("_array"):
                found = item or json.dumps(value, default=str)
                yield Entry(f"line {first_line}, item {number}", _bytes(found))
                item, number = "", number + 1
        if not text.read(1):
            return
        detail = _TOO_LARGE
    except ijson.IncompleteJSONError:
        detail = _TOO_LARGE if len(item) > _MAX_ITEM_CHARACTERS else _CUT_SHORT
    except (ijson.JSONError, json.JSONDecodeError) as error:
        cause = re.sub(r"( at|:) [^'\"]*$", "", str(error))[:80]  # Its position is not the file's.
        detail = f"is not JSON: {cause} (line {line}). The rest of the file was not read"
    yield _bad(f"line {first_line if depth else line}, item {number}", detail)


def _bad(place: str, detail: str) -> Entry:
    return Entry(place, InvalidMessageError(WHOLE_MESSAGE, detail))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
