"""The weather report, as a person reads it."""

from langchain_core.tools import ToolException

from ddr_middleware.tools._weather.models import Current, Day, Forecast, Place

_CREDIT = (
    "Weather data by Open-Meteo (https://open-meteo.com/), "
    "CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/)."
)
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")  # strftime's follow the locale.
_WMO_CODES: dict[int | None, str] = {
    0: "clear",
    1: "mainly clear",
    2: "partly cloudy",
    3: "overcast",
    45: "fog",
    48: "rime fog",
    51: "light drizzle",
    53: "moderate drizzle",
    55: "dense drizzle",
    56: "light freezing drizzle",
    57: "dense freezing drizzle",
    61: "slight rain",
    63: "moderate rain",
    65: "heavy rain",
    66: "light freezing rain",
    67: "heavy freezing rain",
    71: "slight snow",
    73: "moderate snow",
    75: "heavy snow",
    77: "snow grains",
    80: "slight rain showers",
    81: "moderate rain showers",
    82: "violent rain showers",
    85: "slight snow showers",
    86: "heavy snow showers",
    95: "thunderstorm",
    # Most forecast models know nothing of hail, and give these for any very likely thunderstorm.
    96: "thunderstorm, hail possible",
    97: "heavy thunderstorm",
    99: "thunderstorm, heavy hail possible",
}


def write_report(place: Place, forecast: Forecast) -> str:
    """The report, without the values that the service does not have."""
    now = _describe_now(forecast.current, forecast.units)
    days = [_describe_day(day, forecast.units) for day in forecast.daily]
    if not now and not any(days):
        raise ToolException(f"Open-Meteo has no measurements for {place.label}. Try a nearby town.")
    time = forecast.current.time
    rows = [(f"Now ({time:%H:%M} local time)" if time else "Now", now)]
    for day, text in zip(forecast.daily, days, strict=True):
        rows.append((f"{_WEEKDAYS[day.date.weekday()]} {day.date}", text))
    lines = [f"- {when}: {text or 'no data'}" for when, text in rows]
    return "\n".join([f"Weather in {place.label}", *lines, "", _CREDIT])


def _describe_now(now: Current, units: dict[str, str]) -> str:
    return _join(
        _WMO_CODES.get(now.weather_code),
        _value("", now.temperature, f" {units['temperature']}"),
        _value("feels like ", now.feels_like, f" {units['temperature']}"),
        _value("humidity ", now.humidity, "%"),
        _value("wind ", now.wind_speed, f" {units['wind_speed']}"),
    )


def _describe_day(day: Day, units: dict[str, str]) -> str:
    return _join(
        _WMO_CODES.get(day.weather_code),
        _value("low ", day.low, f" {units['temperature']}"),
        _value("high ", day.high, f" {units['temperature']}"),
        _value("precipitation ", day.precipitation, f" {units['precipitation']}"),
        _value("", day.precipitation_chance, "% chance of precipitation"),
    )


def _value(before: str, number: float | None, after: str) -> str | None:
    # Adding zero turns -0.0 into 0.0.
    return None if number is None else f"{before}{number + 0:g}{after}"


def _join(*phrases: str | None) -> str:
    return ", ".join(filter(None, phrases))
