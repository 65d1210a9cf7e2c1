"""The tool's options, and its two steps: find the place, then fetch its forecast."""

from typing import Any

from langchain_core.tools import ArgsSchema, ToolException
from pydantic import ConfigDict, Field

from ddr_middleware.tools._base import Arguments, ReportingTool
from ddr_middleware.tools._http.blocking import run_blocking
from ddr_middleware.tools._http.client import connect
from ddr_middleware.tools._http.options import ApiKey, Language, Url
from ddr_middleware.tools._weather.open_meteo import OpenMeteo, Units, service
from ddr_middleware.tools._weather.places import find_place
from ddr_middleware.tools._weather.report import write_report

_MAX_LOCATION_LENGTH = 200


class _Arguments(Arguments):
    # Passing over an invented `country` would give another place's weather.
    model_config = ConfigDict(extra="forbid")

    location: str = Field(description="Such as 'Paris, Texas'")
    days: int = Field(default=0, ge=0, le=16, description="0: now only, 1: today, 2: tomorrow too")


class WeatherTool(ReportingTool):
    """The weather now and for up to 16 days, from Open-Meteo.

    The content is a short report that names the place. The artifact holds its `place`, `units`,
    `current` and `daily` values. Without a key the free hosts are used, which are for
    non-commercial use only.

    Args:
        units: `"metric"` (°C, km/h, mm) or `"imperial"` (°F, mph, inches).
        language: The language of place names. The rest of the report is in English.
        api_key: The key of a paid plan. With it, the default URLs are the paid hosts.
        geocoding_url: The whole geocoding endpoint, for a server of your own.
        forecast_url: The whole forecast endpoint, likewise.
        timeout: Seconds for one call, with all of its requests and retries.

    Example:
        ```python
        weather = WeatherTool(units="imperial")
        print(weather.invoke({"location": "Paris, Texas", "days": 2}))
        ```
    """

    name: str = "weather"
    description: str = "Get a place's current weather and daily forecast."
    args_schema: ArgsSchema | None = _Arguments
    artifact_fields = (
        *(f"place.{name}" for name in ("name", "country", "latitude", "longitude")),
        *(f"current.{name}" for name in ("temperature", "feels_like", "humidity", "wind_speed")),
        *(f"daily.0.{name}" for name in ("date", "low", "high", "precipitation")),
        "units.temperature",
    )

    units: Units = "metric"
    language: Language = "en"
    api_key: ApiKey = None
    geocoding_url: Url | None = None
    forecast_url: Url | None = None
    timeout: float = Field(default=15, gt=0, allow_inf_nan=False, strict=True)

    def _run(self, location: str, days: int = 0) -> tuple[str, dict[str, Any]]:
        return run_blocking(self._arun(location, days))

    async def _arun(self, location: str, days: int = 0) -> tuple[str, dict[str, Any]]:
        if len(location) > _MAX_LOCATION_LENGTH:
            raise ToolException(f"The location is over {_MAX_LOCATION_LENGTH} characters.")
        key = self.api_key.get_secret_value() if self.api_key else None
        async with connect(service(key), self.timeout) as session:
            api = OpenMeteo(session, self.geocoding_url, self.forecast_url)
            place = await find_place(location, self.language.partition("-")[0], api.search)
            forecast = await api.forecast(place, days, self.units)
        artifact = {"place": place.model_dump(mode="json"), **forecast.model_dump(mode="json")}
        return write_report(place, forecast), artifact


weather = WeatherTool()
"""A `WeatherTool` with the default settings.

Example:
    ```python
    agent = create_agent(model, [weather])
    ```
"""
