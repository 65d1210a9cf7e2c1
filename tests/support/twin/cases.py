"""An agent and its job, drawn from a seed."""

import random
from dataclasses import dataclass, field, replace

from tests.support.twin import desk
from tests.support.twin import layers as ly
from tests.support.twin.policy import Policy


@dataclass(frozen=True)
class Case:
    """All that a pair of runs depends on. Its print can be pasted into a test.

    Attributes:
        turns: The tasks of each question.
        others: The other middleware, in order.
        place: Where ours goes among them.
        reuses_ids: Whether the provider numbers the calls from zero in every message.
    """

    turns: tuple[tuple[str, ...], ...]
    others: tuple[ly.Layer, ...] = ()
    place: int = 0
    trigger: str | None = "tool"
    chain: bool = False
    follow: bool = False
    shadow: bool = False
    policy: Policy = field(default_factory=Policy)
    quirks: dict[str, str] = field(default_factory=dict)
    is_async: bool = False
    reuses_ids: bool = False

    def layers_of(self, kind):
        return [layer for layer in self.others if isinstance(layer, kind)]

    @property
    def messages_for_our_tools(self):
        """How many messages the model itself adds to a turn by calling them."""
        by_signal = {"alone": 2, None: 0}.get(self.policy.ending, 1)
        return 2 * self.chain + by_signal * (self.trigger == "tool")


def draw(seed):
    """A case around one meeting. The first seeds take each plainly, and the rest add noise."""
    rng = random.Random(seed)
    kind, endings, settings = _MEETINGS[seed % len(_MEETINGS)]
    ending = rng.choice(endings).split()
    if seed < len(_MEETINGS):
        tasks = _with_lookups(ending)
        return Case((tasks,), _agent([kind(rng, tasks)]), **settings)
    turns = [_tasks(rng, ending)]
    if rng.random() < 0.2:
        turns.append(_tasks(rng, [rng.choice(_ANY)]))
    tasks = [task for turn in turns for task in turn]
    extras = [rng.choice(_KINDS)(rng, tasks) for _ in range(rng.choice((0, 1, 1, 2, 3, 4)))]
    others = _agent([*extras, kind(rng, turns[0])])
    chain = settings.get("chain", rng.random() < 0.3)
    case = Case(
        turns=tuple(turns),
        others=tuple(rng.sample(others, len(others))),
        place=rng.randint(0, len(others)),
        trigger=rng.choice(("tool", "tool", "tool", "tool", "argument", "argument", None)),
        chain=chain,
        follow=rng.random() < 0.55,
        shadow=rng.random() < 0.08,
        policy=Policy(
            ending=rng.choice(("reply", "reply", "reply", "reply", "reply", "output", "alone")),
            chains_after=rng.choice((0, 0, 0, 0, 1)),
            guesses=rng.random() < 0.7,
            pairs=not chain and rng.random() < 0.3,  # A chain may rightly stop between the two.
        ),
        quirks=_quirks(rng, tasks, others),
        is_async=rng.random() < 0.6,
        reuses_ids=rng.random() < 0.4,
    )
    return replace(case, **settings | {"quirks": case.quirks | settings.get("quirks", {})})


def _tasks(rng, ending):
    earlier = rng.sample(sorted(set(_ANY) - set(ending)), rng.choice((0, 1, 1, 2)))
    return _with_lookups([*earlier, *ending])


def _with_lookups(wishes):
    """The tasks, each after the lookups that it needs."""
    tasks = []
    for task in wishes:
        tasks += [*_with_lookups(set(desk.sources(task)) - {desk.QUESTION}), task]
    return tuple(dict.fromkeys(tasks))


def _agent(drawn):
    """The layers that can share an agent. Of two with one name, the later stays."""
    layers = [layer for some in drawn for layer in (some if isinstance(some, tuple) else [some])]
    unfair = tuple(_UNFAIR.get(type(layer), ()) for layer in layers)
    return tuple(
        {_name(layer): layer for layer in layers if not isinstance(layer, unfair)}.values()
    )


def _quirks(rng, tasks, others):
    quirks = {name: "artifact" for name in ("find_customer", "get_order") if rng.random() < 0.25}
    if rng.random() < 0.15:
        quirks["refund"] = "asks"
    if rng.random() < 0.08:
        quirks[rng.choice(tasks)] = "refuses"
    if ly.RetryTools() in others:
        quirks[rng.choice([*tasks, "get_history"])] = rng.choice(("flaky", "flaky", "down"))
    return quirks


def _name(layer):
    if isinstance(layer, ly.Pii):
        return ly.Pii, layer.on == "input"
    return type(layer), isinstance(layer, ly.Limit) and layer.on


def _pii(on):
    return lambda rng, _: ly.Pii(on, rng.choice(("redact", "redact", "mask", "hash", "block")))


def _mask(on):
    def mask(rng, tasks):
        text = {"redeem": desk.VOUCHER, "refund": desk.RECEIPT}.get(tasks[-1], desk.EMAIL)
        return ly.Mask(on, text, rng.choice(("[REDACTED]", "(withheld)")))

    return mask


def _limit(on):
    def limit(rng, tasks):
        exits = ("end", "error") if on == "model" else ("end", "error", "continue")
        scope = rng.choice(("run", "thread"))
        return ly.Limit(on or rng.choice(tasks), scope, rng.choice(exits), rng.random() < 0.3)

    return limit


def _trim(on):
    return lambda rng, _: ly.Trim(on, rng.choice((0, 0, 1, 3)))


def _just(layer):
    return lambda *_: layer


def _review(rng, tasks):
    decision, mode = rng.choice(("approve", "edit", "reject")), rng.choice(("batched", "per_call"))
    return ly.Review(rng.choice(tasks), decision, mode, tells_of_edits=rng.random() < 0.7)


def _edit(rng, tasks):
    return ly.Review(tasks[-1], "edit", tells_of_edits=rng.random() < 0.7)


def _mask_and_pause(rng, _):
    review = replace(_review(rng, ["save_card"]), decision="approve")
    return ly.Mask("result", desk.EMAIL, "(withheld)"), review


def _mask_and_trim(rng, _):
    return ly.Mask("request", desk.RECEIPT), ly.Trim("request", rng.randint(4, 5))


def _fake(rng, tasks):
    return ly.Fake(rng.choice(tasks))


def _hide(rng, tasks):
    return ly.Hide(rng.choice([*tasks[1:], "get_history"]), at_first=rng.random() < 0.5)


def _retry_model(rng, _):
    return ly.RetryModel(rng.randint(1, 3))


def _clear(rng, _):
    return ly.Clear(rng.randint(1, 3), inputs=rng.random() < 0.3)


def _summarise(rng, _):
    return ly.Summarise(rng.choice((4, 5, 5, 6, 8)), rng.randint(1, 3))


# Our messages bring clearing and summaries on sooner, so the bare run is no measure for these.
_UNFAIR = {ly.Clear: ly.Budget, ly.Summarise: ly.Trim}

_ANY = (*desk.ACTIONS, "find_customer", "get_parcel")
_SHOWS = ("find_customer",)
_PASSES_ON = ("send_mail", "redeem")
_LOOKS_UP = (*_SHOWS, *_PASSES_ON)
_CHAIN, _FOLLOW = {"chain": True}, {"follow": True}
_ARTIFACTS = {"quirks": {"find_customer": "artifact", "get_order": "artifact"}}

# What draws a layer or two, the last tasks that it bears on, and the settings under which it does.
_MEETINGS = (
    (_pii("input"), ("save_card",), {}),
    (_pii("output"), _SHOWS, {}),
    (_pii("output"), _SHOWS, {"shadow": True}),
    (_pii("tool_results"), ("find_customer", "send_mail"), _CHAIN | _ARTIFACTS),
    (_mask("request"), _LOOKS_UP, {}),
    (_mask("request"), _PASSES_ON, _CHAIN),
    (_mask("result"), _LOOKS_UP, _ARTIFACTS),
    (_mask("result"), _PASSES_ON, _CHAIN),
    (_limit("model"), _ANY, _CHAIN),
    (_just(ly.Limit("model", is_short=True)), ("refund", "save_card"), _CHAIN),
    (_limit("model"), _LOOKS_UP, _FOLLOW),
    (_limit("tools"), _ANY, {}),
    (_limit(None), _ANY, {}),
    (_review, _ANY, {}),
    (_edit, desk.ACTIONS, {"trigger": "argument"}),
    (_review, _PASSES_ON, _CHAIN),
    (_just(()), ("refund",), {"quirks": {"refund": "asks"}}),
    (_just(ly.Cap()), ("refund",), {}),
    (_fake, desk.ACTIONS, {}),
    (_hide, _PASSES_ON, _CHAIN),
    (_just(ly.Hide("send_mail", at_first=False)), ("send_mail",), _CHAIN),
    (_hide, _PASSES_ON, _FOLLOW),
    (_just(ly.Select()), _ANY, {}),
    (_just(ly.RetryTools()), _ANY, {}),
    (_retry_model, _ANY, {}),
    (_clear, _PASSES_ON, {}),
    (_clear, _PASSES_ON, _FOLLOW | {"chain": False}),
    (_summarise, _PASSES_ON, _FOLLOW),
    (_summarise, _ANY, _CHAIN),
    (_just(ly.Summarise(5, 1)), ("refund save_card",), _CHAIN | {"quirks": {"refund": "asks"}}),
    (_trim("request"), _PASSES_ON, _FOLLOW),
    (_trim("state"), _PASSES_ON, _FOLLOW),
    (_mask_and_pause, ("find_customer save_card send_mail",), _CHAIN),
    (_mask_and_trim, ("find_customer refund",), _FOLLOW | {"chain": False, "trigger": None}),
)
_KINDS = [kind for kind, _, _ in _MEETINGS]
