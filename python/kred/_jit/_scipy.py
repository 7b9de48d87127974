"""SciPy's sparse matrices, which follow no protocol. Products and kernels read them as they are."""

from typing import Any

from ._node import Node, refusal

_SMALL = 2**24


def _is_sparse(value: Any) -> bool:
    return hasattr(type(value), "tocsr") and not hasattr(type(value), "__array_namespace__")


def step(node: Node, args: list[Any]) -> Any:
    """The node's value, if it can be had from a sparse operand, or else None."""
    if not any(map(_is_sparse, args)):
        return None
    if node.op == "matmul" and not any(arg is None for arg in args):
        return args[0] @ args[1]
    if node.op == "view" and node.param == (1, 0):
        return args[0].T
    return args[0].astype(node.dtype) if node.op == "astype" else None


def dense(value: Any, node: Node) -> Any:
    if not _is_sparse(value):
        return value
    if node.size > max(_SMALL, 16 * value.nnz):
        cause = f"an operation would make a sparse matrix of shape {node.shape} dense"
        raise refusal(
            cause, "use it only in products and distances, or pass a sparse.COO", node.line, ValueError
        )
    return value.toarray()
