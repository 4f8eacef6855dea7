"""The first paper's recogniser as a PyTorch module."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pdwkit.recognize.cells import Layer
from pdwkit.recognize.recurrent import Design
from pdwkit.recognize.sequences import CHANNELS, Packed, Trains, pack

_ENCODERS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


class Network(nn.Module):
    """Gives the logits of a batch of trains. Its `state_dict` is what a model file stores."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        settings = design.settings
        self.encoder = _ENCODERS[settings.cell](CHANNELS, settings.hidden, settings.layers)
        widths = (settings.hidden * settings.layers, *settings.dense, len(design.classes))
        self.dense = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for width in settings.dense)

    def forward(self, trains: Trains) -> Tensor:
        """Return a row of logits for each train."""
        packed = pack(trains, self.design.units)
        if self.encoder.weight_ih_l0.is_cpu:
            values = self.compiled_context(packed)
        else:
            values = self.torch_context(packed, trains)
        for dense, norm in zip(self.dense, self.norms, strict=False):
            values = norm(dense(values)).relu()
        logits: Tensor = self.dense[-1](values)
        return logits

    def compiled_context(self, packed: Packed) -> Tensor:
        """Encode with our kernels: on a CPU, PyTorch spends a small layer's time on overhead."""
        states, context = torch.from_numpy(packed.inputs), []
        last_steps, lanes = torch.from_numpy(packed.last_steps), torch.from_numpy(packed.lanes)
        for on_input, on_state, input_bias, state_bias in self.encoder.all_weights:
            states = _CompiledLayer.apply(
                states,
                torch.column_stack([on_input, input_bias]),
                torch.column_stack([on_state, state_bias]),
                packed.keep,
            )
            context.append(states[last_steps, : self.encoder.hidden_size, lanes])
        return torch.cat(context, dim=1)

    def torch_context(self, packed: Packed, trains: Trains) -> Tensor:
        """Encode with PyTorch's own layers, on whichever device holds them."""
        steps = trains.lengths - 1
        rows = np.minimum(
            packed.last_steps - steps + 1 + np.arange(steps.max())[:, None], packed.last_steps
        )
        padded = torch.from_numpy(packed.inputs[rows, :, packed.lanes])
        sequences = nn.utils.rnn.pack_padded_sequence(
            padded.to(self.encoder.weight_ih_l0.device), steps.tolist(), enforce_sorted=False
        )
        last = self.encoder(sequences)[1]
        hidden: Tensor = last[0] if isinstance(last, tuple) else last
        return hidden.transpose(0, 1).flatten(1)


class _CompiledLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, on_input: Tensor, on_state: Tensor, keep: Any) -> Tensor:
        ctx.layer = Layer(on_input.numpy(force=True), on_state.numpy(force=True))
        given = inputs.numpy(force=True)
        ctx.arrays = (given, keep, ctx.layer.forward(given, keep))
        return torch.from_numpy(ctx.arrays[-1])

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.layer.backward(*ctx.arrays, d_outputs[0].contiguous().numpy(force=True))
        return (*map(torch.from_numpy, gradients), None)
