"""The convolution stacks that ADON and FILGF share."""

from torch import nn

LEAKY_RELU_SLOPE = 0.2
OFF_CENTER_SCALE = 0.1  # Scales the initial weights of all taps but the central one.


def create_conv(
    in_channels: int, out_channels: int, kernel_size: int = 3, groups: int = 1
) -> nn.Conv2d:
    """Return a zero-padded convolution that initially preserves variance and barely blurs.

    A stack of random kernels is a low-pass filter. The losses are insensitive to the highest
    frequencies, so training would not recover them.
    """
    center = kernel_size // 2
    layer = nn.Conv2d(in_channels, out_channels, kernel_size, padding=center, groups=groups)
    weight = nn.init.kaiming_normal_(layer.weight, nonlinearity="linear").data
    weight *= OFF_CENTER_SCALE
    weight[..., center, center] *= kernel_size / OFF_CENTER_SCALE
    return layer


def create_conv_block(
    in_channels: int, out_channels: int, kernel_size: int = 3, groups: int = 1
) -> nn.Sequential:
    """Return ConvBlock_n of eq. 6, or with `groups` or `kernel_size=1`, DCB_n or PCB of eq. 8."""
    conv = create_conv(in_channels, out_channels, kernel_size, groups)
    return nn.Sequential(conv, nn.LeakyReLU(LEAKY_RELU_SLOPE))


def create_shallow_extractor(in_channels: int, channels: int) -> nn.Sequential:
    """Return SF of eqs. 6 and 7: three 3x3 convolutions."""
    return nn.Sequential(
        create_conv(in_channels, channels),
        create_conv(channels, channels),
        create_conv(channels, channels),
    )


def create_decoder(channels: int) -> nn.Sequential:
    """Return Re of eq. 2: three 3x3 convolutions from features to an image, initially gray."""
    output_conv = create_conv(channels, 1)
    output_conv.weight.data *= 0.1
    nn.init.constant_(output_conv.get_parameter("bias"), 0.4)
    return nn.Sequential(
        create_conv_block(channels, channels), create_conv_block(channels, channels), output_conv
    )
