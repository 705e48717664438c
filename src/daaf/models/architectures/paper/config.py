"""The sizes that the paper does not specify, and the structural switches of its Table II."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PaperConfig:
    """The field names are the keys of `config` in recipes and weight files."""

    channels: int = 16  # Of every feature map.
    window: int = 8  # The side of an attention window, in pixels.
    heads: int = 1  # Attention heads.
    repeats: int = 2  # Convolution pairs in an RDSCB: alpha in eq. 8.
    cutoff: float = 0.125  # The upper limit of the low band, in cycles per pixel.
    statistics: int = 128  # The side of the sliding pooling window at inference, in pixels.
    adon: bool = True  # False keeps only the shallow feature extractors.
    filgf: bool = True  # False fuses by concatenation and one convolution.
