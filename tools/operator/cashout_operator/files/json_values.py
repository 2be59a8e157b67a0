"""Reads the commands of a JSON file. The file is read in parts, so it can be of any size."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO, cast

import ijson

from cashout_contracts.decoding import WHOLE_MESSAGE, read_object
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.keys import folded, unknown_fields
from cashout_contracts.parsing import salvage, validate
from cashout_contracts.topics import MAX_COMMAND_BYTES, Topic
from cashout_operator.files.entries import BadEntry, BetCommand, Entry, read_amount

# Not the C backend, which crashes on a very long number and on half of a surrogate pair.
_PARSER = ijson.get_backend("python")
_MAX_ITEM_CHARACTERS = 16 * MAX_COMMAND_BYTES
_TOO_LARGE = "is far too large. The rest of the file was not read"
_CUT_SHORT = "is missing or unfinished, so the file was cut short"

_COMMENT = re.compile(r"\s*(?://|#|```)[^\r\n]*")
_SPANS_LINES = re.compile(rf"(?:{_COMMENT.pattern})*+\s*(\[|\{{\s*[\r\n])")
_STARTS_OBJECT = re.compile(r'(?:^|[\r\n])[ \t\ufeff]*"?\{')
_AROUND_BRACES = re.compile(r"(?=\{)|(?<=\})")


class Value(NamedTuple):
    place: str
    """Such as "line 3"."""
    value: bytes | InvalidMessageError


def may_be_json(start: str) -> bool:
    return bool(_SPANS_LINES.match(start) or _STARTS_OBJECT.search(start))


def read_values(text: TextIO, start: str) -> Iterator[Value]:
    """`start` is a copy of how the text begins."""
    return _items(text) if _SPANS_LINES.match(start) else _lines(text)


def read_entry(found: Value, reads_amount: bool) -> Entry | BadEntry:
    place, value = found
    if isinstance(value, InvalidMessageError):
        return BadEntry(place, str(value))
    try:
        data, amount = {}, None
        for key, each in read_object(value, MAX_COMMAND_BYTES).items():
            if reads_amount and folded(key) == "amount":
                amount = read_amount(each)
            elif folded(key) != "correlationid":
                data[key] = each
        command = cast(BetCommand, validate(Topic.BULK, data, default_type="bet.register"))
    except InvalidMessageError as error:
        unknown = ", ".join(error.ignored_fields)
        why = f"{error} (unknown: {unknown})" if unknown else str(error)
        return BadEntry(place, why, salvage(value).get("bet_id"))
    return Entry(place, command, unknown_fields(type(command), data), amount)


def _lines(text: TextIO) -> Iterator[Value]:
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
            yield Value(f"line {number}", _bytes(line.removesuffix("\n")))


def _items(text: TextIO) -> Iterator[Value]:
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
                yield Value(f"line {first_line}, item {number}", _bytes(found))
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


def _bad(place: str, detail: str) -> Value:
    return Value(place, InvalidMessageError(WHOLE_MESSAGE, detail))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
