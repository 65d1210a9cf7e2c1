"""Fetching JSON under a total deadline, a size cap and a few retries."""

import asyncio
import functools
import json
import ssl
import threading
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import httpx2
import tenacity
from langchain_core.tools import ToolException

from ddr_middleware import __version__
from ddr_middleware.tools._http.secrets import hidden_from_logs, hide, secrets_in
from ddr_middleware.tools._http.service import (
    TRY_LATER,
    PassingError,
    Refusal,
    Service,
    retry_after,
)
from ddr_middleware.tools._text import plain_text

USER_AGENT = f"ddr-middleware/{__version__}"
MAX_BYTES = 2_000_000
BACKOFF = tenacity.wait_exponential(0.25) + tenacity.wait_random(0, 0.25)
_MAX_TRIES = 3
_MAX_WAIT = 5.0  # A longer Retry-After is reported: somebody is waiting for the answer.
_MIN_KEY_LENGTH = 8  # Masking a stand-in key such as "x" would garble the data.

_tls_context = functools.cache(httpx2.create_ssl_context)
_places: dict[tuple[bytes, int], threading.Semaphore] = {}


@dataclass
class Session:
    """The requests of one tool call, which share a deadline and their connections."""

    service: Service
    _client: httpx2.AsyncClient
    _deadline: float

    async def fetch(
        self, url: str, params: dict[str, Any] | None = None, *, body: Any = None, headers: Any = ()
    ) -> Any:
        """The JSON of a GET, or of a POST of `body`. Any fault raises `ToolException`."""
        target = httpx2.URL(url).copy_merge_params(params or {})
        secrets = [*filter(None, [self.service.key]), *secrets_in(target)]
        login = (target.username, target.password) if target.userinfo else None
        request = self._client.build_request(
            "POST" if body else "GET", target.copy_with(userinfo=b""), json=body, headers=headers
        )
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(PassingError),
            wait=_pause,
            stop=self._gives_up,
            reraise=True,
        )
        with hidden_from_logs(secrets):
            return await retrying(self._try, request, login, secrets)

    def _gives_up(self, state: tenacity.RetryCallState) -> bool:
        longest = min(_MAX_WAIT, self._deadline - time.monotonic())
        return state.attempt_number >= _MAX_TRIES or state.upcoming_sleep > longest

    async def _try(self, request: httpx2.Request, login: Any, secrets: list[str]) -> Any:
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
            raise _connection_error(self.service.name, error) from None

        text = hide(text, (key for key in secrets if len(key) >= _MIN_KEY_LENGTH))
        try:
            data = json.loads(text, parse_constant=lambda _: None)  # NaN is no measurement.
        except (ValueError, RecursionError):
            data = None
        wait = retry_after(response.headers.get("Retry-After", ""))
        if not response.is_success:
            self.service.explain(refusal := Refusal(response.status_code, data, wait))
            refusal.reason = plain_text(hide(refusal.reason, secrets), 200)
            raise refusal.as_error(self.service.name)
        if data is None:
            raise self.service.unreadable("a reply that is not JSON")
        self.service.check(data, wait)
        return data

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


@asynccontextmanager
async def connect(service: Service, timeout: float) -> AsyncIterator[Session]:
    """Open a session. The whole block, with its retries and waits, gets `timeout` seconds."""
    deadline = time.monotonic() + timeout
    try:
        # In a thread, because the first client reads the certificates from disk.
        async with asyncio.timeout(timeout), await asyncio.to_thread(_new_client) as client:
            yield Session(service, client, deadline)
    except TimeoutError:
        message = f"The request to {service.name} timed out after {timeout:g} s. {TRY_LATER}"
        raise ToolException(message) from None


def _new_client() -> httpx2.AsyncClient:
    headers = {"User-Agent": USER_AGENT, "Accept-Encoding": "gzip"}
    try:
        return httpx2.AsyncClient(verify=_tls_context(), timeout=None, headers=headers)
    except (ValueError, ImportError, OSError, httpx2.InvalidURL) as error:
        raise ToolException(
            "The proxy or certificate settings in the environment cannot be used "
            f"({type(error).__name__}). Do not retry; tell the user to check them."
        ) from None


def _pause(state: tenacity.RetryCallState) -> float:
    fault = state.outcome and state.outcome.exception()
    return max(BACKOFF(state), getattr(fault, "wait", 0))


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


def _connection_error(name: str, error: Exception) -> ToolException:
    """Only the kind of error is told: the library's messages can quote a URL or a header."""
    cause: BaseException | None = error
    while cause := cause and (cause.__cause__ or cause.__context__):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ToolException(f"The certificate of {name} could not be verified. Tell the user.")
    return PassingError(f"The connection to {name} failed ({type(error).__name__}). {TRY_LATER}")
