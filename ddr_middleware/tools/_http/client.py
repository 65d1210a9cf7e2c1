"""Fetching JSON under a total deadline, a size cap and a few retries."""

import asyncio
import functools
import json
import random
import ssl
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any

import httpx2
from langchain_core.tools import ToolException

from ddr_middleware import __version__
from ddr_middleware.tools._http.secrets import hidden_from_logs, hide, secrets_in
from ddr_middleware.tools._http.service import CHECK_SETUP, TRY_LATER, Refusal, Service, retry_after
from ddr_middleware.tools._http.text import plain_text

MAX_BYTES = 2_000_000
BACKOFF = (0.25, 0.75)  # Seconds before each retry, so three tries in all.
MAX_WAIT = 5.0  # A longer Retry-After is reported: somebody is waiting for the answer.

_MIN_KEY_LENGTH = 8


class Session:
    """The requests of one tool call, which share a deadline and their connections."""

    def __init__(self, service: Service, client: httpx2.AsyncClient, deadline: float) -> None:
        self.service = service
        self._client = client
        self._deadline = deadline

    async def fetch(
        self,
        url: str,
        *,
        params: Mapping[str, str | int | float] | None = None,
        body: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """GET `url`, or POST `body` to it, and return the reply's JSON.

        Raises:
            ToolException: With the cause and what the model should do next.
        """
        target = httpx2.URL(url).copy_merge_params(params or {})
        secrets = [*filter(None, [self.service.key]), *secrets_in(target)]
        request = self._client.build_request(
            "GET" if body is None else "POST",
            target.copy_with(userinfo=b""),
            json=body,
            headers=headers,
        )
        login = (target.username, target.password) if target.userinfo else None
        backoff = iter(BACKOFF)
        with hidden_from_logs(secrets):
            while True:
                try:
                    return await self._try(request, login, secrets)
                except _PassingError as fault:
                    if not await self._pause(next(backoff, None), fault.wait):
                        raise

    async def _pause(self, backoff: float | None, asked: float) -> bool:
        """Wait before another try, or say that there is none."""
        if backoff is None or asked > MAX_WAIT:
            return False
        pause = max(asked, backoff * random.uniform(0.75, 1.25))
        if asyncio.get_running_loop().time() + pause >= self._deadline:
            return False
        await asyncio.sleep(pause)
        return True

    async def _try(
        self, request: httpx2.Request, login: tuple[str, str] | None, secrets: list[str]
    ) -> Any:
        name = self.service.name
        try:
            async with _turn(request.url.netloc, self.service.at_once):
                response = await self._client.send(request, auth=login, stream=True)
                async with aclosing(response):
                    text = await self._read(response)
        except httpx2.DecodingError:
            raise self.service.unreadable("a reply that cannot be decompressed") from None
        except ToolException:
            raise
        except Exception as error:  # Not all that httpx2 lets through is an HTTPError.
            # Only the kind is told: the library's messages can quote a URL or a header.
            if _is_bad_certificate(error):
                message = f"The TLS certificate of {name} could not be verified. {CHECK_SETUP}"
                raise ToolException(message) from None
            message = f"The connection to {name} failed ({type(error).__name__}). {TRY_LATER}"
            raise _PassingError(message) from None

        # A stand-in key such as "x" would garble the data.
        data = _parse(hide(text, (key for key in secrets if len(key) >= _MIN_KEY_LENGTH)))
        if response.is_success:
            if data is None:
                raise self.service.unreadable("a reply that is not JSON")
            if fault := self.service.busy(data):
                message = f"{name} is busy ({plain_text(fault, 200)}). {TRY_LATER}"
                raise _PassingError(message, retry_after(response.headers) or 0)
            return data

        refusal = Refusal(response.status_code, data, wait=retry_after(response.headers))
        self.service.explain(refusal)
        refusal.reason = plain_text(hide(refusal.reason, secrets), 200)
        if refusal.passing:
            raise _PassingError(refusal.describe(name), refusal.wait or 0)
        raise ToolException(refusal.describe(name))

    async def _read(self, response: httpx2.Response) -> str:
        if "," in response.headers.get("Content-Encoding", ""):
            # Nested layers can unpack for minutes without yielding a byte to count.
            raise httpx2.DecodingError("more than one encoding")
        content = bytearray()
        # httpx2 unpacks 1 MiB at a time, so the cap holds for compressed replies too.
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                content += chunk
                if len(content) > MAX_BYTES:
                    raise self.service.unreadable(f"too large a reply (over {MAX_BYTES:,} bytes)")
        return content.decode("utf-8-sig", errors="replace")


class _PassingError(ToolException):
    """A fault that another try may not meet."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


@asynccontextmanager
async def connect(service: Service, timeout: float) -> AsyncIterator[Session]:
    """Open a session. The whole block, with its retries and waits, gets `timeout` seconds."""
    deadline = asyncio.get_running_loop().time() + timeout
    try:
        async with asyncio.timeout_at(deadline), await _new_client() as client:
            yield Session(service, client, deadline)
    except TimeoutError:
        message = f"The request to {service.name} timed out after {timeout:g} s. {TRY_LATER}"
        raise ToolException(message) from None


def user_agent() -> str:
    """This package's name and version."""
    return f"ddr-middleware/{__version__}"


async def _new_client() -> httpx2.AsyncClient:
    def build() -> httpx2.AsyncClient:
        headers = {"User-Agent": user_agent(), "Accept-Encoding": "gzip"}
        return httpx2.AsyncClient(verify=_tls_context(), timeout=None, headers=headers)

    try:
        return await asyncio.to_thread(build)  # The first one reads the certificates from disk.
    except (ValueError, ImportError, OSError, httpx2.InvalidURL) as error:
        raise ToolException(
            "The proxy or certificate settings in the environment cannot be used "
            f"({type(error).__name__}). Do not retry; tell the user to check them."
        ) from None


@functools.cache
def _tls_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


_places: dict[tuple[bytes, int], threading.Semaphore] = {}


@asynccontextmanager
async def _turn(host: bytes, at_once: int | None) -> AsyncIterator[None]:
    """Wait for a free place at `host`, so that parallel tool calls do not trip its limit."""
    if at_once is None:
        yield
        return
    # Callers are on different threads and loops, which rules out asyncio's semaphore.
    places = _places.setdefault((host, at_once), threading.Semaphore(at_once))
    while not places.acquire(blocking=False):
        await asyncio.sleep(0.02)
    try:
        yield
    finally:
        places.release()


def _is_bad_certificate(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _parse(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=lambda _: None)  # NaN is no measurement.
    except (ValueError, RecursionError):
        return None
