"""The HTTP layer itself."""

import asyncio
import gzip
import shutil
import socket
import ssl
import subprocess
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from langchain_core.tools import ToolException

from ddr_middleware.tools._http import client
from ddr_middleware.tools._http.blocking import run_blocking
from ddr_middleware.tools._http.client import connect
from ddr_middleware.tools._http.service import Service
from tests.support.services.open_meteo import OpenMeteo
from tests.support.services.server import DRIPPING_BODY, SILENCE, Reply
from tests.support.services.tools import weather_at

OK = Reply({"ok": True})


async def afetch(url, timeout=10, at_once=None, **request):
    async with connect(Service("Acme", at_once=at_once), timeout) as session:
        return await session.fetch(url, **request)


def fetch(url, **options):
    return run_blocking(afetch(url, **options))


@pytest.fixture
def server(serve):
    return serve(lambda request: OK)


def test_short_retry_after_is_waited_out(server):
    times = []
    replies = [Reply("", 429, {"Retry-After": "0.2"}), OK]
    server.app = lambda request: times.append(time.monotonic()) or replies.pop(0)
    assert fetch(server.url) == {"ok": True}
    assert times[1] - times[0] >= 0.19


@pytest.mark.parametrize(
    ("status", "wait", "timeout", "advice"),
    [
        (429, "4", 3, "Retry in 4 seconds"),
        (429, "1", 0.9, "Retry in 1 second,"),
        (503, "30", 60, "Retry in 30 seconds"),
        (429, "900", 10, "Retry in 900 seconds"),
        (429, "soon", 10, "Try again later"),
        (429, "inf", 10, "Try again later"),
        (429, "nan", 10, "Try again later"),
    ],
)
def test_wait_that_does_not_fit_is_reported(server, status, wait, timeout, advice):
    server.always(Reply("", status, {"Retry-After": wait}))
    with pytest.raises(ToolException, match=advice):
        fetch(server.url, timeout=timeout)
    assert len(server.requests) == 1


def test_retry_after_may_be_a_date(server):
    def at(minutes):
        date = format_datetime(datetime.now(UTC) + timedelta(minutes=minutes), usegmt=True)
        return Reply("", 429, {"Retry-After": date})

    server.script.extend([at(-1), at(20)])
    with pytest.raises(ToolException, match=r"Retry in (119\d|1200) seconds"):
        fetch(server.url)


def test_deadline_spans_all_requests_of_a_call(serve, use):
    app = OpenMeteo()
    server = serve(lambda request: time.sleep(0.2) or app(request))
    assert "timed out" in use(weather_at(server.url, timeout=0.35), location="Paris").content


def test_deadline_holds_against_a_stuck_name_lookup(monkeypatch):
    released, finished = threading.Event(), threading.Event()

    def stuck(*args, **kwargs):
        released.wait(10)
        finished.set()
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", stuck)
    with pytest.raises(ToolException, match="timed out"):
        fetch("http://stuck.invalid", timeout=0.2)
    assert not finished.is_set()
    released.set()


def test_refused_connection_is_reported():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ToolException, match=r"connection to Acme failed \(ConnectError\)"):
            fetch(f"http://127.0.0.1:{unheard.getsockname()[1]}")


def test_size_cap_is_exact_and_counts_unpacked_bytes(server):
    for padding in (client.MAX_BYTES - 2, client.MAX_BYTES - 1):
        packed = gzip.compress(b"{}" + b" " * padding)
        server.script.append(Reply(packed, headers={"Content-Encoding": "gzip"}))
    assert fetch(server.url) == {}
    with pytest.raises(ToolException, match="too large"):
        fetch(server.url)


def test_gzip_bomb_is_never_unpacked(server):
    fetch(server.url)  # What a first request imports is not the reply's doing.
    bomb = gzip.compress(b" " * 20_000_000) * 20
    server.always(Reply(bomb, headers={"Content-Encoding": "gzip"}))
    tracemalloc.start()
    try:
        with pytest.raises(ToolException, match="too large"):
            fetch(server.url)
        assert tracemalloc.get_traced_memory()[1] < 5 * client.MAX_BYTES
    finally:
        tracemalloc.stop()


def test_nested_compression_is_refused(server):
    nested = gzip.compress(gzip.compress(b"{}"))
    server.always(Reply(nested, headers={"Content-Encoding": "gzip, gzip"}))
    with pytest.raises(ToolException, match="cannot be decompressed"):
        fetch(server.url)


def test_byte_order_mark_and_bad_bytes_are_tolerated(server):
    server.always(Reply(b'\xef\xbb\xbf["caf\xe9", NaN]'))
    assert fetch(server.url) == ["caf\ufffd", None]


def test_own_query_and_login_of_a_url_are_kept(server):
    fetch(server.url.replace("//", "//ann:p%40ss@") + "/x?tenant=7", params={"q": "a&b"})
    assert server.requests[0].params == {"tenant": "7", "q": "a&b"}
    assert server.requests[0].headers["Authorization"] == "Basic YW5uOnBAc3M="


def test_async_calls_overlap(server):
    together = threading.Barrier(20, timeout=10)
    server.app = lambda request: (together.wait(), OK)[1]

    async def main():
        return await asyncio.gather(*(afetch(server.url) for _ in range(20)))

    assert asyncio.run(main()) == [{"ok": True}] * 20


def test_requests_at_once_are_limited_across_threads(server):
    places = threading.Semaphore(3)

    def app(request):
        if not places.acquire(blocking=False):
            return Reply("", 429)
        time.sleep(0.05)
        places.release()
        return OK

    server.app = app
    with ThreadPoolExecutor(9) as pool:
        assert all(pool.map(lambda _: fetch(server.url, at_once=3), range(9)))


def test_timed_out_request_gives_up_its_place(server):
    server.always(SILENCE)
    with pytest.raises(ToolException, match="timed out"):
        fetch(server.url, at_once=1, timeout=0.2)
    server.always(OK)
    assert fetch(server.url, at_once=1) == {"ok": True}


def test_cancellation_passes_through(server):
    server.always(DRIPPING_BODY)

    async def main():
        task = asyncio.create_task(weather_at(server.url).ainvoke("Paris"))
        while not server.requests:
            await asyncio.sleep(0.01)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())


def test_sync_call_works_inside_a_running_loop(serve):
    tool = weather_at(serve(OpenMeteo()).url)

    async def notebook_cell():
        return tool.invoke("Paris")

    assert asyncio.run(notebook_cell()).startswith("Weather in Paris")


def test_proxy_variables_apply(serve, server, monkeypatch):
    proxy = serve(lambda request: Reply({"via": "proxy"}))
    monkeypatch.delenv("NO_PROXY")
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    assert fetch(server.url) == {"via": "proxy"}


def test_unusable_proxy_variable_is_reported(server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", server.url.replace("http", "gopher"))
    with pytest.raises(ToolException, match="proxy or certificate settings"):
        fetch(server.url)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_certificates_are_verified(serve, tmp_path, monkeypatch):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    server = serve(lambda request: OK, tls=tls)

    with pytest.raises(ToolException, match="certificate of Acme could not be verified"):
        fetch(server.url)

    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    monkeypatch.setattr(client, "_tls_context", client._tls_context.__wrapped__)
    assert fetch(server.url) == {"ok": True}
