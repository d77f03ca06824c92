"""Sizes as people write them."""

_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")


def in_units(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{size / 1024**power:,.1f} {_UNITS[power]}" if power else f"{size} B"


def in_lengths(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape)) or "0-dimensional"
