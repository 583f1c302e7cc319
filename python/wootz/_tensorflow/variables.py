"""Lending the values of TensorFlow's variables to a device.

A variable whose value is on a device has a `Loan`, and whatever needs it on the host recalls that first. We
notice a use through the variable, whose handle we hide for the time of the loan, and a call of a function
that has captured the handle. A variable that can be reached in any other way is never lent (`exposure`).
"""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from wootz import _native
from wootz._arrays import to_numpy
from wootz._tensorflow import exposure, private
from wootz._tensorflow.private import HANDLE_FIELD

_from_dlpack = tf.experimental.dlpack.from_dlpack


class _Reservations:
    """A lock for each variable, by the `id` of its handle. A call takes all that it needs at once."""

    def __init__(self) -> None:
        self._taken: set[int] = set()
        self._changed = threading.Condition(threading.Lock())

    @contextlib.contextmanager
    def of(self, variables: Set[int]) -> Iterator[None]:
        with self._changed:
            while not self._taken.isdisjoint(variables):
                self._changed.wait()
            self._taken.update(variables)
        try:
            yield
        finally:
            with self._changed:
                self._taken.difference_update(variables)
                self._changed.notify_all()


reservations = _Reservations()


def to_tensor(array: _native.Array) -> Any:
    capsule = array.to_dlpack()
    return tf.constant(to_numpy(array)) if capsule is None else _from_dlpack(capsule)


@dataclass
class Loan:
    """It is kept on the variable's handle, so the device's memory is freed with that."""

    device: _native.Device
    value: _native.Variable
    owner: weakref.ref[Any]
    is_changed: bool = False


def handle_of(variable: Any) -> Any:
    """Its handle, with no recall."""
    fields = vars(variable)
    handle = fields.get(HANDLE_FIELD)
    if handle is None:
        handle = fields.get("_wootz_handle")
    return variable.handle if handle is None else handle


def loan_of(handle: Any) -> Loan | None:
    # `getattr` would go through TensorFlow's slow `__getattr__` for every handle that has none.
    loan: Loan | None = vars(handle).get("_wootz_loan")
    return loan


def has_lent() -> bool:
    return HANDLE_FIELD in vars(private.ResourceVariable)


def can_lend(variable: object) -> bool:
    return isinstance(variable, private.ResourceVariable) and HANDLE_FIELD in vars(variable)


def read(handle: Any, dtype: Any) -> Any:
    """The value on the host, or `None` if it is uninitialised."""
    is_initialised = tf.raw_ops.VarIsInitializedOp(resource=handle)
    return tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype) if is_initialised else None


def lend(variables: list[Any], device: _native.Device, lists: list[list[Any]]) -> None:
    """Lends those that it can. They must be reserved. `lists` have the caller's references to handles."""
    if not has_lent():
        setattr(private.ResourceVariable, HANDLE_FIELD, _HiddenHandle())
    for variable in exposure.unexposed(variables, lists):
        fields = vars(variable)
        if (value := read(fields[HANDLE_FIELD], variable.dtype)) is not None:
            loan = Loan(device, _native.Variable(), weakref.ref(variable))
            loan.value.assign(value, value.dtype.name)
            fields["_wootz_handle"] = fields[HANDLE_FIELD]
            fields[HANDLE_FIELD]._wootz_loan = loan
            del fields[HANDLE_FIELD]


def recall(handle: Any) -> None:
    """Ends its loan, if it has one. It must be reserved."""
    if (loan := loan_of(handle)) is None:
        return
    if loan.is_changed and not loan.value.is_lost and (value := loan.value.read()) is not None:
        with tf.init_scope():
            tf.raw_ops.AssignVariableOp(resource=handle, value=to_tensor(value))
    if (owner := loan.owner()) is not None:
        vars(owner)[HANDLE_FIELD] = handle
    handle._wootz_loan = None
    if loan.value.is_lost:
        raise _native.Error(
            "a variable was lost in a call that failed on its device: it has its last value on the host again"
        )


def recall_all(tensors: Iterable[Any]) -> None:
    for handle in filter(loan_of, tensors) if has_lent() else ():
        with reservations.of({id(handle)}):
            recall(handle)


class _HiddenHandle:
    """Python turns to this only for a variable that has no handle among its own fields."""

    def __get__(self, variable: Any, owner: type) -> Any:
        if variable is None or (handle := vars(variable).get("_wootz_handle")) is None:
            raise AttributeError(HANDLE_FIELD)
        recall_all([handle])
        return handle
