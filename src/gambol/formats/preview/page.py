"""A web page that plays a clip, with everything inside it."""

import base64
import html
from importlib.resources import files
from string import Template

from gambol.formats.gltf.writing import animated
from gambol.motion.clip import Clip


def encode_html(clip: Clip) -> bytes:
    web = files("gambol.formats") / "web"
    page = Template((web / "player.html").read_text("utf-8")).substitute(
        title=html.escape(str(clip.info.get("prompt") or "gambol")),
        script="\n".join((web / name).read_text("utf-8") for name in ("three.min.js", "viewer.js")),
        glb=base64.b64encode(animated(clip).to_glb()).decode(),
    )
    return page.encode(errors="replace")


def inline_frame(clip: Clip) -> str:
    page = html.escape(encode_html(clip).decode())
    return (
        '<iframe sandbox="allow-scripts" '
        f'style="width:100%;height:420px;border:0" srcdoc="{page}"></iframe>'
    )
