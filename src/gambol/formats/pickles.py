"""Opens research files that are pickles, refusing all but arrays and plain containers."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError

_MAX_MEMBER_BYTES = 2**30

_ALLOWED = {
    "numpy": ("ndarray", "dtype"),
    "numpy._core.multiarray": ("_reconstruct", "scalar"),
    "numpy._core.numeric": ("_frombuffer",),
    "collections": ("OrderedDict",),
    "_codecs": ("encode",),  # how protocol 2 stores bytes
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        if name not in _ALLOWED.get(module, ()):
            raise GambolError(
                f"it asks to load {module}.{name}; only arrays and plain data are allowed"
            )
        return super().find_class(module, name)


def unpickle(stream: io.BufferedIOBase) -> Any:
    try:
        return _ArraysOnly(stream, encoding="latin1").load()  # latin1 reads Python 2's arrays
    except GambolError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise GambolError(f"not a readable pickle ({type(error).__name__})") from None


def load_pickle(path: Path) -> Any:
    try:
        with path.open("rb") as stream:
            return unpickle(stream)
    except GambolError as error:
        raise GambolError(f"{path}: {error}") from None


def load_npy(content: bytes) -> Any:
    """An array, or the object inside a pickled one."""
    stream = io.BytesIO(content)
    try:
        major, _ = np.lib.format.read_magic(stream)
        read_header = (
            np.lib.format.read_array_header_1_0
            if major == 1
            else np.lib.format.read_array_header_2_0
        )
        shape, fortran_order, kind = read_header(stream)
        if not kind.hasobject:  # read in place, so that a false shape allocates nothing
            return np.ndarray(
                shape, kind, content, stream.tell(), order="F" if fortran_order else "C"
            )
    except Exception:  # the header is parsed as a Python literal, which fails in many ways
        raise GambolError("not a NumPy file, or cut short") from None
    loaded = unpickle(stream)
    return loaded.item() if isinstance(loaded, np.ndarray) and loaded.shape == () else loaded


def read_npz(content: bytes, wanted: tuple[str, ...]) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [member for member in archive.infolist() if member.filename[:-4] in wanted]
            if any(member.file_size > _MAX_MEMBER_BYTES for member in members):
                raise GambolError("an array in it is over the limit of 1 GB")
            return {member.filename[:-4]: load_npy(archive.read(member)) for member in members}
    except zipfile.BadZipFile:
        raise GambolError("not a NumPy .npz file, or cut short") from None
