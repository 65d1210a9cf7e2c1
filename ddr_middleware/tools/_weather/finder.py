"""Asking the geocoder for the places of a name that lie in given areas.

It matches names by prefix, takes one area after a comma and ignores any further ones. So a place
counts only once it is known to lie in every area.
"""

import re
from collections.abc import Awaitable, Callable

from ddr_middleware.tools._weather.areas import ABBREVIATIONS, COUNTRY_CODES, PART_OF
from ddr_middleware.tools._weather.models import Place
from ddr_middleware.tools._weather.names import Query, fold

PAGE_SIZE = 100  # The most that the geocoder gives.
MAX_LOOKUPS = 30

_POSTCODE = re.compile(r"\d{4,6}(?:-\d{4})?")

Search = Callable[[Query], Awaitable[list[Place]]]
Parts = list[list[str]]  # The words between commas.


class Finder:
    """Looks places up, each query once and at most `MAX_LOOKUPS` in all."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self.seen: dict[Query, list[Place]] = {}

    async def lookup(self, query: Query) -> list[Place]:
        key = query._replace(text=query.text.lower())
        if key not in self.seen and len(self.seen) < MAX_LOOKUPS:
            self.seen[key] = await self._search(query)
        return self.seen.get(key, [])

    async def narrow(self, name: Query, areas: Parts) -> list[Place]:
        """The matches for `name` that lie in all of `areas`. One request is usually enough."""
        named = await self.lookup(name)
        found = _within(named, areas)
        if not areas or not named or (found and len(named) < PAGE_SIZE):
            return found
        # The geocoder knows more abbreviations, and the places that did not fit on the first page.
        for area, rest in readings(areas):
            filtered = await self._filtered(name, area) if len(area) > 1 else []
            if filtered == named:  # Either the area holds them all, or it was ignored.
                ignored = await self._filtered(name, "Nosucharea") or len(self.seen) == MAX_LOOKUPS
                filtered = [] if ignored else filtered
            if inside := _within(filtered, rest, is_narrowed=True):
                return inside + found
        return found

    async def _filtered(self, name: Query, area: str) -> list[Place]:
        return await self.lookup(name._replace(text=f"{name.text}, {area.strip('().')}"))


def readings(parts: Parts) -> list[tuple[str, Parts]]:
    """Each way to take a phrase from the front, longest first, with the words that remain."""
    words, *later = parts
    return [
        (" ".join(words[:size]), [words[size:], *later] if words[size:] else later)
        for size in range(len(words), 0, -1)
    ]


def abbreviation(place: Place) -> str | None:
    """The folded abbreviation of the place's region."""
    return ABBREVIATIONS.get((place.country_code or "", fold(place.region or "")))


def fold_area(area: str) -> str:
    """An area as it is compared: "the U.S." is "us"."""
    return fold(re.sub(r"(?<=\b\w)\.", "", area)).removeprefix("the ")


def _within(places: list[Place], areas: Parts, *, is_narrowed: bool = False) -> list[Place]:
    """The places that lie in all of `areas`, however those words group."""
    if not areas or not places:
        return places
    for area, rest in readings(areas):
        folded = fold_area(area)
        inside = [place for place in places if _lies_in(place, folded)]
        # Places list only some of their postcodes. One that decides nothing can be left out.
        if is_narrowed and not inside and _POSTCODE.fullmatch(area):
            inside = places if len({(p.country_code, p.region) for p in places}) == 1 else []
        if found := _within(inside, rest, is_narrowed=True):
            return found
    return []


def _lies_in(place: Place, area: str) -> bool:
    code = place.country_code or ""
    names = [
        place.region,
        place.country,
        abbreviation(place),
        *place.districts,
        *(place.postcodes or ()),
    ]
    if code == "US" and place.admin2:
        names.append(f"{place.admin2} County")
    if place.region:
        names += [f"{place.region} {kind}" for kind in ("state", "province", "prefecture")]
    if code and COUNTRY_CODES.get(area, area.upper()) in (code, PART_OF.get(code)):
        return True
    return any(fold_area(name) == area for name in names if name)
