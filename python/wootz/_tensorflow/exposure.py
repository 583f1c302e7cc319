"""Whether every use of a variable would be noticed, so that its value may stay on a device.

We notice uses through the variable itself, and calls of the functions that have captured its handle. Whoever
else has the handle, such as a `tf.data` pipeline, can use it at any time. So the references to it are
counted, and all must be from those two kinds of holder. One that is not understood only makes the variable
travel.
"""

from __future__ import annotations

import collections
import gc
import sys
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from wootz._tensorflow import private

_FINDING = "_wootz_holders"
_functions_made = 0


@dataclass
class _Finding:
    """What the last search of the heap found for a handle. Only a new function outdates it."""

    holders: list[weakref.ref[Any]] = field(default_factory=list)
    functions_made: int = -1


def note_function() -> None:
    global _functions_made
    _functions_made += 1


def unexposed(variables: list[Any], lists: list[list[Any]]) -> list[Any]:
    """Some of the variables. `lists` are the caller's own, and its only references to their handles."""
    handles = [vars(variable)[private.HANDLE_FIELD] for variable in variables]
    findings = {id(handle): vars(handle).setdefault(_FINDING, _Finding()) for handle in handles}

    def unexplained() -> list[int]:
        holders = (holder() for finding in findings.values() for holder in finding.holders)
        known = {id(holder): holder for holder in holders if holder is not None}
        explained = _references([*variables, *lists, *known.values()])
        # The last has only the references that this module makes, however the interpreter counts them.
        handles.append(object())
        *counts, ours = map(sys.getrefcount, handles)
        handles.pop()
        return [count - ours - explained[key] for count, key in zip(counts, findings)]

    others = unexplained()
    if any(
        count and finding.functions_made != _functions_made
        for count, finding in zip(others, findings.values())
    ):
        _search(findings)
        others = unexplained()
    return [variable for variable, count in zip(variables, others) if count == 0]


def _search(findings: dict[int, _Finding]) -> None:
    """Finds the functions and graphs that hold each handle, but for the functions of datasets."""
    for finding in findings.values():
        finding.holders, finding.functions_made = [], _functions_made
    for holder in gc.get_objects():
        kinds = type(holder).__mro__
        if private.FuncGraph in kinds or private.Concrete in kinds and not private.is_for_a_dataset(holder):
            for key in findings.keys() & _references([holder]):
                findings[key].holders.append(weakref.ref(holder))


def _references(holders: Iterable[Any]) -> collections.Counter[int]:
    """How often their fields, and the containers in those, refer to each object."""
    counts = collections.Counter[int]()
    unread = list(map(_fields, holders))
    while unread:
        container = unread.pop()
        for item in list(container.values() if isinstance(container, dict) else container):
            counts[id(item)] += 1
            if counts[id(item)] == 1 and issubclass(type(item), dict | list | tuple):
                unread.append(item)
    return counts


def _fields(holder: Any) -> Any:
    if isinstance(holder, private.FuncGraph):
        return private.held_by(holder)
    return holder if isinstance(holder, list) else vars(holder)
