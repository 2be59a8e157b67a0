"""The examples in the docs."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def code_blocks(language, page="integrating.md"):
    guide = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", guide, re.MULTILINE | re.DOTALL)


def example_messages():
    """Each JSON example. An event gets the common fields that the guide shows only once."""
    found = [json.loads(text) for block in code_blocks("json") for text in block.split("\n\n")]
    whole = next(message for message in found if "bet" in message)
    common = {name: whole[name] for name in list(whole)[: list(whole).index("bet") + 1]}
    return [common | message if "wallet_delta" in message else message for message in found]


def example(kind, **fields):
    return next(message for message in example_messages() if message["type"] == kind) | fields
