"""Retrying a failed batch in halves, so that one bad item does not fail the others."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


async def run_in_halves(
    items: Sequence[Item],
    run: Callable[[Sequence[Item]], Awaitable[None]],
    *,
    split_if: Callable[[Exception], bool],
    on_single: Callable[[Item, Exception], Awaitable[None]] | None = None,
) -> None:
    """Run the items together. After an error that `split_if` accepts, run each half, in order.

    An item that fails by itself is passed to `on_single`. Without that, its error is raised.
    """
    try:
        await run(items)
        return
    except Exception as error:
        if not items or not split_if(error):
            raise
        if len(items) == 1:
            if on_single is None:
                raise
            await on_single(items[0], error)
            return
    middle = len(items) // 2
    for half in (items[:middle], items[middle:]):
        await run_in_halves(half, run, split_if=split_if, on_single=on_single)
