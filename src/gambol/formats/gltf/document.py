"""A glTF file as its JSON and one binary buffer."""

import base64
import json
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError

_JSON_CHUNK, _BINARY_CHUNK = b"JSON", b"BIN\0"
_COMPONENTS = {5120: "<i1", 5121: "<u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_IMAGE_TYPES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"RIFF": "image/webp",
    b"....ftypavi": "image/avif",
    b"\xabKTX": "image/ktx2",
}
_MAX_UNBACKED_ELEMENTS = 1_000_000
VERTICES, INDICES = 34962, 34963


@dataclass
class Document:
    json: dict[str, Any]
    binary: bytearray
    flaw: str = ""  # why it cannot be written whole; its motion can still be read

    def add(self, kind: str, entry: dict[str, Any]) -> int:
        """Append to a top-level list without changing the list that a copy may share."""
        self.json[kind] = [*self.json.get(kind, []), entry]
        return len(self.json[kind]) - 1

    def copy(self) -> Document:
        """To be changed and written."""
        if self.flaw:
            raise GambolError(f"cannot write the character: {self.flaw}")
        return Document(dict(self.json), bytearray(self.binary))

    def add_view(self, content: bytes, target: int | None = None) -> int:
        self.binary += bytes(-len(self.binary) % 4)
        view = {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(content)}
        self.binary += content
        return self.add("bufferViews", view | ({"target": target} if target else {}))

    def add_array(self, array: Array, target: int | None = None, *, bounds: bool = False) -> int:
        """An accessor for an (N, width) array."""
        accessor = {
            "bufferView": self.add_view(array.tobytes(), target),
            "componentType": next(
                code for code, kind in _COMPONENTS.items() if array.dtype == kind
            ),
            "count": len(array),
            "type": next(name for name, width in _WIDTHS.items() if width == array.shape[1]),
        }
        if bounds:
            accessor |= {"min": array.min(axis=0).tolist(), "max": array.max(axis=0).tolist()}
        return self.add("accessors", accessor)

    def _view_array(self, source: dict[str, Any], component: int, count: int, width: int) -> Array:
        view, kind = (
            self.json["bufferViews"][source["bufferView"]],
            np.dtype(_COMPONENTS[component]),
        )
        start = view.get("byteOffset", 0)
        window = memoryview(self.binary)[start : start + view["byteLength"]]
        strides = (view.get("byteStride") or width * kind.itemsize, kind.itemsize)
        return np.ndarray((count, width), kind, window, source.get("byteOffset", 0), strides).copy()

    def array(self, index: int) -> Array:
        """An accessor's values as (N, width) floats."""
        accessor = self.json["accessors"][index]
        component, count, width = (
            accessor["componentType"],
            accessor["count"],
            _WIDTHS[accessor["type"]],
        )
        if "bufferView" in accessor:
            values = self._view_array(accessor, component, count, width)
        elif count <= _MAX_UNBACKED_ELEMENTS:
            values = np.zeros((count, width), _COMPONENTS[component])
        else:
            raise GambolError(f"an accessor claims {count} elements but has no data")
        if sparse := accessor.get("sparse"):
            rows = self._view_array(
                sparse["indices"], sparse["indices"]["componentType"], sparse["count"], 1
            )
            values[rows[:, 0]] = self._view_array(
                sparse["values"], component, sparse["count"], width
            )
        if accessor.get("normalized"):
            values = np.maximum(values / np.iinfo(values.dtype).max, -1)
        if not np.isfinite(values).all():
            raise GambolError("the data holds NaN or infinite values")
        return values.astype(np.float32)

    def to_glb(self) -> bytes:
        text = json.dumps(
            self.json | {"buffers": [{"byteLength": len(self.binary)}]}, separators=(",", ":")
        )
        chunks = b""
        for kind, content, padding in (
            (_JSON_CHUNK, text.encode(), b" "),
            (_BINARY_CHUNK, self.binary, b"\0"),
        ):
            padded = bytes(content) + padding * (-len(content) % 4)
            chunks += struct.pack("<I4s", len(padded), kind) + padded
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks

    def to_gltf(self) -> bytes:
        uri = "data:application/octet-stream;base64," + base64.b64encode(self.binary).decode()
        return json.dumps(
            self.json | {"buffers": [{"byteLength": len(self.binary), "uri": uri}]}
        ).encode()


def _resource(uri: str, folder: Path | None) -> bytes:
    if uri.startswith("data:"):
        return base64.b64decode(uri.partition(",")[2])
    # What a file names ends up inside our output, so it may not name anything outside its folder.
    path = (folder / unquote(uri)).resolve() if folder else None
    if not folder or not path or ":" in uri or not path.is_relative_to(folder.resolve()):
        raise GambolError(
            f"it refers to {uri!r}, which is not in its own folder; export it as one .glb"
        )
    if not path.is_file():
        raise GambolError(f"it refers to {uri!r}, which is missing")
    return path.read_bytes()


def _chunks(content: bytes) -> dict[bytes, bytes]:
    _, version, size = struct.unpack_from("<4sII", content)
    if version != 2 or size > len(content):
        raise GambolError("the file is cut short" if version == 2 else "only glTF 2 is supported")
    chunks, place = dict[bytes, bytes](), 12
    while place + 8 <= size and len(chunks) < 2:
        chunk_size, kind = struct.unpack_from("<I4s", content, place)
        chunks[kind] = content[place + 8 : place + 8 + chunk_size]
        place += 8 + chunk_size
    return chunks


def parse(content: bytes, folder: Path | None) -> Document:
    """A .glb or .gltf, with its buffers and images gathered into one buffer."""
    chunks = _chunks(content) if content.startswith(b"glTF") else {_JSON_CHUNK: content}
    document = Document(json.loads(chunks[_JSON_CHUNK]), bytearray())
    if "meshopt" in " ".join(document.json.get("extensionsUsed", [])):
        raise GambolError("meshopt compression is not supported; export without it")
    starts = []
    for buffer in document.json.get("buffers", []):
        document.binary += bytes(-len(document.binary) % 4)
        starts.append(len(document.binary))
        document.binary += (
            _resource(buffer["uri"], folder) if "uri" in buffer else chunks[_BINARY_CHUNK]
        )
    for view in document.json.get("bufferViews", []):
        view.update(byteOffset=starts[view["buffer"]] + view.get("byteOffset", 0), buffer=0)
    for image in document.json.get("images", []):
        try:
            _embed(image, document, folder)
        except GambolError as error:
            document.flaw = str(error)
    return document


def _embed(image: dict[str, Any], document: Document, folder: Path | None) -> None:
    if "uri" in image:
        picture = _resource(image.pop("uri"), folder)
        kinds = [kind for magic, kind in _IMAGE_TYPES.items() if re.match(magic, picture, re.S)]
        if not kinds:
            raise GambolError("an image is not PNG, JPEG, WebP, AVIF or KTX2")
        image.update(bufferView=document.add_view(picture), mimeType=kinds[0])
