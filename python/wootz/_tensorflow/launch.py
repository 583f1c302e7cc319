"""Runs one traced graph on TensorFlow's tensors and variables."""

from typing import Any

import tensorflow as tf
from tensorflow.python.eager.context import context

from wootz import _native
from wootz._tensorflow import batches, variables
from wootz._tensorflow.tracing import input_dtypes, library_of
from wootz._tensorflow.variables import loan_of, reservations, to_tensor


def _seeding() -> object:
    """Another object after each `tf.random.set_seed`, which starts every seeded op again."""
    return getattr(context(), "_rng", None)


class Graph:
    """A concrete function, compiled for each signature that it is called with."""

    def __init__(self, concrete: Any, device: _native.Device, fast_math: bool) -> None:
        self.concrete = concrete
        self.native = _native.Function.traced(device, *library_of(concrete), fast_math)
        self.last_use = 0
        self._device = None if device.is_cpu else device
        self._pack = concrete.function_type.pack_output
        dtypes, self._variables = input_dtypes(concrete), []
        for position, (name, kind, _, _) in enumerate(self.native.parameters):
            if dtypes[position] is None:
                raise _native.Error(f"the type of the resource `{name}` is unknown")
            if kind == "resource":
                self._variables.append((position, dtypes[position].as_datatype_enum))
        self._dtypes = [dtype.name for dtype in dtypes]
        # Whether any call has changed a variable. It is unknown before the first.
        self._writes: bool | None = None
        self._seeding = _seeding()

    def __call__(self, arguments: list[Any], call: object) -> Any:
        """`call` is the nest of Python values that `arguments` come from."""
        if (seeding := _seeding()) is not self._seeding:
            self._seeding = seeding
            self.native.rewind_random_ops()
        inputs = arguments + self.concrete.captured_inputs
        if not self._variables:
            outputs, _ = self.native.launch(inputs, self._dtypes)
        elif self._device or self._writes is not False or (read := self._call_reading(inputs)) is None:
            outputs = self._call_writing(inputs, call)
        else:
            outputs = read
        return self._pack([to_tensor(output) for output in outputs])

    def _call_reading(self, inputs: list[Any]) -> list[_native.Array] | None:
        """Holds the variables only to read them. Gives up if this signature turns out to change one."""
        firsts = self._first_positions(inputs)
        reservations.take(firsts.keys())
        try:
            values = self._snapshot(inputs, firsts)
        finally:
            reservations.give_back(firsts.keys())
        outputs, updates = self.native.launch(values, self._dtypes)
        return None if updates else outputs

    def _call_writing(self, inputs: list[Any], call: object) -> list[_native.Array]:
        firsts = self._first_positions(inputs)
        reservations.take(firsts.keys())
        try:
            values = self._snapshot(inputs, firsts)
            if self._device is not None:
                self._lend(inputs, values, call, self._device)
            outputs, updates = self.native.launch(values, self._dtypes)
            batches.assign([(inputs[at], to_tensor(value)) for at, value in updates if value is not None])
            for position, value in updates:
                if value is None and (loan := loan_of(inputs[position])):
                    loan.is_changed = True
            self._writes = self._writes or bool(updates)
        finally:
            reservations.give_back(firsts.keys())
        return outputs

    def _first_positions(self, inputs: list[Any]) -> dict[int, int]:
        return {id(inputs[position]): position for position, _ in reversed(self._variables)}

    def _snapshot(self, inputs: list[Any], firsts: dict[int, int]) -> list[object]:
        """The inputs, with a value, `None` or an earlier position in place of each variable's handle."""
        values, positions, dtypes = inputs.copy(), [], []
        for position, dtype in self._variables:
            handle = inputs[position]
            if (first := firsts[id(handle)]) != position:
                values[position] = first
            elif (loan := loan_of(handle)) is not None and loan.device == self._device:
                values[position] = loan.value
            else:
                if loan is not None:
                    variables.recall(handle)
                positions.append(position)
                dtypes.append(dtype)
        read = batches.read([inputs[position] for position in positions], dtypes)
        for position, value in zip(positions, read, strict=True):
            values[position] = value
        return values

    def _lend(self, inputs: list[Any], values: list[Any], call: object, device: _native.Device) -> None:
        """Replaces values by loans. A bare handle has no owner to recall one, so it travels each time."""
        if not (unlent := [at for at, _ in self._variables if isinstance(values[at], tf.Tensor)]):
            return
        known = [*(variable() for variable in self.concrete.graph._weak_variables), *tf.nest.flatten(call)]
        owners = {id(variables.handle_of(owner)): owner for owner in known if variables.can_lend(owner)}
        for position in unlent:
            if (owner := owners.get(id(inputs[position]))) is not None:
                values[position] = variables.lend(owner, values[position], device).value
