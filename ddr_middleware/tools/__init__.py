"""Tools whose output reads well as an answer. They work with or without the middleware."""

from ddr_middleware.tools._calculator import calculator
from ddr_middleware.tools._open_file.tool import OpenFileTool
from ddr_middleware.tools._search.searxng import SearXNG
from ddr_middleware.tools._search.tavily import Tavily
from ddr_middleware.tools._search.tool import SearchTool, search
from ddr_middleware.tools._search.wikipedia import Wikipedia
from ddr_middleware.tools._weather.tool import WeatherTool, weather

__all__ = [
    "OpenFileTool",
    "SearXNG",
    "SearchTool",
    "Tavily",
    "WeatherTool",
    "Wikipedia",
    "calculator",
    "search",
    "weather",
]
