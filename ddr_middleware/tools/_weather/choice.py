"""Choosing among the geocoder's matches, whose order does not say which one is meant.

It matches prefixes, other names, postcodes and airport codes, and does not tell which it was.
"""

import math
from collections.abc import Iterable

from ddr_middleware.tools._weather.models import Place
from ddr_middleware.tools._weather.names import fold, is_short_for, script_languages

LARGE_CITY = 150_000
_VILLAGE = 5_000  # The most people in one.
# How many times larger a place must be to equal one that has exactly the name given.
_FAR_LARGER = 20
_CAPITAL_FACTOR = 5
_CLEAR_LEAD = 2
_NEARBY_DEGREES = 0.2


def bears(given: str, place: Place) -> bool:
    """Whether the place is seen to go by the folded name."""
    return _is_exact(given, place) or is_short_for(given, place.name)


def by_other_name(given: str, places: list[Place]) -> list[Place]:
    """The places of one reply that may go by the name too, as Vienna does by "wien"."""
    if given.replace(" ", "").isdigit():
        return []  # The start of a postcode is no name.
    exact = [place for place in places if _is_exact(given, place)]
    # A match in full ranks above one by prefix, so a match that ranks low is not believed.
    likely = places[: places.index(exact[0]) if exact else 1]
    if script_languages(given) or (exact and all(place.size < _VILLAGE for place in exact)):
        likely += [place for place in places if place.is_capital]
    return [p for p in likely if not fold(p.name).startswith(given) and not bears(given, p)]


def contenders(given: str, places: Iterable[Place]) -> list[Place]:
    """The weightiest place, and after it those that could as well be meant."""

    def weight(place: Place) -> float:
        is_exact = _is_exact(given, place)
        # Typed in its own script, a capital comes back under its English or its official name.
        if place.is_capital and (is_exact or script_languages(given)):
            return max(place.size, _VILLAGE) * _CAPITAL_FACTOR
        return place.size if is_exact else place.size / _FAR_LARGER

    ranked = sorted(places, key=weight, reverse=True)
    kept = ranked[:1]
    for place in ranked[1:]:
        best = kept[0]
        # Size says nothing about which country's postcode it is.
        abroad = _has_postcode(given, place) and place.country_code != best.country_code
        close = abroad or weight(place) * _CLEAR_LEAD >= weight(best)
        if close and not any(_is_same(place, other) for other in kept):
            kept.append(place)
    return kept


def with_districts(place: Place, known: Iterable[Place]) -> Place:
    """The place, labelled with the districts that tell it from its namesakes in its region."""
    twins = [
        other
        for other in known
        if (other.region, other.country_code) == (place.region, place.country_code)
        and fold(other.name) == fold(place.name)
    ]
    shown: list[str] = []
    for district in place.districts:
        remaining = [twin for twin in twins if district in twin.districts]
        if remaining != twins:
            shown.insert(0, district)
        twins = remaining
    return place.model_copy(update={"shown_districts": tuple(shown)})


def _is_exact(given: str, place: Place) -> bool:
    return fold(place.name) == given or _has_postcode(given, place)


def _has_postcode(given: str, place: Place) -> bool:
    return any(map(str.isdigit, given)) and given in map(fold, place.postcodes or ())


def _is_same(one: Place, other: Place) -> bool:
    """True of a town and its island or country, and of one place in two languages."""
    if one.country_code != other.country_code:
        return False
    if (one.id and one.id == other.id) or one.is_country or other.is_country:
        return True
    distance = math.dist((one.latitude, one.longitude), (other.latitude, other.longitude))
    return one.region == other.region and distance < _NEARBY_DEGREES
