"""Open-Meteo's two endpoints: what to send, and how to read what comes back."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from ddr_middleware.tools._http.client import Session
from ddr_middleware.tools._http.service import Refusal, Service, dig
from ddr_middleware.tools._weather.finder import PAGE_SIZE
from ddr_middleware.tools._weather.models import Current, Day, Forecast, Place
from ddr_middleware.tools._weather.names import Query

Units = Literal["metric", "imperial"]

_UNITS = {
    "metric": {"temperature": "celsius", "wind_speed": "kmh", "precipitation": "mm"},
    "imperial": {"temperature": "fahrenheit", "wind_speed": "mph", "precipitation": "inch"},
}
_LABELS = {"celsius": "°C", "fahrenheit": "°F", "kmh": "km/h", "inch": "in"}


def service(key: str | None) -> Service:
    """Open-Meteo. Its free hosts refuse more than about five requests at once."""
    return Service("Open-Meteo", _explain, key, at_once=None if key else 4)


def _explain(refusal: Refusal) -> None:
    if isinstance(reason := dig(refusal.body, "reason"), str):
        refusal.reason = reason
    if refusal.status == 429 and "concurrent" in refusal.reason.lower():
        refusal.wait = refusal.wait or 0  # Unlike the other limits, this one passes in a moment.
    elif refusal.status == 401 or (refusal.status == 400 and "key" in refusal.reason.lower()):
        refusal.advice = "Do not retry; tell the user to check the Open-Meteo API key."


@dataclass
class OpenMeteo:
    """The endpoints, for the length of one session."""

    _session: Session
    _geocoding_url: str | None
    _forecast_url: str | None

    async def search(self, query: Query) -> list[Place]:
        """The places that match `query`, best first."""
        url = self._geocoding_url or self._url("geocoding-api.open-meteo.com/v1/search")
        reply = await self._get(url, name=query.text, count=PAGE_SIZE, language=query.language)
        # No match is a reply with nothing but its timing.
        results = [] if reply.keys() <= {"generationtime_ms"} else reply.get("results")
        if not isinstance(results, list):
            raise self._session.service.unreadable()
        places = []
        for rank, result in enumerate(results):
            try:
                places.append(Place.model_validate(result))
            except ValidationError:
                if rank == 0:  # Skipping the best match would give another place's weather.
                    raise self._session.service.unreadable() from None
        return places

    async def forecast(self, place: Place, days: int, units: Units) -> Forecast:
        """The weather at `place` now and for `days` of its own days."""
        # Ten variables in all: more would count as several calls against the quota.
        reply = await self._get(
            self._forecast_url or self._url("api.open-meteo.com/v1/forecast"),
            latitude=place.latitude,
            longitude=place.longitude,
            current=_variables(Current),
            **({"daily": _variables(Day)} if days else {}),
            forecast_days=days or 1,
            timezone="auto",
            **{f"{kind}_unit": unit for kind, unit in _UNITS[units].items()},
        )
        try:
            return Forecast(
                units={kind: _LABELS.get(unit, unit) for kind, unit in _UNITS[units].items()},
                current=Current.model_validate(reply.get("current") or {}),
                daily=_read_days(reply.get("daily"))[:days] if days else [],
            )
        except ValueError:
            raise self._session.service.unreadable() from None

    def _url(self, endpoint: str) -> str:
        return f"https://{'customer-' if self._session.service.key else ''}{endpoint}"

    async def _get(self, url: str, **params: str | int | float) -> dict[str, Any]:
        if key := self._session.service.key:
            params["apikey"] = key
        reply = await self._session.fetch(url, params=params)
        if not isinstance(reply, dict):
            raise self._session.service.unreadable()
        return reply


def _variables(model: type[BaseModel]) -> str:
    return ",".join(field.alias for field in model.model_fields.values() if field.alias)


def _read_days(daily: Any) -> list[Day]:
    """Turn one list for each variable into one record for each day."""
    if not isinstance(dig(daily, "time"), list) or not daily["time"]:
        raise ValueError("no daily forecast")
    columns = {name: column for name, column in daily.items() if isinstance(column, list)}
    rows = zip(*columns.values(), strict=True)
    return [Day.model_validate(dict(zip(columns, row, strict=True))) for row in rows]
