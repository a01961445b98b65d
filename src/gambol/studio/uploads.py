"""The characters and takes that the page has sent."""

import hashlib
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from motionmcp.errors import ProtocolError

from gambol import formats
from gambol.errors import GambolError
from gambol.motion.clip import Clip
from gambol.motion.humanoid import Humanoid

_KEPT_UPLOADS = 6
_MAX_TAKE_SECONDS = 600
# Not FBX, which would start Blender, and that follows paths in a file.
_UPLOADABLE = (".glb", ".gltf", ".vrm", ".bvh")

Role = Literal["character", "take"]


@dataclass
class Upload:
    name: str
    content: Humanoid | Clip


class Uploads:
    """The last few files, in memory only, under ids that only their senders can know."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, Upload] = OrderedDict()

    def add(self, content: bytes, name: str, role: Role) -> tuple[str, Upload]:
        name = PurePath(name).name
        if PurePath(name).suffix.lower() not in _UPLOADABLE:
            raise GambolError(
                f"{name}: the studio opens {', '.join(_UPLOADABLE)}; use `gambol convert` first"
            )
        upload = Upload(
            name, formats.parse_rig(content, name) if role == "character" else _take(content, name)
        )
        key = hashlib.sha256(f"{role}/{name}/".encode() + content).hexdigest()
        self._kept[key] = upload
        while len(self._kept) > _KEPT_UPLOADS:
            self._kept.popitem(last=False)
        return key, upload

    def get(self, key: str, kind: type) -> Upload:
        if key not in self._kept or not isinstance(self._kept[key].content, kind):
            raise ProtocolError(
                "invalid_request",
                "the server does not have that file; upload it again",
                {"upload": key},
            )
        self._kept.move_to_end(key)
        return self._kept[key]


def _take(content: bytes, name: str) -> Clip:
    clip = formats.parse_clips(content, name)[0]
    if clip.seconds > _MAX_TAKE_SECONDS:
        raise GambolError(f"{name}: the studio opens takes of up to {_MAX_TAKE_SECONDS} s")
    return clip
