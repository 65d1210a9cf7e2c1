"""Codes, namesakes and spellings: the right place, or an error that lists the choices."""

import pytest

from tests.support.services.open_meteo import OpenMeteo, place
from tests.support.services.server import Reply
from tests.support.services.tools import weather_at


def capital(name, code, population, **names):
    return place(name, None, code, population, feature_code="PPLC", names=names)


PLACES = [
    place("Genoa", "Liguria", "IT", 560_000, names={"iata": "GOA", "icao": "LIMJ"}),
    place("Goa", None, "IN", 1_400_000, feature_code="ADM1"),
    place("Goa", "Bicol", "PH", 19_000),
    place("Okeechobee Airport", "Florida", "US", 0, feature_code="AIRP", names={"icao": "KOBE"}),
    place("Fresno", "California", "US", 540_000, names={"iata": "FAT"}),
    place("Ulm", "Baden-Württemberg", "DE", 125_000),
    place("New Ulm", "Minnesota", "US", 14_000, names={"iata": "ULM"}),
    place("Geneva", "Geneva", "CH", 200_000, names={"": "Genf", "icao": "LSGG"}),
    place("Assam", "Oromiya", "ET", 0),
    place("Assam Junction", "Assam", "IN", 900),
    capital("Beijing", "CN", 19_000_000, zh="北京市"),
    place("北京", "Hunan", "CN", 0),
    place("北京", "Shanxi", "CN", 300),
    capital("Tokyo", "JP", 9_000_000, ja="東京都"),
    place("東京", "Fujian", "CN", 0),
    capital("Seoul", "KR", 10_000_000, ko="서울특별시"),
    capital("Moscow", "RU", 10_000_000, ru="Москва"),
    place("Москва", "Tver", "RU", 40),
    capital("Belmopan", "BZ", 0),
    place("Belmopan", "Texas", "US", 800),
    place("पटनी", "Bihar", "IN", 100),
    place("Aix-les-Bains", "Savoy", "FR", 30_000),
    place("La Roche-sur-Yon", "Vendée", "FR", 55_000),
    place("Havre-Saint Pierre", "Quebec", "CA", 3_000),
    place("Saint-Étienne", "Loire", "FR", 170_000),
    place("Saint Etienne", "Quebec", "CA", 200),
    place("Baden-Baden", "Baden-Württemberg", "DE", 56_000),
    place("Baden", "Aargau", "CH", 19_000, admin2="Baden"),
    place("Santo Domingo", None, "DO", 2_000_000),
    place("Coeur d’Alene", "Idaho", "US", 55_000),
    place("St. Louis", "Missouri", "US", 290_000),
    place("Newton", "Ohio", "US", 4_000, 40, admin2="Pike"),
    place("Newton", "Ohio", "US", 3_000, 41, admin2="Washington"),
    place("Winden", "Bavaria", "DE", 0, 48, admin2="Swabia", admin3="Aichach"),
    place("Winden", "Bavaria", "DE", 0, 49, admin2="Swabia", admin3="Unterallgäu"),
    place("Winden", "Bavaria", "DE", 0, 50, admin2="Franconia", admin3="Ansbach"),
    place("Oakley", "Kansas", "US", 9_000, 38, admin2="Logan"),
    place("Oakley", "Kansas", "US", 70, 39, admin2="Reno"),
    place("Cambridge", "England", "GB", 145_000),
    place("Cambridge", "Ontario", "CA", 130_000),
    place("Cambridge", "Ohio", "US", 10_000),
    place("Lyon", "Rhône", "FR", 520_000, postcodes=["69001"]),
    place("McCook", "Nebraska", "US", 7_000, postcodes=["69001"]),
    place("Hvar", "Dalmatia", "HR", 4_000, 43.17, 16.44),
    place("Hvar", "Dalmatia", "HR", 5_000, 43.15, 16.55, feature_code="ISL"),
]


@pytest.fixture
def server(serve):
    return serve(OpenMeteo(places=PLACES))


@pytest.fixture
def ask(server, use):
    return lambda location, **options: use(weather_at(server.url, **options), location=location)


@pytest.mark.parametrize(
    ("location", "label"),
    [
        ("Ulm", "Ulm, Baden-Württemberg, Germany"),
        ("Genf", "Geneva, CH"),
        ("Goa, PH", "Goa, Bicol, PH"),
        ("Assam, ET", "Assam, Oromiya, ET"),
        ("北京", "北京市, China"),
        ("北京, China", "北京市, China"),
        ("北京, Hunan", "北京, Hunan, China"),
        ("東京", "東京都, JP"),
        ("서울", "서울특별시, KR"),
        ("Москва", "Москва, RU"),
        ("Belmopan", "Belmopan, BZ"),
        ("Aix les Bains", "Aix-les-Bains, Savoy, France"),
        ("aix les bains france", "Aix-les-Bains, Savoy, France"),
        ("Aix\u2011les\u2013Bains, FR", "Aix-les-Bains, Savoy, France"),
        ("La Roche sur Yon", "La Roche-sur-Yon, Vendée, France"),
        ("Havre Saint Pierre", "Havre-Saint Pierre, Quebec, Canada"),
        ("Saint Etienne", "Saint-Étienne, Loire, France"),
        ("St Etienne", "Saint-Étienne, Loire, France"),
        ("Baden Baden", "Baden-Baden, Baden-Württemberg, Germany"),
        ("Santo-Domingo", "Santo Domingo, DO"),
        ("Coeur d'Alene", "Coeur d’Alene, Idaho, United States"),
        ("Saint Louis MO", "St. Louis, Missouri, United States"),
        ("Oakley, Kansas", "Oakley, Logan, Kansas, United States"),
        ("Oakley, Reno County", "Oakley, Reno, Kansas, United States"),
        ("69001, France", "Lyon, Rhône, France"),
        ("Hvar", "Hvar, Dalmatia, HR"),
    ],
)
def test_place_is_found(ask, location, label):
    assert ask(location).content.splitlines()[0] == f"Weather in {label}"


def test_capital_is_found_in_the_tools_own_language_too(ask):
    assert ask("北京", language="zh-CN").content.startswith("Weather in 北京市, China\n")


@pytest.mark.parametrize("name", ["Pressburg", "Pressburg City", "Bratislava"])
def test_capital_wins_from_below_two_villages(server, ask, name):
    villages = [place("Pressburg", region, "US", 200) for region in ("Ohio", "Iowa")]
    server.script.append(Reply({"results": [*villages, capital(name, "SK", 420_000)]}))
    assert ask("Pressburg").content.startswith(f"Weather in {name}, SK\n")


@pytest.mark.parametrize("population", [0, 90_000, 2_000_000])
@pytest.mark.parametrize(("shown", "people"), [("北京", 300), ("北京", 8_000), ("Beijingcun", 300)])
def test_capital_under_its_english_name_wins_from_below(server, ask, shown, people, population):
    villages = [place(shown, region, "CN", people) for region in ("Hunan", "Shanxi")]
    server.script.append(Reply({"results": [*villages, capital("Beijing", "CN", population)]}))
    assert ask("北京").content.startswith("Weather in Beijing, China\n")


@pytest.mark.parametrize(
    ("typed", "language", "name"),
    [
        ("Београд", "sr", "Београд"),
        ("Скопје", "mk", "Скопје"),
        ("Улаанбаатар", "mn", "Улаанбаатар"),
        ("اسلام آباد", "ur", "اسلام آباد"),
        ("काठमाडौं", "ne", "काठमाडौं"),
        ("กรุงเทพ", "th", "กรุงเทพมหานคร"),
        ("평양", "ko", "평양직할시"),
        ("ວຽງຈັນ", "lo", "ວຽງຈັນ"),
        ("ភ្នំពេញ", "km", "ភ្នំពេញ"),
        ("አዲስ አበባ", "am", "አዲስ አበባ"),
        ("ཐིམ་ཕུ", "dz", "ཐིམ་ཕུ"),
    ],
)
def test_capital_that_is_listed_only_in_its_own_language_wins(serve, use, typed, language, name):
    places = [place(typed, "Hills", "IN", 4_000), capital("Seat", "XX", 90_000, **{language: name})]
    weather = weather_at(serve(OpenMeteo(places=places)).url)
    assert use(weather, location=typed).artifact["place"]["country_code"] == "XX"
    assert use(weather, location=f"{typed}, Hills").artifact["place"]["country_code"] == "IN"


@pytest.mark.parametrize("people", [0, 4_000, 230_000, 1_000_000])
@pytest.mark.parametrize(
    ("typed", "language"), [("طرابلس", "ar"), ("Београд", "sr"), ("Улаанбаатар", "mn")]
)
def test_capital_in_its_own_script_wins_over_any_smaller_place(serve, use, typed, language, people):
    smaller = place("Town", "North", "LB", people, names={"": typed})
    places = [smaller, place(typed, "South", "LB", people)]
    places.append(capital("Seat", "XX", 1_100_000, **{language: typed}))
    weather = weather_at(serve(OpenMeteo(places=places)).url, language="en")
    assert use(weather, location=typed).artifact["place"]["country_code"] == "XX"


def test_capital_wins_when_its_language_lists_it_under_another_form(server, ask):
    village = place("台北", "Fujian", "CN", 300)
    replies = [[village], [village, capital("臺北市", "TW", 2_600_000)]]
    server.script.extend(Reply({"results": results}) for results in replies)
    assert ask("台北").artifact["place"]["country_code"] == "TW"


def test_small_capital_does_not_hide_a_city_that_is_spelt_otherwise(serve, use):
    places = [capital("St Johns", "AG", 24_000), place("Saint Johns", "East", "CA", 110_000)]
    weather = weather_at(serve(OpenMeteo(places=places)).url)
    assert "ambiguous" in use(weather, location="St Johns").content


def test_town_is_not_taken_for_a_capital_whose_name_only_starts_alike(serve, use):
    places = [place("Тир", "South", "LB", 60_000), capital("Tirana", "AL", 420_000, ru="Тирана")]
    for language in ("en", "ru"):
        weather = weather_at(serve(OpenMeteo(places=places)).url, language=language)
        assert use(weather, location="Тир").artifact["place"]["country_code"] == "LB"


@pytest.mark.parametrize("location", ["Fat", "FAT, USA", "fät", "Limj", "Kobe", "6900", "पटना"])
def test_code_or_near_name_gets_no_other_places_weather(server, ask, location):
    result = ask(location)
    assert (result.status, result.content[:15]) == ("error", "Error: No place")
    assert {request.path for request in server.requests} == {"/v1/search"}


@pytest.mark.parametrize(
    ("location", "choices"),
    [
        ("Goa", ["Goa, Bicol, PH", "Genoa, Liguria, Italy"]),
        ("Assam", ["Assam, Oromiya, ET"]),
        ("Cambridge", ["Cambridge, England, United Kingdom", "Cambridge, Ontario, Canada"]),
        ("69001", ["Lyon, Rhône, France", "McCook, Nebraska, United States"]),
        (
            "Newton, OH",
            ["Newton, Pike, Ohio, United States", "Newton, Washington County, Ohio, United States"],
        ),
        (
            "Winden",
            [
                "Winden, Aichach, Swabia, Bavaria, Germany",
                "Winden, Unterallgäu, Swabia, Bavaria, Germany",
                "Winden, Franconia, Bavaria, Germany",
            ],
        ),
    ],
)
def test_ambiguous_name_is_an_error_whose_choices_can_be_sent_back(ask, location, choices):
    result = ask(location)
    assert result.status == "error"
    assert f'"{location}" is ambiguous. Choices: {"; ".join(choices)}. ' in result.content
    for choice in choices:
        assert ask(choice).content.startswith(f"Weather in {choice}\n")


def test_region_that_the_geocoder_leaves_out_is_named(ask):
    assert "also a region of India: name a town there" in ask("Assam").content


def test_long_list_of_choices_is_cut(serve, use):
    result = use(weather_at(serve(OpenMeteo()).url), location="Springfield")
    assert "Region 4, United States; and 95 more." in result.content
