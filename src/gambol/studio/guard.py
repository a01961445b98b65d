"""Keeps other web pages, and more work than we can do, away from the server."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from motionmcp.errors import ProtocolError
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gambol.errors import GambolError

MAX_UPLOAD_BYTES = 64 * 2**20
MAX_REQUEST_BYTES = 2**20
MAX_SECONDS = 120
MAX_WAITING = 32
UPLOAD_PATH = "/api/files"

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.I)
_SAFETY_HEADERS = {
    "content-security-policy": "default-src 'self' blob: data:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._waiting = app, 0

    def _refusal(self, scope: Scope) -> ProtocolError | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # Checking the name stops DNS rebinding; checking the origin stops other pages' forms.
        if (
            not _LOOPBACK.fullmatch(host)
            or headers.get("origin", f"http://{host}") != f"http://{host}"
        ):
            return ProtocolError(
                "forbidden", "only this computer's own programs and studio page may call"
            )
        if scope["method"] != "POST":
            return None
        limit = MAX_UPLOAD_BYTES if scope["path"] == UPLOAD_PATH else MAX_REQUEST_BYTES
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > limit:
            return ProtocolError(
                "payload_too_large", f"send a Content-Length of at most {limit // 2**20} MB"
            )
        if self._waiting >= MAX_WAITING:
            return ProtocolError(
                "rate_limited", f"{MAX_WAITING} requests are already waiting; try again"
            )
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(scope):
            return await JSONResponse(refusal.to_envelope(), refusal.status_code)(
                scope, receive, send
            )

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SAFETY_HEADERS)
            await send(message)

        self._waiting += 1
        try:
            await self._app(scope, receive, send_safely)
        finally:
            self._waiting -= 1


class Worker:
    """Runs one job at a time, as each uses every core, while the server goes on answering."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)

    async def run[Result](self, job: Callable[[], Result]) -> Result:
        try:
            return await asyncio.wrap_future(self._thread.submit(job))
        except GambolError as error:
            raise ProtocolError("invalid_request", str(error)) from None
