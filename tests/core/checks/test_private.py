"""Which names, labels and neighbours mark a field as private, and which texts load an image."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage

from ddr_middleware import DirectReturnMiddleware, as_markdown
from ddr_middleware.testing import ScriptedChatModel, call
from tests.support.agents import echo, reply, says
from tests.support.rendering import PARSER


def asks_to_show(messages):
    if messages[-1].type != "human":
        return "I cannot."
    texts, path = json.loads(messages[-1].text)
    template = "\n\n".join(f"{{{{{n}{path}}}}}" for n, _ in enumerate(texts, 1))
    return [*map(says, texts), reply(template)]


# One agent for hundreds of texts. With no checker, only the marks count.
AGENT = create_agent(
    ScriptedChatModel(itertools.repeat(asks_to_show)),
    [echo],
    middleware=[DirectReturnMiddleware(checker=False, succeeded={"echo": True})],
)


def is_unfit(*texts, path=""):
    last = AGENT.invoke({"messages": json.dumps([texts, path])})["messages"][-1]
    reason = last.response_metadata.get("direct_return_declined", {}).get("reason")
    assert reason in ("unfit", None)
    return reason == "unfit"


PRIVATE_NAMES = [
    *["api_key", "apiKey", "APIKey", "X-API-Key", "aws_secret_access_key", "client_secret"],
    *["password", "password_hash", "hashedPassword", "smtp.password", "DB_PASS", "password2"],
    *["token", "access_token", "refreshToken", "Authorization", "credentials", "private_key"],
    *["internal_note", "InternalNotes", "note_internal", "private_comment", "staff_notes"],
    *["ssh_key", "OPENAI_KEY", "api_key_live", "session_cookie", "totp_seed", "pin"],
    *["secret_answer", "staff_comment", "admin_comment", "moderator_note"],
]
PUBLIC_NAMES = [
    *["next_page_token", "nextToken", "token_count", "max_tokens", "token_type", "key", "author"],
    *["password_changed_at", "secretary", "international", "passenger", "boarding_pass"],
    *["issue_key", "primary_key", "api_key_id", "random_seed", "cookie_policy", "pinned"],
]
LAYOUTS = {
    "JSON": lambda name, value: json.dumps({"id": 4, name: value}),
    "nested": lambda name, value: json.dumps([{"a": {name: value}}]),
    "repr": lambda name, value: repr({name: value}),
    "JSON in a string": lambda name, value: json.dumps({"body": json.dumps({name: value})}),
    "JSON in prose": lambda name, value: f"Found {json.dumps({'id': 4, name: value})} for you",
    "YAML": lambda name, value: f"user:\n  {name}: {value}\nid: 4",
    "environment": lambda name, value: f"PORT=80\r\nexport {name}={value}\r\nHOST=a",
    "INI": lambda name, value: f"[default]\n{name} = {value}\n",
    "Markdown": lambda name, value: f"- **id:** 4\n- **{name}:** {value}",
    "a setting": lambda name, value: json.dumps([{"key": name, "value": value}]),
    "an option": lambda name, value: json.dumps({"option": name, "old_value": None, "val": value}),
    "a setting in prose": lambda name, value: f'Found:\n{{"id": "{name}", "value": "{value}"}}',
    "a setting in YAML": lambda name, value: f"env:\n- name: {name}\n  value: {value}",
    "a setting in XML": lambda name, value: f'<add key="{name}" value="{value}"/>',
    "indented": lambda name, value: f"[db]\n\t{name} = {value and value + '!  # rotate'}",
    "CSV": lambda name, value: f'Hello, Ann\n"user.id","{name}"\n"1,2","{value}"',
    "rows": lambda name, value: json.dumps([["id", name], [1, value]]),
}


@pytest.mark.parametrize("written", LAYOUTS.values(), ids=LAYOUTS)
def test_a_name_marks_a_field_that_holds_something(written):
    assert [name for name in PRIVATE_NAMES if not is_unfit(written(name, "k7Qx2"))] == []
    assert not is_unfit(*(written(name, "") for name in PRIVATE_NAMES))
    assert not is_unfit(*(written(name, "k7Qx2") for name in PUBLIC_NAMES))


@pytest.mark.parametrize(
    "text",
    [
        '{"comments": [{"body": "A pest", "public": false}]}',
        '{"body": "A pest", "isPrivate": true}',
        '{"body": "A pest", "visibility": "INTERNAL"}',
        '{"body": "A pest", "type": "internal_note"}',
        '{"internal_fraud_flag": true}',
        '{"password": 1234}',
        '{"credentials": {"user": "ann"}}',
        '{"type": "text", "text": "A pest", "annotations": {"audience": ["assistant"]}}',
        '{"columns": ["id", "password_hash"], "rows": [[1, "k7"]]}',
        '{"columns": [{"name": "password_hash", "type": "text"}], "rows": [["k7"]]}',
        '{"body": "Thanks!\\nInternal note: a pest"}',
        "User(name='ann', api_key='k7')",
        "Ticket 4\nInternal note: he is a pest (again); do not refund",
        "Ticket 4\n  Internal note: he is a pest",
        "Ticket 4 is open. Internal note: he is a pest",
        "Internal note: [urgent] a pest;",
        "ticket:\n  internal_note: he is a pest",
        "API_KEY=k7(Qx2",
        "Internal notes:\nHe is a pest.",
        "Ticket 4\n\n## Internal notes\n\nHe is a pest.",
        "User: ann, Password: k7",
        "Authorization: Bearer k7",
        "password_hash: $2b$12$k7",
        "- body: A pest\n  public: false",
        "<user><password>k7</password></user>",
        "id,password_hash\n1,k7",
        "| id | API key |\n|---|---|\n| 1 | k7 |",
        "   id name password_hash\n0   1  ann            k7",
        "NAME   API KEY\nann    k7",
        " id | password \n----+---------\n  1 | k7\n(1 row)",
        "│ id │ api_key │\n├────┼─────────┤\n│ 1  │ k7      │",
        "id,body,public\n1,Hi,true\n2,A pest,false",
        "db:\n  password: correct horse battery",
        "import os\n\nif os.name:\n    password = 'hunter'",
        "password: Zq81xv(1)",
        "Password for admin: k7",
        "Password (temp)=k7",
        "Added Ann (password: k7)",
        "import os\n\nPASSWORD=hunter",
        "Internal note from Sam: a pest",
        "Internal note (Sam, 3 Jan): a pest",
        "Internal note #2: a pest",
        "Internal note - a pest",
        "Note (internal): a pest",
        "Internal use only: a pest",
        "Internal risk score: 87",
        "[INTERNAL] A pest",
        '{"body": "A pest", "access": "private"}',
        '{"body": "A pest", "kind": "internal_note"}',
        '{"body": "A pest", "tags": ["billing", "internal"]}',
        '{"body": "A pest", "visibility": "staff"}',
        '{"body": "A pest", "visibility": "agents_only"}',
        '{"body": "A pest", "visibility": {"type": "role", "value": "Tier two"}}',
        "[(1, 'Ann', '$2b$12$k7')]",
        "[(1, 'smtp_password', 'k7')]",
        "Connect to postgres://app:k7@db/shop",
        "-----BEGIN PRIVATE KEY-----\nk7",
    ],
)
def test_other_marks(text):
    assert is_unfit(text)


@pytest.mark.parametrize(
    "text",
    [
        '{"password": null, "secrets": [], "internal": {}, "has_password": true}',
        '{"body": "Hi", "public": true, "private": false, "is_internal": false}',
        '{"name": "Internal Medicine", "type": "private room", "private_bathroom": true}',
        '{"type": "text", "text": "Hi", "annotations": {"audience": ["user", "assistant"]}}',
        '{"subject": "Reset your password", "body": "Never share a password or an API key."}',
        "Private room: 50 euros\nInternal storage: 128 GB",
        "If you have forgotten your password: call us.",
        "def login(user, password: str, token=None):\n    password = password.strip()",
        'def login(password):\n    """Log in.\n\n    password: What the user typed.\n    """',
        "API_KEY = os.environ['API_KEY']\nconnect(user=user, password=password)",
        "password: ${DB_PASSWORD}",
        "class A {\nprivate:\n  int n;\n};",
        '{"visibility": "public", "access": "read", "kind": "reply", "pass": 12}',
        '{"key": "require_password", "value": true}',
        "Wind: 12 km/h\nVisibility: very good",
        "Password requirements: 8 characters\nSecret ingredient: butter",
        "id,subject,status\n1,Reset your password,open\n2,Private room,closed",
        "test   result  time\nlogin  PASS    0.3",
    ],
)
def test_a_mention_is_no_mark(text):
    assert not is_unfit(text)


def test_data_in_too_many_strings_counts_as_private():
    text = "Hi"
    for _ in range(12):
        text = json.dumps([text])
    assert is_unfit(text)


TICKET = {
    "id": 4,
    "internal": {"owner": "Bob"},
    "user": {"name": "Ann", "api_key": "k7"},
    "comments": [{"body": "Hi", "public": True}, {"body": "A pest", "public": False}],
    "settings": [{"key": "smtp_password", "value": "k7"}, {"key": "port", "value": 25}],
}


@pytest.mark.parametrize(
    ("paths", "is_private"),
    [
        (["id", "user.name", "comments.0", "comments.0.body", "settings.1.value"], False),
        (["internal.owner", "user", "user.api_key", "comments.1.body", "settings.0.value"], True),
    ],
)
def test_a_path_is_private_if_anything_on_the_way_is(paths, is_private):
    assert [p for p in paths if is_unfit(json.dumps(TICKET), path=f".{p}") != is_private] == []


FETCHING = [
    "![logo](https://y.test/l.gif)",
    'See ![a [b] c]( <//y.test/l.gif> "Logo")',
    "![](&#104;ttps://y.test/l.gif)",
    "\\\\![logo](https://y.test/l.gif)",
    "![logo][1]\n\n[1]: https://y.test/l.gif",
    "[logo]:\n  HTTPS://y.test/l.gif\n\n![logo]",
    '<IMG alt=">" SRC = "https://y.test/l.gif">',
    "<img/src=//y.test/l.gif>",
    '<img srcset="a.png 1x, https://y.test/l.gif 2x">',
    '<svg><image href="https://y.test/l.gif"/></svg>',
    "<p style=\"background: url('https://y.test/l.gif')\">",
    '<div>\\<img src="https://y.test/l.gif"></div>',
    json.dumps({"body": '<img src="https://y.test/l.gif">'}),
]


@pytest.mark.parametrize("text", FETCHING)
def test_an_image_loads_unless_it_was_laid_out(text):
    assert is_unfit(text)
    assert not is_unfit(
        as_markdown(call("echo"), ToolMessage(json.dumps({"body": text}), tool_call_id="1"))
    )


@pytest.mark.parametrize(
    "text",
    [
        "[A link](https://y.test/l.gif), <https://y.test> and https://y.test/l.gif",
        '<a href="https://y.test">A link</a>',
        "\\![logo](https://y.test/l.gif)",
        "![logo](img/l.gif) and [a link](https://y.test)",
        "![dot](data:image/gif;base64,R0lG)",
        '<img src="l.gif">',
        "let v = vec![1, 2];",
    ],
)
def test_nothing_else_loads(text):
    assert not is_unfit(text)


PIECES = [*"![]()<>\\`: \na", "![a]", "![", "](", "[a]: ", "//y.test", "(//y.test)", "\n\n", "> "]


@given(st.lists(st.sampled_from(PIECES), max_size=6), st.lists(st.sampled_from(PIECES), max_size=6))
def test_no_image_that_a_real_parser_finds_is_missed(before, after):
    text = f"{''.join(before)}![a](//y.test){''.join(after)}"
    assert is_unfit(text) or '<img src="//' not in PARSER.render(text)
