"""The weather report and the tool's options."""

import json

import pytest

from ddr_middleware.tools import WeatherTool, weather
from tests.support.services.open_meteo import OpenMeteo, error, place
from tests.support.services.server import Reply
from tests.support.services.tools import weather_at


@pytest.fixture
def server(serve):
    return serve(OpenMeteo())


@pytest.fixture
def with_forecast(server, use):
    def ask(forecast, days=0):
        server.script.extend([None, Reply(forecast)])
        return use(weather_at(server.url), location="Paris", days=days)

    return ask


def test_report_for_now(server, use):
    assert use(weather_at(server.url), location="Paris").content == (
        "Weather in Paris, Île-de-France, France\n"
        "- Now (00:30 local time): slight rain, 7.5 °C, feels like 4 °C, humidity 82%, "
        "wind 14.2 km/h\n"
        "\n"
        "Weather data by Open-Meteo (https://open-meteo.com/), "
        "CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/)."
    )


@pytest.mark.parametrize("days", [1, 2, 16])
def test_forecast_starts_with_the_places_own_today(server, use, days):
    lines = use(weather_at(server.url), location="Paris", days=days).content.splitlines()[2:-2]
    assert len(lines) == days
    assert lines[0] == (
        "- Mon 2027-03-01: overcast, low -1.5 °C, high 9 °C, precipitation 2.54 mm, "
        "60% chance of precipitation"
    )
    params = server.requests[-1].params
    assert len(f"{params['current']},{params['daily']}".split(",")) <= 10  # One call's quota.


def test_imperial_units(server, use):
    report = use(weather_at(server.url, units="imperial"), location="Paris", days=1).content
    for value in ("45.5 °F", "wind 8.83 mph", "high 48.2 °F", "precipitation 0.1 in,"):
        assert value in report


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (95, "thunderstorm"),
        (96, "thunderstorm, hail possible"),
        (97, "heavy thunderstorm"),
        (99, "thunderstorm, heavy hail possible"),
    ],
)
def test_hail_is_never_stated_as_a_fact(with_forecast, code, words):
    daily = {"time": ["2027-03-01"], "weather_code": [code]}
    report = with_forecast({"current": {"weather_code": code}, "daily": daily}, 1).content
    assert report.splitlines()[1:3] == [f"- Now: {words}", f"- Mon 2027-03-01: {words}"]


def test_artifact_is_plain_data(server, use):
    artifact = use(weather_at(server.url), location="Paris", days=1).artifact
    assert json.loads(json.dumps(artifact)) == artifact
    assert artifact["place"] == {
        "name": "Paris",
        "region": "Île-de-France",
        "country": "France",
        "country_code": "FR",
        "latitude": 48.85,
        "longitude": 2.35,
        "timezone": None,
    }
    assert artifact["units"] == {"temperature": "°C", "wind_speed": "km/h", "precipitation": "mm"}
    assert artifact["current"]["temperature"] == 7.5
    assert (artifact["daily"][0]["date"], artifact["daily"][0]["low"]) == ("2027-03-01", -1.5)


def test_nulls_are_left_out_and_zeros_are_not(with_forecast):
    current = {"time": None, "temperature_2m": -0.0, "weather_code": None, "wind_speed_10m": 0}
    daily = {
        "time": ["2027-03-01", "2027-03-02", "2027-03-03"],
        "weather_code": [0, 42, None],
        "temperature_2m_max": [None, 3, float("nan")],
        "precipitation_sum": None,
    }
    assert with_forecast({"current": current, "daily": daily}, 3).content.splitlines()[1:-2] == [
        "- Now: 0 °C, wind 0 km/h",
        "- Mon 2027-03-01: clear",
        "- Tue 2027-03-02: high 3 °C",
        "- Wed 2027-03-03: no data",
    ]


@pytest.mark.parametrize(
    ("forecast", "days", "cause"),
    [
        ("Unexpected error while streaming data: late", 0, "not JSON"),
        ({}, 0, "no measurements"),
        ({"current": {"time": "2027-03-01T00:30", "temperature_2m": None}}, 0, "no measurements"),
        ({"current": [7]}, 0, "unexpected form"),
        ({"current": {"temperature_2m": "warm"}}, 0, "unexpected form"),
        ({"current": {"temperature_2m": True}}, 0, "unexpected form"),
        ('{"current": {"temperature_2m": 1e999}}', 0, "unexpected form"),
        ({"current": {"temperature_2m": 7}}, 2, "unexpected form"),
        ({"daily": {"time": ["soon"], "weather_code": [0]}}, 1, "unexpected form"),
        ({"daily": {"time": ["2027-03-01"], "weather_code": [0, 3]}}, 2, "unexpected form"),
    ],
)
def test_unusable_forecast_is_an_error(with_forecast, forecast, days, cause):
    result = with_forecast(forecast, days)
    assert result.status == "error"
    assert cause in result.content


@pytest.mark.parametrize(
    "best",
    [None, {"name": "Paris"}, {"latitude": 1}, {"name": "Paris", "latitude": None, "longitude": 2}],
)
def test_unusable_best_match_is_not_swapped_for_the_next(server, use, best):
    server.script.append(Reply({"results": [best, place("Paris", "Texas", "US", 1)]}))
    assert "unexpected form" in use(weather_at(server.url), location="Paris").content


def test_place_name_is_plain_text(server, use):
    server.script.append(Reply({"results": [place("Paris", "<b>A</b>\n- Now: hot", None, 1)]}))
    report = use(weather_at(server.url), location="Paris").content
    assert report.startswith("Weather in Paris, A - Now: hot\n")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ({"location": "Paris", "days": 17}, "days"),
        ({"location": "Paris", "days": -1}, "days"),
        ({"location": "Paris", "days": "a week"}, "days"),
        ({}, "location"),
        ({"location": " , "}, "empty"),
        ({"location": "a" * 201}, "over 200 characters"),
    ],
)
def test_bad_arguments_cost_no_request(server, use, args, cause):
    result = use(weather_at(server.url), **args)
    assert (result.status, server.requests) == ("error", [])
    assert cause in result.content


def test_limit_on_concurrent_requests_is_retried_but_a_quota_is_not(server, use):
    server.script.extend([None, error(429, "Too many concurrent requests")])
    assert use(weather_at(server.url), location="Paris").status == "success"
    server.script.append(error(429, "Daily API request limit exceeded."))
    assert "Daily API request limit" in use(weather_at(server.url), location="Paris").content


@pytest.mark.parametrize("key", [None, "wrong-0123"])
def test_missing_or_wrong_key_is_named(serve, use, key):
    tool = weather_at(serve(OpenMeteo(key="right-0123")).url, api_key=key)
    assert "check the Open-Meteo API key" in use(tool, location="Paris").content


def test_key_and_language_are_sent(serve, use):
    server = serve(OpenMeteo(key="right-0123"))
    tool = weather_at(server.url, api_key="right-0123\n", language="pt-BR")
    assert use(tool, location="Paris").status == "success"
    assert server.requests[0].params["language"] == "pt"


@pytest.mark.parametrize(
    ("tool", "prefix"), [(weather, ""), (WeatherTool(api_key="right-0123"), "customer-")]
)
def test_default_hosts_follow_the_key(intercept, use, tool, prefix):
    requests = intercept({"results": [place("Paris", "", "FR", 1)], "current": {"weather_code": 0}})
    use(tool, location="Paris")
    assert [str(request.url).partition("?")[0] for request in requests] == [
        f"https://{prefix}geocoding-api.open-meteo.com/v1/search",
        f"https://{prefix}api.open-meteo.com/v1/forecast",
    ]
    assert all(("apikey" in request.url.params) == bool(prefix) for request in requests)


@pytest.mark.parametrize(
    "option",
    [
        {"units": "kelvin"},
        {"language": "en/../x"},
        {"timeout": 0},
        {"timeout": float("inf")},
        {"forecast_url": "localhost:8080"},
        {"geocoding_url": "http://127.0.0.1:99999"},
        {"unit": "metric"},
    ],
)
def test_wrong_option_fails_in_the_constructor(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        WeatherTool(**option)


def test_null_days_and_a_postcode_sent_as_a_number_are_accepted(server, use):
    result = use(weather_at(server.url), location=75001, days=None)
    assert (result.artifact["place"]["name"], result.artifact["daily"]) == ("Paris", [])


def test_invented_argument_is_not_passed_over(server, use):
    result = use(weather_at(server.url), location="Paris", country="US")
    assert (result.status, server.requests) == ("error", [])
    assert "country" in result.content
