"""The FastAPI app, and running it on loopback."""

import socket
import webbrowser
from collections.abc import Sequence
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from motionmcp import build_app
from motionmcp.errors import ProtocolError

from gambol import formats
from gambol.errors import GambolError
from gambol.generator import Model
from gambol.motion.clip import Clip
from gambol.studio.command import command
from gambol.studio.guard import UPLOAD_PATH, Guard, Worker
from gambol.studio.mmcp import GambolBackbone
from gambol.studio.shots import Shot, make_clip
from gambol.studio.uploads import Role, Uploads


def create_app(model: Model, model_options: Sequence[str] = ()) -> FastAPI:
    worker, uploads = Worker(), Uploads()
    app: FastAPI = build_app(GambolBackbone(model, worker), title="gambol")
    # FastAPI's documentation pages load their scripts from the internet.
    app.router.routes[:] = [
        r for r in app.routes if not getattr(r, "path", "").startswith(("/docs", "/redoc"))
    ]
    app.add_middleware(Guard)

    @app.exception_handler(RequestValidationError)
    async def explain(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        refusal = ProtocolError("schema_validation", f"{first['loc'][-1]}: {first['msg']}")
        return JSONResponse(refusal.to_envelope(), refusal.status_code)

    @app.post("/api/clip")
    async def clip(shot: Shot) -> Response:
        content = await worker.run(
            lambda: formats.encode(make_clip(shot, model, uploads), f"clip.{shot.format}")
        )
        return Response(content, media_type="application/octet-stream")

    @app.post("/api/command")
    async def same_command(shot: Shot) -> dict[str, str]:
        return {"command": await worker.run(lambda: command(shot, model_options, uploads))}

    @app.post(UPLOAD_PATH)
    async def upload(request: Request, name: str, role: Role) -> dict[str, Any]:
        content = await request.body()
        key, kept = await worker.run(lambda: uploads.add(content, name, role))
        return {
            "id": key,
            "name": kept.name,
            "seconds": kept.content.seconds if isinstance(kept.content, Clip) else None,
        }

    app.mount("/viewer", StaticFiles(packages=[("gambol.formats", "web")]))
    app.mount("/", StaticFiles(packages=[("gambol.studio", "web")], html=True))
    return app


def serve(model: Model, model_options: Sequence[str], port: int, *, open_browser: bool) -> None:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise GambolError(f"cannot use port {port}: {reason}; choose another with --port") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms
        if model.method.condition == "text":
            model.condition("warm up")  # so that a missing text encoder is reported here
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        print(f"The studio and MMCP server are at {address} (Ctrl-C stops them)", flush=True)
        if open_browser:
            webbrowser.open(address)
        config = uvicorn.Config(
            create_app(model, model_options), log_level="warning", proxy_headers=False, ws="none"
        )
        uvicorn.Server(config).run([listener])
