"""Causal attention for the Llama family, for `transformers.AttentionInterface`."""

from typing import Any

import torch
from torch import Tensor, nn

from tokclaims.models.kernels.linear import needs_upcast

# Up to this length, explicit products beat torch's fused CPU kernel, which is slow in bfloat16.
MAX_UNFUSED_LENGTH = 512


def compute_causal_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, **_: Any
) -> tuple[Tensor, None]:
    """Return the attention output, of shape (rows, length, heads, head_size), and no weights.

    `query` is (rows, heads, length, head_size). `key` and `value` may have fewer heads.
    """
    if needs_upcast(query):
        output, _weights = compute_causal_attention(
            module, query.float(), key.float(), value.float(), mask
        )
        return output.bfloat16(), None
    _rows, head_count, length, head_size = query.shape
    if (group_size := head_count // key.shape[1]) > 1:
        key, value = key.repeat_interleave(group_size, 1), value.repeat_interleave(group_size, 1)
    if query.is_cpu and query.dtype == torch.bfloat16 and length <= MAX_UNFUSED_LENGTH:
        causal_mask = torch.full((length, length), -torch.inf, dtype=query.dtype).triu_(1)
        scores = (query * head_size**-0.5) @ key.contiguous().mT
        output = scores.add_(causal_mask).softmax(-1) @ value
    else:
        output = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
    return output.transpose(1, 2), None
