"""`cashout reconcile`."""


def reconcile() -> None:
    raise NotImplementedError
