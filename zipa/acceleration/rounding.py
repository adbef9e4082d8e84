"""Rounding sizes up, so that few different shapes occur."""


def round_up(size: int, significant_bits: int) -> int:
    step = 1 << max(size.bit_length() - significant_bits, 0)
    return -(-size // step) * step
