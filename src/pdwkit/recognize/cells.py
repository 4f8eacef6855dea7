"""One vanilla RNN, GRU or LSTM layer over trains laid end to end in lanes, and its gradient.

The equations and the order of the gates are PyTorch's. Inputs and states have the shape
(steps, width, LANES). A state is the hidden units, followed in an LSTM by its memory cells.
`keep`, of shape (steps, LANES), is 0 where a train starts, which clears the state, and else 1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pdwkit.arrays import Singles
from pdwkit.jit import helper, kernel
from pdwkit.recognize.lanes import LANES, numbers_of, rows_of
from pdwkit.settings import Cell

_RNN, _GRU, _LSTM = 1, 3, 4
GATES: dict[Cell, int] = {"rnn": _RNN, "gru": _GRU, "lstm": _LSTM}


@dataclass(frozen=True)
class Layer:
    """The weights on a layer's input and on its own last output; a last column is the bias."""

    on_input: Singles
    on_state: Singles

    @property
    def hidden(self) -> int:
        """The number of hidden units."""
        return int(self.on_state.shape[1] - 1)

    def forward(self, inputs: Singles, keep: Singles) -> Singles:
        """Return the state after each step."""
        sums = len(self.on_state)
        width = self.hidden * (2 if sums == _LSTM * self.hidden else 1)
        states = np.empty((len(inputs), width, LANES), np.float32)
        states[0] = 0
        scratch = np.empty((2 * sums + width, LANES), np.float32)
        _forward(inputs, keep, self.on_input, self.on_state, states, scratch)
        return states

    def backward(
        self, inputs: Singles, keep: Singles, states: Singles, d_states: Singles
    ) -> tuple[Singles, Singles, Singles]:
        """Return the gradients of the inputs, `on_input` and `on_state`, from the states'."""
        weights = (self.on_input, self.on_state)
        to_input, to_state = map(_transposed, weights)
        d_inputs = np.zeros_like(inputs)
        d_on_input, d_on_state = (np.zeros((*w.shape, LANES), np.float32) for w in weights)
        scratch = np.zeros((2 * len(self.on_state) + 3 * states.shape[1], LANES), np.float32)
        gradients = (d_states, d_inputs, d_on_input, d_on_state)
        _backward(inputs, keep, *weights, to_input, to_state, states, *gradients, scratch)
        return d_inputs, d_on_input.sum(axis=2), d_on_state.sum(axis=2)


def _transposed(weights: Singles) -> Singles:
    """Return the weights that carry a gradient back, with a bias of zero."""
    result = np.zeros((weights.shape[1] - 1, len(weights) + 1), np.float32)
    result[:, :-1] = weights[:, :-1].T
    return result


@helper
def _tanh(x: Any) -> Any:
    """A minimax rational function, within 3e-7 in float32. No libm call takes a vector."""
    x = min(8.0, max(-8.0, x))  # in this order, NaN stays NaN
    s = x * x
    above = (((1.52088557e-8 * s + 2.18794872e-5) * s + 3.57068557e-3) * s + 0.134437325) * s + 1.0
    below = (((8.51375166e-7 * s + 3.40979387e-4) * s + 2.61609796e-2) * s + 0.467770604) * s + 1.0
    return x * above / below


@helper
def _sigmoid(x: Any) -> Any:
    return 0.5 + 0.5 * _tanh(0.5 * x)


@helper
def _affine(out: Any, weights: Any, rows: int, columns: int, vector: Any) -> None:
    """Four rows at a time, because one running sum would wait on itself."""
    stride, last, first = columns + 1, rows - 1, vector[0]
    for i in range(0, rows, 4):
        # Past the end, the last row is simply computed again.
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        wi, wj = weights + i * stride, weights + j * stride
        wk, wm = weights + k * stride, weights + m * stride
        a, b = wi[0] * first + wi[columns], wj[0] * first + wj[columns]
        c, d = wk[0] * first + wk[columns], wm[0] * first + wm[columns]
        for column in range(1, columns):
            value = vector[column]
            a += wi[column] * value
            b += wj[column] * value
            c += wk[column] * value
            d += wm[column] * value
        out[i], out[j], out[k], out[m] = a, b, c, d


@helper
def _activate(cell: int, size: int, gates: Any, recurrent: Any, before: Any, after: Any) -> None:
    """Turn the sums on the input, in `gates`, into the gates' values, and write the new state."""
    if cell == _RNN:
        for i in range(size):
            after[i] = _tanh(gates[i] + recurrent[i])
    elif cell == _GRU:
        for i in range(2 * size):
            gates[i] = _sigmoid(gates[i] + recurrent[i])
        for i in range(size):
            new = _tanh(gates[2 * size + i] + gates[i] * recurrent[2 * size + i])
            gates[2 * size + i] = new
            after[i] = new + gates[size + i] * (before[i] - new)
    else:
        for i in range(4 * size):
            total = gates[i] + recurrent[i]
            gates[i] = _tanh(total) if 2 * size <= i < 3 * size else _sigmoid(total)
        for i in range(size):
            memory = gates[size + i] * before[size + i] + gates[i] * gates[2 * size + i]
            after[size + i] = memory
            after[i] = gates[3 * size + i] * _tanh(memory)


@kernel
def _forward(
    inputs: Singles,
    keep: Singles,
    on_input: Singles,
    on_state: Singles,
    states: Singles,
    scratch: Singles,
) -> None:
    sums, size, width = on_state.shape[0], on_state.shape[1] - 1, states.shape[1]
    gates = rows_of(scratch)
    recurrent, before = gates + sums, gates + 2 * sums
    for step in range(len(inputs)):
        last = rows_of(states) + max(step - 1, 0) * width
        for i in range(width):
            before[i] = last[i] * rows_of(keep)[step]
        given = rows_of(inputs) + step * inputs.shape[1]
        _affine(gates, numbers_of(on_input), sums, on_input.shape[1] - 1, given)
        _affine(recurrent, numbers_of(on_state), sums, size, before)
        _activate(sums // size, size, gates, recurrent, before, rows_of(states) + step * width)


@helper
def _unwind(
    cell: int, size: int, gates: Any, recurrent: Any, before: Any, after: Any, d_state: Any
) -> None:
    """The reverse of `_activate`: each array of sums, and `d_state`, becomes its gradient."""
    for i in range(size):
        j, k, m = size + i, 2 * size + i, 3 * size + i
        d_output = d_state[i]
        d_state[i] = 0.0 * d_output
        if cell == _RNN:
            gates[i] = recurrent[i] = d_output * (1.0 - after[i] * after[i])
        elif cell == _GRU:
            reset, update, new = gates[i], gates[j], gates[k]
            d_new = d_output * (1.0 - update) * (1.0 - new * new)
            gates[i] = recurrent[i] = d_new * recurrent[k] * reset * (1.0 - reset)
            gates[j] = recurrent[j] = d_output * (before[i] - new) * update * (1.0 - update)
            gates[k], recurrent[k] = d_new, d_new * reset
            d_state[i] = d_output * update
        else:
            admit, forget, new, emit = gates[i], gates[j], gates[k], gates[m]
            shown = _tanh(after[j])
            d_memory = d_state[j] + d_output * emit * (1.0 - shown * shown)
            gates[i] = recurrent[i] = d_memory * new * admit * (1.0 - admit)
            gates[j] = recurrent[j] = d_memory * before[j] * forget * (1.0 - forget)
            gates[k] = recurrent[k] = d_memory * admit * (1.0 - new * new)
            gates[m] = recurrent[m] = d_output * shown * emit * (1.0 - emit)
            d_state[j] = d_memory * forget


@helper
def _add_outer(d_weights: Any, rows: int, columns: int, d_sums: Any, vector: Any) -> None:
    for row in range(rows):
        target, d_sum = d_weights + row * (columns + 1), d_sums[row]
        for column in range(columns):
            target[column] += d_sum * vector[column]
        target[columns] += d_sum


@kernel
def _backward(
    inputs: Singles,
    keep: Singles,
    on_input: Singles,
    on_state: Singles,
    to_input: Singles,
    to_state: Singles,
    states: Singles,
    d_states: Singles,
    d_inputs: Singles,
    d_on_input: Singles,
    d_on_state: Singles,
    scratch: Singles,
) -> None:
    sums, size, width = on_state.shape[0], on_state.shape[1] - 1, states.shape[1]
    features = on_input.shape[1] - 1
    gates = rows_of(scratch)
    recurrent, before = gates + sums, gates + 2 * sums
    after, d_state = before + width, before + 2 * width
    for step in range(len(inputs) - 1, -1, -1):
        # The gates are computed again, which spares `_forward` from storing them.
        last, kept = rows_of(states) + max(step - 1, 0) * width, rows_of(keep)[step]
        for i in range(width):
            before[i] = last[i] * kept
            d_state[i] += rows_of(d_states)[step * width + i]
        offset = step * inputs.shape[1]
        given = rows_of(inputs) + offset
        _affine(gates, numbers_of(on_input), sums, features, given)
        _affine(recurrent, numbers_of(on_state), sums, size, before)
        _activate(sums // size, size, gates, recurrent, before, after)

        _unwind(sums // size, size, gates, recurrent, before, after, d_state)
        _add_outer(rows_of(d_on_input), sums, features, gates, given)
        _add_outer(rows_of(d_on_state), sums, size, recurrent, before)
        _affine(rows_of(d_inputs) + offset, numbers_of(to_input), features, sums, gates)
        _affine(after, numbers_of(to_state), size, sums, recurrent)
        for i in range(width):
            d_state[i] = (d_state[i] + after[i] if i < size else d_state[i]) * kept
