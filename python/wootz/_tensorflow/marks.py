"""Which graphs are being compiled, and for whom."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from wootz._tensorflow.launch import Role

if TYPE_CHECKING:
    from wootz._tensorflow.function import Graphs

_MARK = "_wootz_mark"


class Mark(NamedTuple):
    graphs: Graphs | None
    """`None` for XLA."""
    role: Role = Role.CALL


def mark_of(graph: object) -> Mark | None:
    return getattr(graph, _MARK, None)


def put_mark(graph: object, mark: Mark | None) -> None:
    setattr(graph, _MARK, mark)


def is_compiled(graph: Any) -> bool:
    """Whether it is part of a compiled function, so that a call in it is inlined rather than launched."""
    while graph is not None and mark_of(graph) is None:
        graph = getattr(graph, "outer_graph", None)
    return graph is not None
