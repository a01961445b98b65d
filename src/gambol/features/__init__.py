"""Clips to and from the arrays that models see."""

from gambol.errors import GambolError
from gambol.features.layout import Layout
from gambol.features.native import NATIVE

LAYOUTS: dict[str, Layout] = {layout.name: layout for layout in (NATIVE,)}


def layout_named(name: str) -> Layout:
    if name not in LAYOUTS:
        raise GambolError(f"unknown features {name!r}; use one of {', '.join(LAYOUTS)}")
    return LAYOUTS[name]
