"""Finding the place that a location means, and never a different one.

People write "Paris France" and "Portland, OR, USA". So a location is read as a name followed by
areas, with the longest name first.
"""

import re
import unicodedata

from langchain_core.tools import ToolException

from ddr_middleware.tools._text import plain_text
from ddr_middleware.tools._weather import choice
from ddr_middleware.tools._weather.areas import COUNTRY_CODES, REGIONS
from ddr_middleware.tools._weather.choice import LARGE_CITY, bears
from ddr_middleware.tools._weather.finder import (
    MAX_LOOKUPS,
    Finder,
    Parts,
    Search,
    abbreviation,
    fold_area,
    readings,
)
from ddr_middleware.tools._weather.models import Place
from ddr_middleware.tools._weather.names import Query, fold, script_languages, spellings

_SEPARATOR = re.compile(r"[,;、،\n]| [-–/] ")
_REGION_NAMES = {name for _, name in REGIONS}
_MAX_CHOICES = 5


async def find_place(location: str, language: str, search: Search) -> Place:
    """The one place that `location` means. The error for none or several lists some to try."""
    pieces = _SEPARATOR.split(unicodedata.normalize("NFKC", location).rstrip(". "))
    parts = [words for piece in pieces if (words := _words(piece))]
    if not parts:
        raise ToolException("The location is empty. Give a place name, or ask the user for one.")

    finder = Finder(search)
    near_misses: list[Place] = []
    for name, areas in readings(parts):
        query = Query(name, language)
        if choices := await _choices(finder, query, areas):
            return await _only(finder, location, query, areas, choices)
        near_misses = near_misses or await finder.lookup(query)
        if fold(name) in _REGION_NAMES:  # "New Mexico" is not a place called New in Mexico.
            break

    labels = list(_by_label(finder, near_misses[:10]))[:3]
    raise ToolException(
        f'No place was found for "{plain_text(location, 200)}". '
        + (f"Similar names: {'; '.join(labels)}. " if labels else "")
        + "Check the spelling, try a nearby town as 'town, region or country', or ask the user."
    )


async def _choices(finder: Finder, name: Query, areas: Parts) -> list[Place]:
    """The places that one reading of the location may mean, likeliest first."""
    given = fold(name.text)
    matches = await finder.narrow(name, areas)
    others = choice.by_other_name(given, matches)
    coded = [place for place in others if await _may_be_code(finder, name, place)]
    places = [p for p in matches if bears(given, p) or (p in others and p not in coded)]
    places = await _with_other_spellings(finder, name, areas, places)
    places = [place for place in places if not _is_only_named_after_region(given, areas, place)]
    # A region comes first: "CA" is California before it is Canada.
    written = {fold(word) for words in areas for word in words}
    places = [place for place in places if abbreviation(place) in written] or places
    choices = choice.contenders(given, places)
    # A code never wins. Where it would have, the small town of that name is no sure answer either.
    if choices and (best := choice.contenders(given, places + coded)[0]) in coded:
        choices.append(best)
    return choices


async def _with_other_spellings(
    finder: Finder, name: Query, areas: Parts, places: list[Place]
) -> list[Place]:
    """`places`, and those that the geocoder holds under another spelling or language."""
    given, languages = fold(name.text), script_languages(name.text)
    for text in spellings(name.text):
        for language in (name.language, *languages):
            is_spent = len(finder.seen) >= MAX_LOOKUPS / 2  # The rest are for shorter readings.
            if is_spent or (languages and any(place.is_capital for place in places)):
                return places
            matches = await finder.narrow(Query(text, language), areas)
            # In a language of its script, a capital may be listed under another form of its name.
            others = choice.by_other_name(given, matches) if languages and text == name.text else []
            places += [p for p in matches if bears(given, p) or (p.is_capital and p in others)]
        if any(place.size >= LARGE_CITY for place in places):
            break
    return places


async def _may_be_code(finder: Finder, name: Query, place: Place) -> bool:
    """Whether a place of another name may have matched by an airport code, as Genoa does "Goa"."""
    given = fold(name.text)
    if not re.fullmatch("[a-z]{3,4}", given):
        return False
    if len(given) == 3 or place.is_airport:
        return True
    # Four letters are more often a name, as "Wien" is. In this language a place's name is its code.
    coded = await finder.lookup(name._replace(language="icao"))
    return any(other.id == place.id and other.name == given.upper() for other in coded)


async def _only(
    finder: Finder, location: str, name: Query, areas: Parts, choices: list[Place]
) -> Place:
    """The one choice, or else the error that lists them."""
    labelled = _by_label(finder, choices)
    # A choice that is sent back as it was listed is taken, whatever else it could mean.
    picked = [place for label, place in labelled.items() if areas and fold(label) == fold(location)]
    best, *rivals = picked or labelled.values()

    # The geocoder leaves regions out, but names them beside their towns.
    given = fold(name.text)
    region = next((p for p in await finder.lookup(name) if fold(p.region or "") == given), None)
    if areas or best.is_country or best.size >= LARGE_CITY or fold(best.region or "") == given:
        region = None
    if not rivals and not region:
        return best
    labels = list(labelled)
    more = f"; and {len(labels) - _MAX_CHOICES} more" if labels[_MAX_CHOICES:] else ""
    raise ToolException(
        f'"{plain_text(location, 200)}" is ambiguous. '
        f"Choices: {'; '.join(labels[:_MAX_CHOICES])}{more}. "
        + (
            f"It is also a region of {region.country or region.country_code}: name a town there. "
            if region
            else ""
        )
        + "Call again with the place that is meant, or ask the user."
    )


def _by_label(finder: Finder, places: list[Place]) -> dict[str, Place]:
    labelled: dict[str, Place] = {}
    known = [place for found in finder.seen.values() for place in found]
    for place in places:
        place = choice.with_districts(place, known)
        labelled.setdefault(place.label, place)
    return labelled


def _words(text: str) -> list[str]:
    words = ("".join(filter(str.isprintable, word)).strip('"“”?!') for word in text.split())
    return [word for word in words if word.strip(".")]


def _is_only_named_after_region(given: str, areas: Parts, place: Place) -> bool:
    """True of Oregon, Ohio for "Oregon, USA", but not of New York City for "New York"."""
    code = place.country_code or ""
    means_region = given in _REGION_NAMES
    if written := [fold_area(" ".join(words)) for words in areas]:
        countries = {code.lower(), fold(place.country or "")}
        in_country = all(area in countries or COUNTRY_CODES.get(area) == code for area in written)
        means_region = (code, given) in REGIONS and in_country
    # Kansas City is large, but it lies in Missouri.
    elsewhere = fold(place.name) == f"{given} city" and fold(place.region or "") != given
    return means_region and (place.size < LARGE_CITY or elsewhere)
