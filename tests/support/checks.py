"""Assertions on messages."""


def expect(message, **fields):
    """Assert that a message has these fields, None for an absent one. Returns the message."""
    __tracebackhide__ = True
    found = {name: message.get(name) for name in fields}
    assert found == fields, f"expected {fields} in {message}"
    return message


def column(messages, name):
    return [message.get(name) for message in messages]
