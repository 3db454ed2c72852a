"""Float32 arithmetic on weights that stay in 16 bits.

Most CPUs multiply bfloat16 several times slower than float32, and float32 weights take twice the
memory. Widening a block of weights just before its use has neither cost, and rounds nothing.
"""

import torch
from torch import Tensor, nn

_BLOCK = 2**22  # weights widened at once
_FEW_ROWS_BLOCK = 2**18  # with few tokens memory is the limit, so the block has to stay in cache
_FEW_ROWS = 16


class _WideningLinear(nn.Linear):
    scratch: Tensor  # reused: a new block for each call would spend its time on page faults

    def forward(self, input: Tensor) -> Tensor:
        rows = input.reshape(-1, self.in_features).float()
        output = rows.new_empty(len(rows), self.out_features)
        step = max(1, (_FEW_ROWS_BLOCK if len(rows) <= _FEW_ROWS else _BLOCK) // self.in_features)
        for weights, out in zip(self.weight.split(step), output.split(step, 1), strict=True):
            block = self.scratch[: weights.numel()].view_as(weights).copy_(weights)
            torch.mm(rows, block.T, out=out)
        if self.bias is not None:
            output += self.bias
        return output.view(*input.shape[:-1], self.out_features)


def widen_at_use(model: nn.Module) -> None:
    """Make a model compute in float32, while its linear layers and embeddings stay narrow."""
    scratch = torch.empty(_BLOCK)
    for module in model.modules():
        if type(module) is nn.Linear and module.weight.dtype != torch.float32:
            module.__class__ = _WideningLinear
            module.scratch = scratch
        elif type(module) is nn.Embedding:
            module.register_forward_hook(lambda _module, _inputs, output: output.float())
        else:
            own = (*module.parameters(recurse=False), *module.buffers(recurse=False))
            for tensor in filter(torch.is_floating_point, own):
                tensor.data = tensor.data.float()
