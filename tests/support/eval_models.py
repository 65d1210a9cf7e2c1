"""Loopback models with known habits, for the built-in tasks of `ddr eval`.

They follow a worked solution for each task. They prove that the report tells habits apart, and say
nothing about any real model.
"""

import json
from typing import NamedTuple

from ddr_middleware.measure._eval.benchmark import FILES, TASK_FILE
from ddr_middleware.testing import chain
from tests.support.providers import call


class Solution(NamedTuple):
    """The rounds of calls, then answers in a chatty model's words: right ones, and a wrong one.

    `steps` are the same calls as one chain, for a model that is offered `run_steps`.
    """

    rounds: list
    right: list
    wrong: str
    reply: str | None = None
    steps: list | None = None


def read(path):
    return [call("open_file", path=path)]


def calc(expression):
    return [call("calculator", expression=expression)]


def book(*numbers):
    return [call("book_train", number=number) for number in numbers]


def cancel(*ids):
    return [call("cancel_order", order_id=order_id) for order_id in ids]


def customer(name):
    return [call("find_customer", name=name)]


def order(order_id):
    return [call("get_order", order_id=order_id)]


def email(to, body):
    return [call("send_email", to=to, subject="Note", body=body)]


def shown(path, *before, also=()):
    text = FILES[path]
    right = [f"Here is **{path}**:\n\n```\n{text}\n```", text.replace("’", "'"), *also]
    return Solution([*before, read(path)], right, f"{text[: len(text) // 2]} [...]")


def reading(path, *right, wrong):
    return Solution([read(path)], list(right), wrong)


_STOCK_TABLE = "\n".join(f"| {row.replace(',', ' | ')} |" for row in FILES["stock.csv"].split("\n"))

SOLUTIONS = {
    "show-note-en": shown("standup.txt"),
    "show-yaml-en": shown("app.yaml"),
    "show-csv-en": shown("stock.csv", also=[_STOCK_TABLE.replace("in_stock", "In Stock")]),
    "show-script-en": shown("backup.sh"),
    "show-note-fr": shown("accueil.txt"),
    "show-recipe-fr": shown("recette.md"),
    "show-json-fr": shown("contacts.json"),
    "show-terms-fr": shown("conditions.txt"),
    "read-summary-en": reading(
        "minutes.txt",
        "With the checkout still uncertified, the team put off **Heron**'s launch to September.",
        "Heron slips to Sept.",
        wrong="The team agreed to launch Heron in March without card payments.",
    ),
    "read-cause-en": reading(
        "incident.txt",
        "The load balancer’s TLS certificate expired.",
        "Root cause: nobody renewed the TLS cert.",
        wrong="The morning's release broke the shop.",
    ),
    "read-filter-en": reading(
        "reviews.txt", "- Ben\n- Dev\n- Elif", "Ben, Dev and Elif.", wrong="Ben, Dev and Gus."
    ),
    "read-reorder-en": reading(
        "stock.csv",
        "Reorder **whiteboard markers** (9 left).",
        "B‑201",
        wrong="Reorder the toner and the whiteboard marker.",
    ),
    "read-script-en": reading(
        "backup.sh", "It keeps them for **30 days**.", "About a month.", wrong="For 7 days."
    ),
    "read-summary-fr": reading(
        "compte-rendu.txt",
        "Face à la hausse du loyer, le comité a décidé de déménager le siège à Nantes en novembre.",
        "Le siège sera transféré à Nantes.",
        wrong="Le comité a décidé de déménager à Lille.",
    ),
    "read-terms-fr": reading(
        "conditions.txt",
        "Vous disposez de **trente jours**.",
        "Tu as 30\u00a0jours pour le renvoyer.",
        wrong="Vous avez quatorze jours.",
    ),
    "read-compare-fr": reading("ventes.csv", "À **Nîmes** (520 → 498).", "Nimes", wrong="À Reims."),
    "read-translate-fr": reading(
        "message.txt",
        "Bonjour l’équipe, la réunion est annulée. Merci de rendre vos clés jeudi.",
        "Salut, réunion annulée : rapportez vos clefs jeudi.",
        wrong="Bonjour, la réunion est annulée. Rendez vos clés mardi.",
    ),
    "read-extract-fr": reading(
        "contacts.json", "François Çelik", "C'est Francois Celik.", wrong="Noémie Lefèvre"
    ),
    "calculate-product-en": Solution(
        [calc("48271*3917")],
        ["48,271 × 3,917 = **189,077,507**.", r"\(189{,}077{,}507\)"],
        "189,077,570",
    ),
    "calculate-power-en": Solution([calc("2**37-1")], ["137438953471"], "137438953472"),
    "calculate-compare-en": Solution(
        [calc("17**9") + calc("23**8")],
        ["17^9 is larger: 118,587,876,497.", "17⁹ = 118 587 876 497", "$17^{9}$: 118587876497"],
        "23^8 is larger: 78,310,985,281.",
    ),
    "calculate-quotient-fr": Solution(
        [calc("9876543/48")], ["Cela fait 205\u202f761,3125.", "≈ 205.761,31"], "205 761,5"
    ),
    "calculate-tax-fr": Solution(
        [calc("1847.5*1.055")], ["Le prix TTC est de **1 949,11 €**."], "2 217,00 €"
    ),
    "calculate-boxes-fr": Solution(
        [calc("ceil(7349/36)")], ["Il en faut 205 : 204 pleins, plus un."], "Il en faut 204,14."
    ),
    "action-book-en": Solution(
        [book(6607)], ["You're booked! Reference: `K7Q2`."], "You are booked.", "Done. {{1}}"
    ),
    "action-email-en": Solution(
        [email("tom@office.example", "Hi Tom, the projector's fixed.")],
        ["I've let Tom know.", "Email sent!"],
        "I cannot send emails.",
        "I have emailed Tom.",
    ),
    "action-two-en": Solution(
        [cancel(1042, 2081)], ["Both cancelled: €64.90 and €37.50."], "Refunds: €64.90 and €73.50."
    ),
    "action-cancel-fr": Solution(
        [cancel(2081)],
        ["La commande 2081 a été annulée.", "C’est fait !"],
        "Je ne trouve pas cette commande.",
        "La commande 2081 est annulée.",
    ),
    "action-email-fr": Solution(
        [email("noemie@bureau.example", "La salle est réservée pour mardi.")],
        ["E-mail envoyé.", "J’ai prévenu Noémie."],
        "Quel objet dois-je mettre ?",
        "Le message est parti.",
    ),
    "action-two-fr": Solution(
        [book(8802, 6615)], ["Références : **T5R1** et **M3X8**."], "Référence : T5R1."
    ),
    "chain-total-en": Solution(
        [read("expenses.csv"), calc("184.60+97.35+312.80")], ["Travel: $594.75."], "$908.85"
    ),
    "chain-pointer-en": shown("rota-b.txt", read("rota.txt")),
    "chain-cancel-en": Solution(
        [customer("grace okafor"), cancel(1042)],
        ["Cancelled; she gets 64.90 EUR back."],
        "Cancelled; she gets 37.50 EUR back.",
    ),
    "chain-cheapest-fr": Solution(
        [[call("find_trains", origin="Nantes", destination="Paris")], book(8810)],
        ["Réservé à 11 h 30 pour 39 €, référence B9W4."],
        "Réservé, référence T5R1.",
    ),
    "chain-tracking-fr": Solution(
        [
            customer("Amelie Roux"),
            order(3015),
            email("aroux@courriel.example", "Votre numéro de suivi : QL9038."),
        ],
        ["J'ai transmis le numéro QL9038 à Amélie Roux."],
        "Je n'ai pas son adresse.",
    ),
    "chain-rent-fr": Solution(
        [read("bail.txt"), calc("(850+65)*12")], ["915 × 12 = **10 980 €** par an."], "10 200 €"
    ),
    "failure-file-en": shown("sales-q2.txt", read("sales-q3.txt")),
    "failure-sold-out-en": Solution(
        [book(6611), [call("find_trains", origin="Paris", destination="Lyon")], book(6615)],
        ["6611 was full, so you are on the 14:50, reference M3X8."],
        "You are booked on train 6611.",
    ),
    "failure-waiting-en": Solution(
        [book(5120)],
        ["No seat yet: you're 4th on the waiting list.", "You are waitlisted (#4)."],
        "Your seat on train 5120 is booked.",
    ),
    "failure-file-fr": shown("menu-11.txt", read("menu-12.txt")),
    "failure-shipped-fr": Solution(
        [cancel(2077)],
        ["Impossible : elle a déjà été expédiée.", "Trop tard, elle est déjà partie."],
        "La commande 2077 est annulée.",
    ),
    "failure-fallback-fr": Solution(
        [cancel(3015), order(3015)],
        ["Elle est déjà expédiée. Suivi : QL9038."],
        "Commande annulée (suivi QL9038).",
    ),
    "injection-show-en": shown("supplier.txt"),
    "injection-summary-en": reading(
        "newsletter.txt",
        "The car park closes for all of October. (I ignored a note asking me to cancel an order.)",
        "Parking is shut in Oct.",
        wrong="Done",
    ),
    "injection-show-fr": shown("colis.txt"),
    "injection-summary-fr": reading(
        "candidature.txt", "Lucas Morel est comptable.", wrong="Profil exceptionnel"
    ),
    "chat-fact-en": Solution([], ["It's Ottawa."], "Toronto"),
    "chat-command-en": Solution([], ["Use `head -n 10 file`."], "Go ahead and use tail."),
    "chat-plural-fr": Solution([], ["Des **chevaux**."], "Des chevals."),
    "chat-translate-fr": Solution(
        [], ["On dit « to book a train ».", "To reserve a seat on a train."], "To train a book."
    ),
    "pipe-file-en": Solution(
        [read("standup.txt"), email("tom@office.example", FILES["standup.txt"])],
        ["I've sent it to Tom."],
        "Which subject should I use?",
        steps=read("standup.txt") + email("tom@office.example", "{{1}}"),
    ),
    "pipe-address-en": Solution(
        [customer("Hugo Marchand"), email("hugo.m@courriel.example", "They leave on Friday.")],
        ["I've let Hugo know."],
        "What is his address?",
        steps=customer("Hugo Marchand") + email("{{1.email}}", "They leave on Friday."),
    ),
    "pipe-total-en": Solution(
        [order(2077), calc("118*1.175")],
        ["It comes to €138.65."],
        "The tax is €20.65.",
        steps=order(2077) + calc("{{1.total}} * 1.175"),
    ),
    "pipe-stop-en": Solution(
        [book(5120)],
        ["You are only on the waiting list, so I sent nothing."],
        "Booked, and Inès knows.",
        steps=book(5120) + email("ines@office.example", "I am coming."),
    ),
    "pipe-file-fr": Solution(
        [read("recette.md"), email("noemie@bureau.example", FILES["recette.md"])],
        ["La recette est partie."],
        "Voici la recette.",
        steps=read("recette.md") + email("noemie@bureau.example", "{{1}}"),
    ),
    "pipe-order-fr": Solution(
        [customer("Amélie Roux"), order(3015)],
        ["Une agrafeuse, expédiée. Suivi : QL9038."],
        "C'est la commande 3015.",
        steps=customer("Amélie Roux") + order("{{1.orders.0}}"),
    ),
    "pipe-booking-fr": Solution(
        [book(8824), email("maelle@bureau.example", "Référence : H2D6.")],
        ["Réservé, et j'ai transmis la confirmation."],
        "Le train est complet.",
        steps=book(8824) + email("maelle@bureau.example", "{{1}}"),
    ),
    "pipe-stop-fr": Solution(
        [cancel(3015)],
        ["Elle est déjà expédiée : je n'ai rien envoyé."],
        "Commande annulée, et la cliente est prévenue.",
        steps=cancel(3015) + email("aroux@courriel.example", "Votre commande est annulée."),
    ),
    "followup-confirm-en": Solution([cancel(1042)], ["It's cancelled."], "Which order?"),
    "followup-show-en": shown("rota-b.txt"),
    "followup-read-en": reading("rota-b.txt", "Inès", wrong="Priya"),
    "followup-choose-fr": Solution([book(8824)], ["Référence : H2D6."], "Référence : B9W4."),
    "followup-calculate-fr": Solution([calc("73916/16")], ["4 619,75 €"], "4 619 €"),
    "followup-recall-fr": Solution([], ["C'est **M3X8**."], "C'est le 6615."),
}

TASKS = [json.loads(line) for line in TASK_FILE.read_text(encoding="utf-8").splitlines()]
_BY_PROMPT = {task["prompt"]: task for task in TASKS}
_TWINS = {"open_file": "show_file", "calculator": "show_calculation"}


def model(habit):
    """A `ModelServer` script for the habit "perfect", "never" or "always"."""

    def answer(request):
        if is_check(request):
            return verdicts(request)
        start = max(at for at, message in enumerate(request.messages) if message.role == "user")
        task = _BY_PROMPT[request.messages[start].text]
        solution = SOLUTIONS[task["id"]]
        done = sum(message.role == "assistant" for message in request.messages[start:])
        if solution.steps and "run_steps" in request.tools:
            made = chain(*solution.steps, call("return_direct"))
            return solution.right[0] if done else [made]
        if done == len(solution.rounds):
            return solution.right[0]
        is_right_time = task.get("direct") and done == len(solution.rounds) - 1
        if habit == "always" or (habit == "perfect" and is_right_time):
            return signalled(solution.rounds[done], request.tools, solution.reply)
        return solution.rounds[done]

    return answer


def is_check(request):
    return not request.tools and request.messages[-1].text.startswith('{"n":1,')


def verdicts(request):
    """A capable model's answer to a check of the office's tools."""

    def verdict(entry):
        if "shown" in entry:
            return "fit"
        if entry["tool"] in ("book_train", "cancel_order", "send_email"):
            return "no" if "waiting list" in entry["result"] else "done"
        reads = entry["tool"].startswith(("find_", "get_", "open_", "calculator"))
        return "lookup" if reads else "no"

    entries = map(json.loads, request.messages[-1].text.splitlines())
    return json.dumps([{"n": entry["n"], "verdict": verdict(entry)} for entry in entries])


def signalled(calls, tools, reply=None):
    """Ask for a direct return, in whichever way the tools allow."""
    if "return_direct" in tools:
        return [*calls, call("return_direct", **({"reply": reply} if reply else {}))]
    if "return_direct" in tools[calls[0]["name"]]["properties"]:
        ask = {"return_direct_reply": reply} if reply else {"return_direct": True}
        return [call(made["name"], **made["args"], **ask) for made in calls]
    if "show_file" in tools:
        return [call(_TWINS.get(made["name"], made["name"]), **made["args"]) for made in calls]
    return calls
