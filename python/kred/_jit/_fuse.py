"""Rewrites a graph so that every node is stored: sweeps become kernels, and nothing grows quadratically."""

from collections.abc import Sequence

from . import _build, _indexing, _reduce, _sweeps
from ._build import MOST_FEATURES
from ._node import Node, Steps, each, in_order, make, recurse, refusal, storing, trace

# A pairwise array may be stored if it is at most this many times the largest array that is.
_ALLOWANCE = 16
_MOST_K = 4096

_REMEDIES = {
    "sort": "take a slice at one end, as in np.sort(d, axis=1)[:, :k]",
    "solve": "use LazyTensor.solve, which needs only products",
    "": "reduce it along one of its two long axes, or compute it outside the traced function",
}


def fuse(roots: Sequence[Node]) -> list[Node]:
    nodes = in_order(roots)
    live = {(node.op, node.args, node.param) for node in nodes if _sweeps.is_sweep(node)}
    # Whatever is made from a pairwise array may be as large, so it cannot raise the limit.
    tainted: set[Node] = set()
    for node in nodes:
        if any(arg in tainted or (arg.pair and not node.pair) for arg in node.args) or node.pair:
            tainted.add(node)
    limit = _ALLOWANCE * max([16, *[node.size for node in nodes if node not in tainted]])

    def fits(node: Node, may_be_thin: bool) -> bool:
        longest = max(node.shape, default=1)
        return node.size <= limit or (
            (may_be_thin or node.op == "broadcast") and node.size <= MOST_FEATURES * longest
        )

    # `user` is the node that needs this one as an array. The operands of a kernel may be tall and thin.
    def visit(node: Node, user: Node | None, may_be_thin: bool) -> Steps:
        if node.pair and not fits(node, may_be_thin):
            raise _too_large(node, user)
        replacement = replace(node, may_be_thin)
        if replacement is not node:
            return (yield call(replacement, user if node.pair else node, may_be_thin))
        if not node.args:
            return node
        thin = may_be_thin if node.pair or node.op in ("view", "reshape", "astype") else node.op == "kernel"
        args = yield from each(call(arg, user if node.pair else node, thin) for arg in node.args)
        if node.pair is None and tuple(args) == node.args:
            return node
        return make(node.op, args, node.param, node.shape, node.dtype, is_weak=node.is_weak, bound=node.bound)

    def call(node: Node, user: Node | None, may_be_thin: bool) -> tuple[Node, Node | None, bool]:
        is_passed_on = node.pair or node.op in ("view", "reshape", "astype")
        return (node, user, may_be_thin) if is_passed_on else (node, None, False)

    def replace(node: Node, may_be_thin: bool) -> Node:
        try:
            if _sweeps.is_sweep(node):
                _check_result(node, limit)
                return _sweeps.sweep(node, _sweeps.partner(node) in live or _is_compared(node))
            if (
                node.pair
                and node.op in _indexing.FOLDS
                and not node.plain
                and not fits(node.args[0], may_be_thin)
            ):
                return _sweeps.as_entries(node)
        except _sweeps.NoFormula:
            pass
        if node.op == "erf":
            return _sweeps.by_kernel(node)
        with storing():
            if node.plain and (node.pair or node.args[0].pair):
                return node.plain()
            return _written_out(node)

    known: dict[object, Node] = {}
    return [recurse(visit, *call(root, None, False), known=known) for root in roots]


def _is_compared(node: Node) -> bool:
    return node.op in ("min", "max", "Kmin", "Kmax") and node in trace().compared


def _written_out(node: Node) -> Node:
    """What only a kernel has, in the operations of any library."""
    if not _sweeps.is_sweep(node) or node.op in _indexing.FOLDS:
        return node
    x, axis = _build.stored("stored", node.args[:1], None, node.args[0].shape, line=node.line), node.param[0]
    if node.op == "logsumexp":
        return _reduce.shifted_logsumexp(x, axis)
    if node.op == "softmax_sum":
        return _reduce.reduce(
            "sum", _build.elementwise("multiply", _reduce.softmax(x, [axis]), node.args[1]), [axis]
        )
    taken = range(x.shape[axis])[:: -1 if node.op.endswith("max") else 1][: node.param[1]]
    return _indexing.take_slice(_indexing.sort(x, axis, node.op.startswith("arg")), axis, taken)


def _check_result(node: Node, limit: int) -> None:
    """A sweep of three long axes, or one that keeps most of a sort, gives a pairwise array again."""
    lengths = sorted(node.shape)
    if node.size > limit and len(lengths) > 1 and lengths[-2] > _MOST_K:
        raise refusal(
            f"a reduction gives an array of shape {node.shape}, which is as large as all the pairs",
            "keep less of it, or reduce the other long axis first",
            node.line,
            ValueError,
        )


def _too_large(node: Node, user: Node | None) -> Exception:
    is_sort = node.op in ("sort", "argsort")
    what = "the function returns" if user is None else f"{_NAMES.get(user.op, user.op)} needs"
    remedy = _REMEDIES["sort" if is_sort else "solve" if user and user.op == "linalg.solve" else ""]
    return refusal(
        f"{what} the whole of a pairwise array of shape {node.shape}, which is never stored",
        remedy,
        node.line if user is None or is_sort else user.line,
        ValueError,
    )


_NAMES = {"mark": "a derivative in it", "stored": "a reduction", "kernel": "a kernel", "view": "an operation"}
