"""Places and forecasts. The aliases are Open-Meteo's names."""

import datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, model_validator

from ddr_middleware.tools._text import plain_text
from ddr_middleware.tools._weather.areas import REGIONS

_Name = Annotated[str, AfterValidator(lambda name: plain_text(name, 100))]
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Place(BaseModel, frozen=True):
    """A geocoding result. The service leaves out whatever is empty or zero."""

    name: _Name = Field(min_length=1)
    region: _Name | None = Field(default=None, alias="admin1")
    country: _Name | None = None
    country_code: _Name | None = None
    latitude: _Number = Field(default=0, ge=-90, le=90)
    longitude: _Number = Field(default=0, ge=-180, le=180)
    timezone: str | None = None

    # These only help to choose a place and to name it.
    id: int | None = Field(default=None, exclude=True)
    feature_code: str | None = Field(default=None, exclude=True)
    population: int | None = Field(default=None, exclude=True)
    admin2: _Name | None = Field(default=None, exclude=True)
    admin3: _Name | None = Field(default=None, exclude=True)
    admin4: _Name | None = Field(default=None, exclude=True)
    postcodes: tuple[str, ...] | None = Field(default=None, exclude=True)
    shown_districts: tuple[_Name, ...] = Field(default=(), exclude=True)

    @model_validator(mode="after")
    def _check_coordinates(self) -> "Place":
        # One missing coordinate is a zero. No town lies where both are.
        if not self.model_fields_set & {"latitude", "longitude"}:
            raise ValueError("no coordinates")
        return self

    @property
    def size(self) -> int:
        return self.population or 0

    @property
    def is_capital(self) -> bool:
        return self.feature_code == "PPLC"

    @property
    def is_country(self) -> bool:
        return (self.feature_code or "").startswith("PCL")

    @property
    def is_airport(self) -> bool:
        return (self.feature_code or "").startswith("AIR")

    @property
    def districts(self) -> list[str]:
        """The areas below the region, largest first."""
        # Many counties are named like states: "Salem, Washington" is not the one in Indiana.
        return [
            f"{name} County"
            if self.country_code == "US" and ("US", name.lower()) in REGIONS
            else name
            for name in (self.admin2, self.admin3, self.admin4)
            if name
        ]

    @property
    def label(self) -> str:
        """The name and any districts, then the region and country unless they repeat a name."""
        parts = self.name, self.region, self.country or self.country_code
        name, *areas = dict.fromkeys(filter(None, parts))
        return ", ".join([name, *self.shown_districts, *areas])


class Current(BaseModel):
    time: datetime.datetime | None = None
    weather_code: int | None = Field(default=None, alias="weather_code")
    temperature: _Number | None = Field(default=None, alias="temperature_2m")
    feels_like: _Number | None = Field(default=None, alias="apparent_temperature")
    humidity: _Number | None = Field(default=None, alias="relative_humidity_2m")
    wind_speed: _Number | None = Field(default=None, alias="wind_speed_10m")


class Day(BaseModel):
    date: datetime.date = Field(validation_alias="time")
    weather_code: int | None = Field(default=None, alias="weather_code")
    low: _Number | None = Field(default=None, alias="temperature_2m_min")
    high: _Number | None = Field(default=None, alias="temperature_2m_max")
    precipitation: _Number | None = Field(default=None, alias="precipitation_sum")
    precipitation_chance: _Number | None = Field(
        default=None, alias="precipitation_probability_max"
    )


class Forecast(BaseModel):
    units: dict[str, str]  # The label for `temperature`, `wind_speed` and `precipitation`.
    current: Current
    daily: list[Day]
