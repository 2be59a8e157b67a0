"""Parses Sportradar's XML, and reads its attributes."""

from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from cashout_feed.common.changes import FeedError

MAX_DOCUMENT_BYTES = 8 * 1024 * 1024

_YEAR_5000_MS = 95_617_584_000_000


def parse(body: bytes) -> Element:
    if len(body) > MAX_DOCUMENT_BYTES:
        raise FeedError(f"is over {MAX_DOCUMENT_BYTES} bytes")
    try:
        return ElementTree.fromstring(body.lstrip(), forbid_dtd=True)
    except DefusedXmlException:
        raise FeedError("has a DOCTYPE, which could declare entities") from None
    except (ParseError, LookupError, ValueError) as error:  # The last two are for its encoding.
        raise FeedError(f"is not one XML document: {error}") from None


def kind_of(element: Element) -> str:
    """Return the element's tag, without the namespace that the API's documents have."""
    return element.tag.rpartition("}")[2]


def required(element: Element, name: str) -> str:
    if not (value := element.get(name, "").strip()):
        raise FeedError(f"has no {name} in <{kind_of(element)}>")
    return value


def number(element: Element, name: str) -> int | None:
    return None if element.get(name) is None else required_number(element, name)


def time_ms(element: Element, name: str) -> int | None:
    """Read a time in epoch milliseconds. Sportradar writes 0 for none."""
    found = number(element, name)
    if found and not 0 < found < _YEAR_5000_MS:
        raise FeedError(f"has a {name} in <{kind_of(element)}> that is no time")
    return found or None


def required_number(element: Element, name: str) -> int:
    try:
        return int(required(element, name))
    except ValueError:
        raise FeedError(f"has a {name} in <{kind_of(element)}> that is no whole number") from None
