"""The expression graph behind a lazy tensor.

A node is an immutable tuple `(head, children, payload)` of one of three kinds:

    operand    (("Vi", 3), (), array)     a role and a width; the payload is an array or numbers
    operation  ("{} + {}", (a, b), None)  a template in the formula language
    view       (None, (a,), view)         rows and columns of `a`, perhaps transposed; or a range of features

Building a node is building a tuple, so that tracers can follow it. Only the functions here look at
identity, and none of them recurses on the graph, which may be deep.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import _portable

Node = tuple[Any, tuple[Any, ...], Any]

# Whether to transpose, after taking these rows and these columns. None takes them all.
View = tuple[bool, range | None, range | None]

# A graph without its values: each node's head, then its children's numbers. Node 0 lists the roots.
Structure = tuple[Any, ...]

_WHOLE: View = (False, None, None)


class Symbol:
    """The payload of an operand whose array comes later, as the argument at `position`."""

    def __init__(self, position: int) -> None:
        self.position = position


class Later:
    """The payload of an operand that a variable gives when it is reshaped, which would copy it."""

    def __init__(self, read: Callable[[], Any]) -> None:
        self.read = read

    def __getitem__(self, key: Any) -> Any:
        return self.read()[key]


def reshaped(reshape: Callable[..., Any], array: Any, *arguments: Any) -> Any:
    """`reshape(array, *arguments)`. For a variable of TensorFlow's, that waits until each reduction."""
    if type(array) is Later:
        return Later(lambda: reshape(array.read(), *arguments))
    if type(array) is not np.ndarray and hasattr(array, "read_value"):
        return Later(lambda: reshape(array, *arguments))
    return reshape(array, *arguments)


class _Origin(tuple[()]):
    """The children, none, of a single point. It remembers the role and the array that it was given as."""

    role: str
    array: Any


def points(role: str, array: Any, rows: int, width: int) -> Node:
    """The operand for an array of shape (batch..., rows, width), indexed by i ("Vi") or j ("Vj").

    A single row becomes a parameter, which is what makes an axis of length 1 broadcast.
    """
    if rows == 1:
        origin = _Origin(())
        origin.role, origin.array = role, array
        return ("Pm", width), origin, reshaped(_portable.squeeze, array, -2)
    return (role, width), (), array


def take(array: Any, taken: range, axis: int) -> Any:
    """The rows (`axis` -2) or the features (-1) at the positions `taken`."""
    # torch has no slices that run backwards.
    key = list(taken) if taken.step < 0 and _portable.is_tensor(array) else _as_slice(taken)
    return array[..., key] if axis == -1 else array[..., key, :]


def flatten(roots: tuple[Node, ...]) -> tuple[Structure, list[Any]]:
    """The structure, which is the key to a kernel, and the operands' values in the kernel's order."""
    nodes: list[Node] = [("", roots, None)]
    numbers: dict[int, int] = {}
    structure: list[Any] = []
    values: list[Any] = []
    for head, children, payload in nodes:
        structure.append(head)
        if payload is None:
            for child in children:
                count = len(nodes)
                number = numbers.setdefault(id(child), count)
                if number == count:
                    nodes.append(child)
                structure.append(number)
        elif children:
            return flatten(_without_views(roots))
        else:
            values.append(payload.read() if type(payload) is Later else payload)
    return tuple(structure), values


def unflatten(structure: Structure, values: Sequence[Any]) -> tuple[Node, ...]:
    """The inverse of `flatten`."""
    heads, children = decode(structure)
    operands = [number for number, below in enumerate(children) if not below]
    payloads = dict(zip(operands, values, strict=True))
    nodes: dict[int, Node] = {}
    for number in children_first(children):
        below = tuple(nodes[child] for child in children[number])
        nodes[number] = heads[number], below, payloads.get(number)
    return nodes[0][1]


def decode(structure: Structure) -> tuple[list[Any], list[list[int]]]:
    """Each node's head, and its children's numbers."""
    heads: list[Any] = []
    children: list[list[int]] = []
    for item in structure:
        if type(item) is int:
            children[-1].append(item)
        else:
            heads.append(item)
            children.append([])
    return heads, children


def children_first(children: list[list[int]]) -> Iterator[int]:
    """Every node's number once, from left to right, after its children's."""
    seen = {0}
    path = [(0, iter(children[0]))]
    while path:
        number, remaining = path[-1]
        child = next((child for child in remaining if child not in seen), None)
        if child is None:
            path.pop()
            yield number
        else:
            seen.add(child)
            path.append((child, iter(children[child])))


def operands(structure: Structure) -> list[tuple[str, int]]:
    """The role and width of each operand, in the kernel's order."""
    return [item for item in structure if type(item) is tuple]


def with_role(structure: Structure, old: str, new: str) -> Structure:
    """The structure in which the operands of one role have another."""
    return tuple([(new, item[1]) if type(item) is tuple and item[0] == old else item for item in structure])


def substitute(root: Node, operand: Node, replacement: Node) -> Node:
    """`root` with `replacement` for `operand`, and for any other node that reads the same array in its way.

    Nodes that do not change stay shared.
    """
    copies: dict[int, Node] = {}
    pending = [root]
    while pending:
        node = pending[-1]
        head, children, payload = node
        missing = [child for child in children if id(child) not in copies]
        if missing:
            pending += missing
            continue
        pending.pop()
        below = tuple([copies[id(child)] for child in children])
        if id(node) in copies:
            continue
        if not children:
            copies[id(node)] = replacement if _is_same_operand(node, operand) else node
        elif type(payload) is range and _is_same_operand(_under_views(children[0]), operand):
            # A view of the array would be another operand.
            copies[id(node)] = _pick(below[0], payload)
        elif any(id(new) != id(old) for new, old in zip(below, children, strict=True)):
            copies[id(node)] = head, below, payload
        else:
            copies[id(node)] = node
    return copies[id(root)]


def is_displaced(root: Node, operand: Node) -> bool:
    """Whether a slice or a transpose in `root` moves the points of `operand`, making it another operand."""
    seen = set()
    pending = [(root, _WHOLE)]
    while pending:
        node, view = pending.pop()
        if (id(node), view) in seen:
            continue
        seen.add((id(node), view))
        head, children, payload = node
        if children:
            inner = _compose(payload, view) if type(payload) is tuple else view
            pending += [(child, inner) for child in children]
        elif _is_same_operand(node, operand) and _as_seen_by(head[0], view) != _WHOLE:
            return True
    return False


def _is_same_operand(node: Node, operand: Node) -> bool:
    if id(node) == id(operand) or node[0] != operand[0]:
        return id(node) == id(operand)
    if isinstance(node[1], _Origin) and isinstance(operand[1], _Origin):
        return node[1].role == operand[1].role and node[1].array is operand[1].array
    ours, theirs = node[2], operand[2]
    if isinstance(ours, Symbol) and isinstance(theirs, Symbol):
        return ours.position == theirs.position
    # Python may keep one object for two equal numbers.
    return hasattr(ours, "shape") and ours is theirs


def _under_views(node: Node) -> Node:
    while node[0] is None:
        node = node[1][0]
    return node


def _pick(node: Node, features: range) -> Node:
    parts: list[Node] = [(f"Elem({{}}, {position})", (node,), None) for position in features]
    # Joining in pairs copies each feature log(n) times rather than n.
    while len(parts) > 1:
        pairs = range(0, len(parts) - 1, 2)
        joined: list[Node] = [("Concat({}, {})", (parts[left], parts[left + 1]), None) for left in pairs]
        parts = joined + parts[2 * len(pairs) :]
    return parts[0]


def _without_views(roots: tuple[Node, ...]) -> tuple[Node, ...]:
    """The same graph with every view pushed into the operands. A node is copied once per distinct view."""
    copies: dict[tuple[int, View], Node] = {}
    pending = [(root, _WHOLE) for root in roots]
    while pending:
        node, view = pending[-1]
        head, children, payload = node
        if (id(node), view) in copies:
            pending.pop()
        elif not children:
            # An operand stays one variable under the views that differ only on the other side.
            seen = _as_seen_by(head[0], view)
            if (id(node), seen) not in copies:
                copies[id(node), seen] = _view_of_operand(node, seen)
            copies[id(node), view] = copies[id(node), seen]
        else:
            inner = _compose(payload, view) if type(payload) is tuple else view
            missing = [(child, inner) for child in children if (id(child), inner) not in copies]
            if missing:
                pending += missing
                continue
            below = tuple([copies[id(child), inner] for child in children])
            if payload is None:
                copies[id(node), view] = head, below, None
            else:
                copies[id(node), view] = below[0] if type(payload) is tuple else _features(below[0], payload)
    return tuple([copies[id(root), _WHOLE] for root in roots])


def _as_seen_by(role: str, view: View) -> View:
    if role == "Pm":
        return _WHOLE
    return (view[0], view[1], None) if role == "Vi" else (view[0], None, view[2])


def _view_of_operand(node: Node, view: View) -> Node:
    if view == _WHOLE:
        return node
    (role, width), _, array = node
    transposed, rows, columns = view
    taken = rows if role == "Vi" else columns
    role = "Vi" if (role == "Vi") != transposed else "Vj"
    if taken is None:
        return (role, width), (), array
    return points(role, take(array, taken, -2), len(taken), width)


def _features(node: Node, taken: range) -> Node:
    head, children, array = node
    if children or isinstance(array, Symbol):
        return _pick(node, taken)
    # A view of the array costs nothing, while each feature picked is one more to compile.
    features = array[_as_slice(taken)] if type(array) is tuple else take(array, taken, -1)
    return (head[0], len(taken)), (), features


def _compose(first: View, then: View) -> View:
    rows, columns = (then[2], then[1]) if first[0] else (then[1], then[2])
    return first[0] != then[0], _narrow(first[1], rows), _narrow(first[2], columns)


def _narrow(first: range | None, then: range | None) -> range | None:
    if first is None:
        return then
    # A single row has been broadcast since, so later slices do not apply to it.
    return first if then is None or len(first) == 1 else first[_as_slice(then)]


def _as_slice(taken: range) -> slice:
    if not taken:
        return slice(0)
    return slice(taken.start, taken.stop if taken.stop >= 0 else None, taken.step)
