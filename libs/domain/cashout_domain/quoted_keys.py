"""The two spellings of an `Idempotency-Key` header: `k1`, and the structured-field string `"k1"`.

The gateway publishes the key without its quotes. An early version kept them, and operations are
stored for ever, so a cashout that came over HTTP is looked for under both spellings.
"""

import re

_STRING = re.compile(r'"((?:[^"\\]|\\["\\])*)"')
_ESCAPE = re.compile(r"\\(.)")


def unquoted(key: str) -> str:
    """The text of a structured-field string. Any other key is returned as it is."""
    string = _STRING.fullmatch(key)
    return _ESCAPE.sub(r"\1", string[1]) if string else key


def other_spellings(key: str) -> list[str]:
    quoted = '"' + key.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return [each for each in (quoted, unquoted(key)) if each != key]
