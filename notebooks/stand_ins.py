"""Local stand-ins for the weather and search services. All of their data is made up.

The tools are the package's own. Only what they talk to is replaced.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from ddr_middleware.tools import SearchTool, WeatherTool

PARIS = {"name": "Paris", "country": "France (made-up data)", "latitude": 48.9, "longitude": 2.3}
NOW = {"weather_code": 3, "temperature_2m": 8}
PAGES = [
    {
        "title": "Electricity prices in France (made-up data)",
        "url": "https://example.com/electricity",
        "snippet": "Households pay 0.25 € per kWh.",
    }
]


def made_up_weather() -> WeatherTool:
    """A weather tool whose server knows one city, Paris, where it is always 8 °C."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _OpenMeteo)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    return WeatherTool(geocoding_url=f"{url}/search", forecast_url=f"{url}/forecast")


def made_up_search() -> SearchTool:
    """A search tool that finds the same page for every query."""
    return SearchTool(backend=lambda query, num_results: PAGES)


class _OpenMeteo(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == "/forecast":
            reply: object = {"current": NOW}
        else:
            name = parse_qs(url.query)["name"][0].partition(",")[0]
            reply = {"results": [PARIS] if name.casefold() == "paris" else []}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *args: object) -> None:
        pass
