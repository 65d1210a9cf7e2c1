import sys
from datetime import UTC, datetime

import genai_prices
import pytest

from ddr_middleware.measure import _prices, audit
from ddr_middleware.measure._errors import MissingExtraError, require
from ddr_middleware.measure._prices import (
    Prices,
    UnknownPriceError,
    given_prices,
    known_prices,
    listed_tiers,
)


@pytest.mark.parametrize("name", ["gpt-4o", "GPT-4o", "openai:gpt-4o", "openai/gpt-4o"])
def test_a_known_model_is_priced_however_it_is_spelled(name):
    assert known_prices(name) == Prices(2.5, 10, cache_read=1.25)


@pytest.mark.parametrize(
    "name",
    [
        "claude-sonnet-4-20250514",
        "anthropic:claude-sonnet-4-20250514",
        "anthropic/claude-sonnet-4",
        "us.anthropic.claude-sonnet-4-20250514-v1:0",
        "bedrock_converse:us.anthropic.claude-sonnet-4-20250514-v1:0",
    ],
)
def test_gateways_names_are_understood(name):
    prices = known_prices(name)
    assert prices.input == pytest.approx(3, rel=0.11)
    assert prices.output == pytest.approx(15, rel=0.11)


def test_gemini_with_its_prefix():
    assert known_prices("models/gemini-2.5-flash") == listed_tiers("gemini-2.5-flash")[0][1]


@pytest.mark.parametrize("name", ["our-own-model", "ollama:deepseek-r1", "llama3.1:8b", ""])
def test_an_unknown_model_is_never_given_another_models_price(name):
    with pytest.raises(UnknownPriceError, match="no price is known"):
        listed_tiers(name)


def logged(provider, model):
    metadata = {"model_provider": provider, "model_name": model}
    answer = {"type": "ai", "content": "Hello", "response_metadata": metadata}
    return audit([[("user", "Hi"), answer]]).prices


SONNET = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"


@pytest.mark.parametrize(
    ("provider", "model", "host"),
    [
        ("groq", "openai/gpt-oss-120b", "groq"),
        ("bedrock_converse", SONNET, "aws"),
        ("aws.bedrock", SONNET, "aws"),
        ("anthropic", SONNET, "aws"),
        (None, "us.anthropic.claude-sonnet-4-6", "aws"),
        ("azure.ai.openai", "gpt-4o", "azure"),
        ("google_genai", "models/gemini-2.5-flash", "google"),
        ("gcp.vertex_ai", "gemini-2.5-flash", "google"),
        ("x_ai", "grok-4", "x-ai"),
        ("mistral_ai", "mistral-large-latest", "mistral"),
        ("openai", "grok-4", "x-ai"),
    ],
)
def test_a_call_has_the_price_of_the_logged_provider(provider, model, host):
    usage = genai_prices.Usage(output_tokens=1000)
    cost = genai_prices.calc_price(usage, model.removeprefix("models/"), provider_id=host)
    [prices] = logged(provider, model).values()
    assert prices["output"] == pytest.approx(1000 * float(cost.output_price))


@pytest.mark.parametrize("model", ["deepseek-r1", "gpt-oss:20b", "openai/gpt-oss-120b"])
def test_a_local_model_has_no_price(model):
    with pytest.raises(UnknownPriceError, match=model):
        logged("ollama", model)


def test_a_price_that_varies_by_the_hour_is_the_same_at_any_hour(monkeypatch):
    found = set()
    for hour in (3, 20):
        now = datetime.now(UTC).replace(hour=hour)
        clock = type("Clock", (datetime,), {"now": lambda zone, now=now: now})
        monkeypatch.setattr(_prices, "datetime", clock)
        monkeypatch.setattr("genai_prices.data_snapshot.datetime", clock)
        found.add(_prices.listed_tiers.__wrapped__("deepseek-reasoner"))
    assert len(found) == 1


@pytest.mark.parametrize("model", ["gpt-6.2-sol", "claude-haiku-5-5"])
@pytest.mark.parametrize("tokens", [1000, 100_001, 272_000, 272_001, 300_000])
def test_a_long_prompt_takes_the_higher_rate_for_the_whole_call(model, tokens):
    usage = {"input_tokens": tokens, "output_tokens": 500}
    answer = {"role": "assistant", "content": "Hello", "usage": usage}
    listed = genai_prices.calc_price(genai_prices.Usage(**usage), model).total_price
    assert audit([[("user", "Hi"), answer]], model=model).bill == pytest.approx(float(listed))


def test_cached_and_written_tokens_have_their_own_prices():
    prices = Prices(3, 15, cache_read=0.3, cache_write=3.75)
    assert prices.cost(1e6, 1e6) == 18
    assert prices.cost(3e6, 0, cached=1e6, written=1e6) == pytest.approx(7.05)
    assert Prices(3, 15).cost(3e6, 0, cached=1e6, written=1e6) == 9


@pytest.mark.parametrize(
    ("prices", "cause"),
    [((1, None), "both"), ((-1, 1), "input price"), ((1, float("nan")), "output price")],
)
def test_wrong_prices_are_refused(prices, cause):
    with pytest.raises(ValueError, match=cause):
        given_prices(*prices)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    with pytest.raises(MissingExtraError, match=r'genai_prices is missing.*"\.\[measure\]"'):
        require("genai_prices")
