"""`cashout report`."""


def report() -> None:
    raise NotImplementedError
