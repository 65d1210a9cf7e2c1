"""Which place a location means."""

import pytest

from ddr_middleware.tools._weather.finder import MAX_LOOKUPS
from tests.support.services.open_meteo import OpenMeteo, place
from tests.support.services.server import Reply
from tests.support.services.tools import weather_at

FRANCE = "Paris, Île-de-France, France"
TEXAS = "Paris, Texas, United States"

FOUND = {
    "Paris": FRANCE,
    "  PARIS. ": FRANCE,
    "Paris France": FRANCE,
    "Paris, FR": FRANCE,
    "Paris, FRA": FRANCE,
    "paris ile de france": FRANCE,
    "75001": FRANCE,
    "Paris, Texas": TEXAS,
    "Paris Texas": TEXAS,
    "Paris,TX": TEXAS,
    "Paris TX": TEXAS,
    "Paris (Texas)": TEXAS,
    "Paris - Texas": TEXAS,
    "Paris，Tex\u200bas": TEXAS,
    "Paris, U.S.A.": TEXAS,
    "Paris, the United States of America": TEXAS,
    "Paris Texas, USA": TEXAS,
    "Paris TX US": TEXAS,
    "Paris, Lamar County, Texas": TEXAS,
    "Paris, ON, CA": "Paris, Ontario, Canada",
    "Portland, ME": "Portland, Maine, United States",
    "Portland, United States, Maine": "Portland, Maine, United States",
    "Portland, OR 97201": "Portland, Oregon, United States",
    "Portland, ME 04101-1234, USA": "Portland, Maine, United States",
    "Seattle, Washington State": "Seattle, Washington, United States",
    "London, Ontario Province, Canada": "London, Ontario, Canada",
    "London UK": "London, England, United Kingdom",
    "London Canada": "London, Ontario, Canada",
    "Reading, Berkshire": "Reading, England, United Kingdom",
    "Seattle, Washington, United States": "Seattle, Washington, United States",
    "Salt Lake City Utah United States": "Salt Lake City, Utah, United States",
    "Port of Spain Trinidad and Tobago": "Port of Spain, Trinidad and Tobago",
    # A region wins a clash with a country, if it has such a place.
    "Richmond, CA": "Richmond, California, United States",
    "Toronto, CA": "Toronto, Ontario, Canada",
    "Berlin, DE": "Berlin, Germany",
    "Athens, Georgia": "Athens, Georgia, United States",
    "Tbilisi, Georgia": "Tbilisi, Georgia",
    # Short forms and other names.
    "New York NY": "New York City, New York, United States",
    "Washington, D.C.": "Washington D.C., District of Columbia, United States",
    "Frankfurt": "Frankfurt am Main, Hesse, Germany",
    "Frankfurt, Bavaria": "Frankfurt, Bavaria, Germany",
    "Frankfurt (Oder), Brandenburg, Germany": "Frankfurt (Oder), Brandenburg, Germany",
    "Zurich": "Zürich, Zurich, CH",
    "Wien": "Vienna, Austria",
    "Roma": "Rome, Lazio, Italy",
    "Roma, Australia": "Roma, Queensland, Australia",
    "北京": "北京市, 北京, China",
    "Research Station": "Research Station",
}
NOT_FOUND = [
    "Xyzzy",
    "P",
    "Paris, Atlantis",
    "Paris Atlantis",
    "Paris, X",
    "Paris, Germany",
    "Paris, Texas, France",
    "Paris, TX, Atlantis",
    "Xyzzy, Texas",
    "Portland, USA, 04101",  # Neither Portland lists it.
    "Paris, Ohio",  # Only Parisville is there.
    "North Texas",  # Not North Richland Hills, nor a place once called North Haltom.
    "Salem, Washington",  # Not the one in Washington County, Indiana.
]


@pytest.fixture
def server(serve):
    return serve(OpenMeteo())


@pytest.mark.parametrize("location", FOUND)
def test_report_names_the_place(server, use, location):
    report = use(weather_at(server.url), location=location).content
    assert report.splitlines()[0] == f"Weather in {FOUND[location]}"


@pytest.mark.parametrize("location", NOT_FOUND)
def test_unknown_place_never_gets_another_places_weather(server, use, location):
    result = use(weather_at(server.url), location=location)
    assert result.status == "error"
    assert f'No place was found for "{location}"' in result.content
    assert {request.path for request in server.requests} == {"/v1/search"}


def test_forecast_is_for_the_place_that_is_named(server, use):
    use(weather_at(server.url), location="Paris, Texas")
    _, forecast = server.requests
    assert (forecast.params["latitude"], forecast.params["longitude"]) == ("33.66", "-95.56")


@pytest.mark.parametrize("location", ["Paris", "London, UK", "Portland, OR 97201, USA", "Wien"])
def test_a_large_place_takes_few_requests(server, use, location):
    assert use(weather_at(server.url), location=location).status == "success"
    assert len(server.requests) == (3 if location == "Wien" else 2)  # Is WIEN an airport's code?


def test_coordinate_that_is_left_out_is_zero(server, use):
    assert use(weather_at(server.url), location="Greenwich").status == "success"
    assert float(server.requests[-1].params["longitude"]) == 0


def test_area_reaches_past_the_first_page(server, use):
    report = use(weather_at(server.url), location="Springfield, Australia").content
    assert "Springfield, Queensland, Australia" in report


def test_server_that_filters_after_counting_loses_no_match(serve, use):
    server = serve(OpenMeteo(filter_first=False))
    assert TEXAS in use(weather_at(server.url), location="Paris, TX").content
    assert "Region 60" in use(weather_at(server.url), location="Springfield, Region 60").content


def test_server_that_ignores_an_unknown_area_is_not_believed(server, use):
    server.always(OpenMeteo().search({"name": "Paris"}))
    assert "No place" in use(weather_at(server.url), location="Paris, Atlantis").content


def test_one_letter_area_is_not_left_to_a_server_that_would_ignore_it(server, use):
    server.always(OpenMeteo().search({"name": "Seattle"}))
    assert "No place" in use(weather_at(server.url), location="Seattle, X").content


def test_exact_name_wins_over_a_place_that_is_not_far_larger(server, use):
    places = [place("Carson City", "Nevada", "US", 90), place("Carson", "California", "US", 80)]
    server.script.append(Reply({"results": places}))
    assert "Carson, California" in use(weather_at(server.url), location="Carson").content


def test_suggested_names_can_be_used_as_they_are(server, use):
    tool = weather_at(server.url)
    error = use(tool, location="Frankf").content
    names = error.partition("Similar names: ")[2].partition(". Check")[0].split("; ")
    assert len(names) == 3
    for name in names:
        assert use(tool, location=name).content.startswith(f"Weather in {name}\n")


def test_long_location_costs_a_bounded_number_of_requests(server, use):
    assert use(weather_at(server.url), location="Paris" + " la" * 60).status == "error"
    assert len(server.requests) == MAX_LOOKUPS


@pytest.mark.parametrize(
    ("location", "start"),
    [
        ("Portland, Germany", "Error: No place"),
        ("Portland, Ohio", "Error: No place"),
        ("Portland, ME", "Weather in Portland, Maine"),
        ("Seattle, Atlantis", "Error: No place"),
        ("Seattle WA", "Weather in Seattle"),
        ("Richmond, CA", "Weather in Richmond, California"),
    ],
)
def test_server_that_ignores_every_area_gives_no_wrong_place(serve, use, location, start):
    class Ignoring(OpenMeteo):
        def search(self, params):
            return super().search({**params, "name": params["name"].partition(",")[0]})

    assert use(weather_at(serve(Ignoring()).url), location=location).content.startswith(start)


def test_area_that_only_the_server_knows_is_believed(server, use):
    munich = Reply({"results": [place("Munich", "Bavaria", "DE", 1_500_000)]})
    server.script.extend([munich, munich])
    assert "Munich, Bavaria" in use(weather_at(server.url), location="Munich, BY").content


@pytest.mark.parametrize(
    ("location", "found", "right"),
    [
        ("Kansas", place("Kansas City", "Missouri", "US", 500_000), False),
        ("Michigan", place("Michigan City", "Indiana", "US", 31_000), False),
        ("Oregon", place("Oregon", "Ohio", "US", 20_000), False),
        ("Oregon, USA", place("Oregon", "Ohio", "US", 20_000), False),
        ("California U.S.", place("California", "Maryland", "US", 12_000), False),
        ("Kansas, United States", place("Kansas City", "Missouri", "US", 500_000), False),
        ("Ontario, Canada", place("Ontario", "Quebec", "CA", 100), False),
        ("Scotland", place("Scotland", "South Dakota", "US", 800), False),
        ("Scotland, USA", place("Scotland", "South Dakota", "US", 800), True),
        ("Victoria, Canada", place("Victoria", "British Columbia", "CA", 90_000), True),
        ("New York, USA", place("New York City", "New York", "US", 8_800_000), True),
        ("Oregon, Ohio, USA", place("Oregon", "Ohio", "US", 20_000), True),
        ("Oregon, Ohio", place("Oregon", "Ohio", "US", 20_000), True),
        ("New York", place("New York City", "New York", "US", 8_800_000), True),
        ("Washington", place("Washington D.C.", "District of Columbia", "US", 690_000), True),
    ],
)
def test_state_is_not_taken_for_a_town_named_after_it(serve, use, location, found, right):
    def geocode(request):
        if request.path == "/v1/search" and found["name"].startswith(request.params["name"]):
            return Reply({"results": [found]})
        return OpenMeteo()(request)

    result = use(weather_at(serve(geocode).url), location=location)
    assert result.content.startswith(f"Weather in {found['name']}" if right else "Error: No place")


def test_state_of_two_words_is_not_read_as_a_town_and_a_country(server, use):
    laredo = place("Nuevo Laredo", "Tamaulipas", "MX", 400_000, country="Mexico")
    server.script.extend([Reply({"generationtime_ms": 0.2}), Reply({"results": [laredo]})])
    assert "No place" in use(weather_at(server.url), location="New Mexico").content


@pytest.mark.parametrize(
    ("location", "code"),
    [("San Juan, Puerto Rico, USA", "PR"), ("Hong Kong, China", "HK"), ("Hagåtña, Guam", "GU")],
)
def test_territory_is_found_when_the_reply_has_only_its_code(server, use, location, code):
    name = location.partition(",")[0]
    server.script.append(Reply({"results": [place(name, None, code, 1_000)]}))
    assert f"Weather in {name}, {code}" in use(weather_at(server.url), location=location).content
