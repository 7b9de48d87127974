"""Arguments and results may be nested in tuples, lists and dicts."""

from collections.abc import Callable, Iterable
from typing import Any


def map_leaves(function: Callable[[Any, str], Any], tree: Any, path: str = "") -> Any:
    """`function` also gets the way to the leaf, as Python would spell it."""
    if type(tree) is dict:
        return {key: map_leaves(function, item, f"{path}[{key!r}]") for key, item in tree.items()}
    if type(tree) not in (list, tuple) and not (isinstance(tree, tuple) and hasattr(tree, "_make")):
        return function(tree, path)
    items = [map_leaves(function, item, f"{path}[{number}]") for number, item in enumerate(tree)]
    return getattr(tree, "_make", type(tree))(items)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(lambda leaf, _: found.append(leaf), tree)
    return found


def refill(tree: Any, values: Iterable[Any], only: Callable[[Any], bool] = lambda _: True) -> Any:
    remaining = iter(values)
    return map_leaves(lambda leaf, _: next(remaining) if only(leaf) else leaf, tree)
