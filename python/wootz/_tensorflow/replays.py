"""Edits to the functions of `gradients`, so that a replay draws the same numbers and says nothing twice."""

from typing import Any

# The name of a node that is meant only for where a replay runs without Wootz.
ELSEWHERE = "without_wootz"


def silence(library: Any) -> None:
    """The replay is the library's first function. The nodes keep their places in the order of effects."""
    for index, function in enumerate(library.function):
        for node in function.node_def:
            if node.op == "PrintV2" or (index, node.name) == (0, ELSEWHERE):
                node.op, node.input[:] = "NoOp", [name for name in node.input if name.startswith("^")]
                node.attr.clear()


def keep_order(library: Any) -> None:
    """Random ops share out the state as they run, which is in the order of the file where that can be.

    Differentiating a loop gives it inputs from the end of the file, and would let later ops overtake it. So
    each node's inputs are moved ahead of it.
    """
    for function in library.function:
        unplaced = {node.name: node for node in function.node_def}
        places: dict[str, int] = {}
        stack = [(name, False) for name in reversed(unplaced)]
        while stack:
            name, is_ready = stack.pop()
            if is_ready:
                places[name] = len(places)
            elif (node := unplaced.pop(name, None)) is not None:
                stack.append((name, True))
                stack.extend((source.removeprefix("^").partition(":")[0], False) for source in node.input)
        function.node_def.sort(key=lambda node, places=places: places[node.name])
