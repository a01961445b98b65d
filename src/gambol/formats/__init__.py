"""Motion files, to and from `Clip`. The suffix picks the format."""

from gambol.formats.options import ReadOptions
from gambol.formats.reading import parse_clips, parse_rig, read, read_all, read_rig
from gambol.formats.writing import check_writable, encode, notebook_view, write

__all__ = [
    "ReadOptions",
    "check_writable",
    "encode",
    "notebook_view",
    "parse_clips",
    "parse_rig",
    "read",
    "read_all",
    "read_rig",
    "write",
]
