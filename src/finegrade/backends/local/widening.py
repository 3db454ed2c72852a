"""Float32 arithmetic on weights that stay in 16 bits.

Most CPUs multiply bfloat16 several times slower than float32, and float32 weights take twice the
memory. Widening a block of weights just before its use has neither cost, and rounds nothing.
"""

import torch
from torch import Tensor, nn

_BLOCK = 2**22  # weights widened at once
_FEW_ROWS = 128  # below this, widening is much of the work, so a block must stay in the CPU's cache


class _WideningLinear(nn.Linear):
    scratch: Tensor  # reused: a new block for each call would spend its time on page faults

    def forward(self, input: Tensor) -> Tensor:
        rows = input.reshape(-1, self.in_features).float()
        step = (_BLOCK // 4 if len(rows) < _FEW_ROWS else _BLOCK) // self.in_features
        transposed = rows.new_empty(self.out_features, len(rows))  # faster so on several threads
        for weights, out in zip(
            torch.split(self.weight, step), torch.split(transposed, step), strict=True
        ):
            block = self.scratch[: weights.numel()].view_as(weights).copy_(weights)
            torch.mm(block, rows.T, out=out)
        output = transposed.T.contiguous()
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
