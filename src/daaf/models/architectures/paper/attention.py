"""Window attention: the Swin Transformer block and the interactive block ITB (eqs. 3 and 4)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from daaf.models.architectures.paper.config import PaperConfig

MASKED_LOGIT = -100.0


def partition_windows(features: Tensor, size: int) -> Tensor:
    """Reshape (N, C, H, W) to tokens (N, windows, size * size, C); `size` divides H and W."""
    batch, channels, height, width = features.shape
    grid = features.permute(0, 2, 3, 1).reshape(
        batch, height // size, size, width // size, size * channels
    )
    return grid.transpose(2, 3).reshape(batch, -1, size * size, channels)


def merge_windows(tokens: Tensor, shape: torch.Size, size: int) -> Tensor:
    """Invert `partition_windows`, given the `shape` (N, C, H, W) of its input."""
    batch, channels, height, width = shape
    grid = tokens.reshape(batch, height // size, width // size, size, size * channels)
    return grid.transpose(2, 3).reshape(batch, height, width, channels).permute(0, 3, 1, 2)


class TransformerLayer(nn.Module):
    """A pre-norm transformer layer on tokens (N, windows, M * M, C).

    It has three separate steps, so that ITB can combine the queries of two layers.
    """

    bias_indices: Tensor

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        channels, size = config.channels, config.window
        self.head_count = config.heads
        self.norm = nn.LayerNorm(channels)
        self.query, self.key, self.value, self.merge = (
            nn.Linear(channels, channels) for _ in range(4)
        )
        self.ffn = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, 2 * channels),
            nn.GELU(),
            nn.Linear(2 * channels, channels),
        )
        # One bias per head and relative position; `bias_indices` selects it for each token pair.
        self.position_bias = nn.Parameter(torch.zeros(config.heads, (2 * size - 1) ** 2))
        positions = (torch.arange(size)[:, None] * (2 * size - 1) + torch.arange(size)).flatten()
        bias_indices = positions[:, None] - positions + positions[-1]
        self.register_buffer("bias_indices", bias_indices, persistent=False)

    def project_tokens(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the queries, keys and values."""
        normalized = self.norm(tokens)
        return self.query(normalized), self.key(normalized), self.value(normalized)

    def compute_attention(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        """MSA(Q, K, V), with Swin's relative position bias. `mask` is added to the logits."""
        query, key, value = (
            tensor.unflatten(3, (self.head_count, -1)).transpose(2, 3)
            for tensor in (query, key, value)
        )
        bias = self.position_bias[:, self.bias_indices]
        if mask is not None:
            bias = bias + mask
        logits = (query * query.shape[-1] ** -0.5) @ key.transpose(3, 4) + bias
        return self.merge((logits.softmax(4) @ value).transpose(2, 3).flatten(3))

    def apply_feed_forward(self, tokens: Tensor, attention_output: Tensor) -> Tensor:
        """Add the attention's residual, then that of the feed-forward network."""
        tokens = tokens + attention_output
        return tokens + self.ffn(tokens)


class Swin(nn.Module):
    """SwinTrm of eqs. 6 and 12: a layer on regular windows, then one on shifted windows."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.window_size = config.window
        self.plain, self.shifted = TransformerLayer(config), TransformerLayer(config)

    def _apply_layer(
        self, layer: TransformerLayer, features: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        tokens = partition_windows(features, self.window_size)
        attention_output = layer.compute_attention(*layer.project_tokens(tokens), mask)
        tokens = layer.apply_feed_forward(tokens, attention_output)
        return merge_windows(tokens, features.shape, self.window_size)

    def forward(self, features: Tensor) -> Tensor:
        features = self._apply_layer(self.plain, features)
        # Padding by half a window and masking the padding equals Swin's masked cyclic shift.
        shift = self.window_size // 2
        padding = (shift,) * 4
        padding_logits = F.pad(torch.zeros_like(features[:1, :1]), padding, value=MASKED_LOGIT)
        mask = partition_windows(padding_logits, self.window_size).transpose(2, 3)[:, :, None]
        padded_output = self._apply_layer(self.shifted, F.pad(features, padding), mask)
        return padded_output[..., shift:-shift, shift:-shift]


class ITB(nn.Module):
    """Eqs. 3 and 4: two transformer layers that both attend with the sum of their queries."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.window_size = config.window
        self.first, self.second = TransformerLayer(config), TransformerLayer(config)

    def forward(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
        first_tokens = partition_windows(first, self.window_size)
        second_tokens = partition_windows(second, self.window_size)
        first_query, first_key, first_value = self.first.project_tokens(first_tokens)
        second_query, second_key, second_value = self.second.project_tokens(second_tokens)
        query = first_query + second_query
        first_tokens = self.first.apply_feed_forward(
            first_tokens, self.first.compute_attention(query, first_key, first_value)
        )
        second_tokens = self.second.apply_feed_forward(
            second_tokens, self.second.compute_attention(query, second_key, second_value)
        )
        return (
            merge_windows(first_tokens, first.shape, self.window_size),
            merge_windows(second_tokens, second.shape, self.window_size),
        )
