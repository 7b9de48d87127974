"""Follows axes through views and broadcasts. A node's *labels* name each axis whose length is not 1."""

from collections.abc import Hashable, Sequence

from . import _build
from ._node import Node

Labels = tuple[Hashable, ...]


def label(node: Node, names: Sequence[Hashable]) -> Labels:
    """The labels of a node that broadcasts to axes with these names."""
    own = names[len(names) - node.ndim :]
    return tuple([None if length == 1 else name for length, name in zip(node.shape, own, strict=True)])


def peel(node: Node, names: Sequence[Hashable]) -> tuple[Node, Labels]:
    """The node under any view, and its labels."""
    labels = label(node, names)
    if node.op != "view":
        return node, labels
    of_source = dict(zip(node.param, labels, strict=True))
    return node.args[0], tuple([of_source.get(axis) for axis in range(node.args[0].ndim)])


def place(node: Node, labels: Labels, order: Sequence[Hashable]) -> Node:
    """The view whose axes are `order`, with length 1 where the node lacks one."""
    return _build.view(node, [labels.index(n) if n is not None and n in labels else None for n in order])


def insert(labels: Labels, axis: int, name: Hashable) -> Labels:
    """The labels before a reduction."""
    return (*labels[:axis], name, *labels[axis:])
