"""Rules for text that is not data. The longer the text, the more it takes to fail it."""

from ddr_middleware._decision.guess import _languages as languages
from ddr_middleware._decision.guess import _words as words
from ddr_middleware._decision.guess._pattern import Pattern
from ddr_middleware._results.text import spaced

MESSAGE_LENGTH = 160  # Up to here a text may be one message of the tool's.
_SHORT_LENGTH = 400  # Up to here a hint of trouble counts.
DOCUMENT_LENGTH = 1200  # Up to here a setback counts wherever it stands.
_FIRST_LINES = 3
_LAST_LINES = 8
_LINE_LENGTH = 300
_HEADLINE_WORDS = 20
_CLOSING_WORDS = 12
_ROW_LENGTH = 120
_OUTCOME_LENGTH = 24

_EXCEPTION_NAME = r"""(?:
    [\w.$:\\]*? [a-z]{2} (?: error | exception ) | \w++\.(?:errors?|exceptions?)\.\w++
)"""

# "Error: …", "[ERROR] …", "main.c:4: error: …", "KeyError: …"
_ERROR_LINE = Pattern(rf"""
    ^ [^\w\n]*+ (?: \d[\d:.,/+tz-]++ [^\w\n]++ ){{0,3}}+          # decoration and a timestamp
    (?: \S++ (?<=[:\]]) \ ++ [\[(]? | (?:[\w.$-]++\ ){{1,3}}? )??   # who speaks, or what kind
    (?: (?:\w+_)? {words.ERROR_WORDS} | {_EXCEPTION_NAME} )
    (?: \ ? [\[(\#]? [a-z-]{{0,5}} \d[\w-]*+ [\])]? (?:\ \(\w++\))? )?   # its code
    (?: [*_`]*+ \ ? (?: [:：!\]>] | \ [-–—|]\  ) | \ at\ (?:line|or) )
""")

# What only the first line can say: "Error booking …", but not "Error handling in Go".
_ERROR_OPENING = Pattern(rf"""
    [^\w\n]*+ (?:
        {words.ERROR_WORDS} (?:
            [^\w\n]*+ $ | [.,(\[] | \ \d | \ in\ [\w.]++[(:]
          | \ (?: on | from | while | when | during | to | lors | de | beim? | al | ao | при ) \b
          | \ (?! handling | reporting | logging | tracking | monitoring | correcting ) \w+ing\b
        )
      | {_EXCEPTION_NAME} (?: \( | $ )
      | (?: invalid | missing\ required | unknown\ (?:tool|command|option) ) \b
      | \d++\ validation\ errors?
      | [45]\.\d\.\d\ (?:user|recipient|mailbox|sender|message)
      | [45]\d\d \W{{1,3}} {words.HTTP_REASONS}
    )
""")

_MACHINE_REPORT = Pattern(r"""
    # A stack trace: Python, JVM, Rust, Go, JavaScript and .NET, Ruby, PHP, PowerShell.
    traceback\ \(most\ recent | exception\ in\ thread | \ panicked\ at\  | goroutine\ \d++\ \[
  | ^[ \t]*+ at\ .*? [a-z] (?: (?::\d++)++\)? | :line\ \d++ ) $
  | ^[ \t]*+ from\ \S+? :\d++:in\  | ^\#\d++\ \{main\} | fullyqualifiederrorid
    # A test run, a build or a merge.
  | ^(?: fail(?:ed)?\b | ---\ fail | not\ ok\ \d | conflict\ \( | e:\  | make\S*+\ \*\*\* )
  | \b build\ fail
  | \b[1-9]\d*+\ (?: failed | failing | failures? | errors? ) (?: [,;] | \ in\ | \.?$ )
  | \b (?: failed | failures | errors | unreachable ) = [1-9]
    # The shell or a database.
  | command\ not\ found | no\ such\ file\ or | :\ permission\ denied
  | \[errno\  | ora-\d{5} | sqlstate
    # An exit code that is not zero.
  | \b (?: exited\ with | (?:exit(?:ed)?|return) (?:\ with)? [ _]? (?:code|status|value) )
    [ :=*>]*+ -?[1-9] | non-zero\ exit
    # An HTTP status, or a log line.
  | ^[^\w\n]*+ (?: http\S*+ | status(?:[ _]code)?:? | response\ \[ ) \ ?[45]\d\d\b
  | ^\d[\d:.,/+tz -]{7,40}+ (?:error|fatal)\b
""")

# What else fails a short text. Case matters here.
_TERSE_ERROR = Pattern(r"""
    \bE (?: NO(?:ENT|SPC|MEM|T[A-Z]{3,}) | CONN[A-Z]+ | ACCES | PERM | EXIST | TIMEDOUT | PIPE ) \b
  | (?i: \b (?: http | status | ^code | (?:status|error|response|with)\ code
      | returned | responded\ with ) \W{1,3} [45]\d\d \b (?![.,]\d) )
  | \A (?:[45]\d\d[ -])? [45]\.\d\.\d\ \w | \bHTTPStatus\.(?!OK|CREATED|ACCEPTED|NO_CONTENT)
""")
_SHORTFALL = Pattern(rf"""
    # No effect.
    \b (?: {words.ACHIEVED} | affected | wrote | matched | replaced | made )
    (?: : | (?<=sent)\ to )? \ (?:0|zero|no) (?! [.,]?\w )
  | \A\W*+ (?:\w++\W++){{0,2}}? (?:0|zero) \ [^\W\d]
  | (?: \A\W*+ | [.:!]\  ) no\ \w
  | \A (?: nan | \#[a-z/0]++[!?] | (?:update|delete|insert\ 0)\ 0 ) \Z
    # A machine's sign of trouble, or of work that is only accepted.
  | \bline\ \d++,?\ col | [⏳⛔🚫🛑⚠] | ^[ |]*+ false\ *+\| | (?:202\ |httpstatus\.) accepted
  | \b (?: http\S*+ | status | response ) \W{{1,3}} (?:20[267]|30\d) \b
  | \A\W*+ \w{{3,}}ing\b [^.]*+ (?:\.\.\.|…) \Z
    # A question, or an order to the user.
  | [?？؟] (?:[\s*)]|\Z) | (?: \A\W*+ | [.:!]\  ) {words.DEMANDS} \b
  | \A\W*+ (?:sign|log)\ ?in \W*+ \Z
  | (?:password|passphrase|username) [^:\n]{{0,40}}+ :\Z | \b to\ [^.\n]{{1,60}}, \ run\b
  | \A (?:re\ )? (?! {words.ACHIEVED} | enjoy | set | for | all ) \w++ (?<!ed) \ your\b
""")

# One item's outcome, anywhere in a report: "bob: FAILED", "| 7 | pending |", "Could not send 7".
_BAD_OUTCOMES = rf"""(?:
    {words.UNDONE} | fail(?:ed|ure)? | error | rejected | declined | denied | bounced | refused
  | timed\ out | timeout | invalid | not\ \w++ | un(?:deliver\w++|successful|reachable|available)
)"""
_BAD_OUTCOME = Pattern(rf"{_BAD_OUTCOMES} | {languages.REFUSALS}")
_BAD_ROW = Pattern(rf"""
    (?: [:=|,;\t>\[(–—-] | \.\.\. | \ \ ) [ "'*]{{0,4}}+ (?i:{_BAD_OUTCOMES})
    ["'*]{{0,2}}+ (?: \ ?[|,;:(\])}}–—-] | \.?$ )
  | \b (?: FAIL(?:ED|URE)? | ERROR | FATAL | SKIPPED | PENDING | REJECTED | DECLINED | DRY.RUN ) \b
  | (?: ^\W{{0,8}}+ | [.:]\  ) (?: Failed | Unable\ to | Could(?:\ not|n't) | Skipp(?:ed|ing) ) \b
  | (?: "ok" | "success" ) :\ ?false | [❌✗✘✖]
""")
_ACHIEVEMENT = Pattern(rf"\b{words.ACHIEVED}\b | [✓✔✅]")

# What a short text opens with when it refuses, or has found nothing.
_REFUSAL = Pattern(r"""
    \W*+ (?: (?:sorry|oops|unfortunately) [,.!] | cannot | (?:couldn't|can't) \ (?!wait|believe)
           | no\ [^.,;:]{0,60}? \b (?: found | match(?:es|ing)? | results? | available | exists? )
           | nothing\ (?:\w+\ )?(?:found|matche[sd]) )
  | (?!\s) .{0,80}? \b error \W*+ \Z
""")
# The advice to use something else.
_REFERRAL = Pattern(r"""
    \b (?: use | using | try | call | ask | query | switch | fall\ ?back ) \ [^.]{0,60}?
    \b (?: tools? | instead | (?:an)?other | different | alternat\w+ | backup | [a-z]++_\w++ ) \b
""")
_NOTE = Pattern(r"(?i: [\#|-] | (?: to.?do | reminder | idea | re | fwd ) : )")
_HEADINGS = Pattern(rf"\A (?: \#++\ (?! (?i:{words.ERROR_WORDS}) \W*+ $ ) .*+ \n++ )++")
_ERROR_CODE = Pattern(rf"[45]\d\d (?:\ .*)? | -\d++ | {words.ERROR_WORDS}")

_SETBACK = Pattern(rf"\b{words.SETBACKS}\b | {words.SETBACK_STEMS}")
_TROUBLE = Pattern(rf"{_SETBACK} | \b(?:{words.REGRETS}|{words.UNDONE})\b")
_TAKING_BACK = Pattern(rf"{_TROUBLE} | \b(?:{words.ERROR_WORDS}|{words.RESERVATIONS})\b")

# Blanked out before any other rule runs.
_HARMLESS = Pattern(rf"""(?<!\w) (?i:
    # The absence of trouble: "no errors found", "0 failed", "errors: 0", an empty field or tag.
    (?<![=:]) (?: no | 0 | zero | none(?:\ of)? | nothing | without
      | aucune? | sans | keine? | ohne | sin | sem | senza | nessun | geen | zonder | utan
      | bez | без )
    \ (?: (?!but\b|and\b) [\w()]++\  ){{0,2}}? {words.TROUBLES} \b (?![:=\ ]++[1-9]|:\ \w)
    (?: \ (?:or|and)\ {words.TROUBLES}\b )?
    (?: (?:\ were|\ was)? \ (?:found|occurred|encountered) )?
  | (?:is|has|\w+_)? (?: {words.TROUBLES} | {languages.REFUSALS} ) (?:\(s\)|[ _]count)? (?:
        [*"']*+\ ?[:=][* ]*+ (?: 0(?!\.?\w) | (?:none|null|nil|false)\b(?!\ \w) | \[\] | "" )
      | \ 0 (?=[,;)]|\.?$)
    )
  | {words.REASSURANCES} | anything\ else [^.!?\n]{{0,60}}+\?
    # A supposition, advice, or a handler in source code.
  | (?: if | unless | in\ case ) \ [^,.:;\n]*+
  | (?: ^ | (?<=[.!:*-]\ ) | (?:please|and)\  ) (?: do\ not | don't )
    \ (?! have | know | exist | match | retry | understand | see )
  | except\ (?:[\w.]++|\([\w., ]++\)) (?:\ as\ \w++)? : | (?<=:)raises?\ [\w.]++:
    # An address or a file's name.
  | https?:// (?!\S*{words.ERRANDS}\b) \S++ | \d++_\w++
  | (?<![./@:-]) [\w./@-]+? \. (?-i:[a-z]{{2,4}}) (?![.\w])
)""")

# An act in the past tense, at a text's start or in a short remark: "Closed #4", "Key revoked."
_REPORT_OF_AN_ACT = Pattern(rf"""
    (?<!be\ ) \b{words.ACHIEVED}\b | \A (?: [✓✔✅] | set\  | scheduled\  | http\S++\ 20[014] )
  | \b(?:is|reminder|alarm)\ set\b
""")
_SENTENCE = Pattern(r"\A \S++ (?:\ \S++){3,} (?<=[.!]) \Z")
# A report of an act in any words. "The kitchen closes at nine" has none.
_ANY_REPORT = Pattern(rf"""
    \b (?: {words.ACHIEVED} | successfully | now | set | yours | on\ (?:its|the)\ way ) \b
  | (?: \A\W*+ (?:\S++\ ){{0,2}} | \b(?:been|was|were|is|are)\  ) (?:\w{{2,}}ed|made|written) \b
  | \b (?: number | ref | reference | confirmation | receipt | id )
    (?:\ is|:)?\ \#?[a-z-]*+\d[\w-]{{2}}
""")
# Beside a report, these are about something else.
_ASIDE = Pattern(r"""(?i:
    (?<!\w) ["“] [^"”\ \n]++ \ [^"”\n]{1,100}+ ["”] | (?<=\d\ )\( (?-i:[A-Z]) [^()\n]{1,100}+ \)
  | ^\[[\w/-]++\ [0-9a-f]{7,40}+\].*+ | ^ (?=.*?deprecat) .*+
  | (?<![:=]\ ) (?<![\w="']) (?-i: [a-z]++ (?:_[a-z]++)++ ) (?! ["']?[:=] )
  | \b (?P<act> deleted | removed | purged | cleared | approved | archived | resolved ) \ (?:all\ )?
    [\d,]++ \ (?: failed | pending | invalid | queued | rejected | bounced ) \ \w+s\b
)""")

# A numbered title with its link and snippet: the words of some page, not of the tool.
_SEARCH_HIT = Pattern(r"""
    ^\d++[.)]\  (?= .*? \]\(https?:// | (?: .*+ \n (?!\d++[.)]\ ) ){1,2}? .*? https?:// )
    .*+ (?: \n (?! \d++[.)]\  | (?i:error|fail|traceback) ) .++ )*+
""")
_PROGRESS = Pattern(r"^ (?:\S++\ ){0,2} \w{2,40}ing\b .{0,200} \.\.\. (?:\ \[[\w ]++\])? $")
_FINISHED = Pattern(r"\b (?: successfully | complete[d!] | done | finished )")
_EMPTY_ERROR = Pattern(r"^error: (?=\n[a-z_]++:)")
# One search holds the interpreter's lock, so a long line is cut into pieces, which overlap.
_PIECE = Pattern(r"(?=(.{1,10300})) .{1,10000}")
_SENTENCE_END = Pattern(r"[.!?]\s | 。")
_TOPIC = Pattern(r"\b(?: why | how | when | what | whether | about | explains | describes )\b.*")


def plainly_fails(text: str) -> bool:
    """Look for an error label, a machine's report or a short refusal, at a text's two ends."""
    text, _ = _without_asides(_own_words(text))
    lines = _lines(_HEADINGS.re.sub("", text))
    if not lines:
        return False
    # Further in, or indented, an error label is part of a log, a listing or a program.
    first, last = (_without_harmless(line).lower() for line in (lines[0], lines[-1]))
    edges = _without_harmless("\n".join(lines[:_FIRST_LINES] + lines[-_LAST_LINES:])).lower()
    labelled = (line for line in edges.split("\n") if not line[:1].isspace())
    if opens_with_error(first) or _MACHINE_REPORT.re.search(edges):
        return True
    if any(map(_ERROR_LINE.re.match, labelled)):
        return True
    if len(text) > _SHORT_LENGTH:
        return False
    said = text.lower().replace("’", "'")
    if _REFERRAL.re.search(said) and (words.OUTAGES.re.search(said) or _TROUBLE.re.search(edges)):
        return True
    if len(lines) > 2:
        return False
    sentence = spaced(_SENTENCE_END.re.split(_without_harmless(lines[0]))[0])
    is_remark = len(sentence.split()) <= _HEADLINE_WORDS and not _NOTE.re.match(text)
    return bool(
        (is_remark and _SETBACK.re.search(_TOPIC.re.sub("", sentence)))
        or any(map(_REFUSAL.re.match, (first, last)))
        or _TERSE_ERROR.re.search(text)
    )


def names_an_error(value: str) -> bool:
    """Tell whether a status or a code is an error's."""
    name = spaced(value[:MESSAGE_LENGTH])
    return bool(_ERROR_CODE.re.fullmatch(name) or (" " not in value and _SETBACK.re.search(name)))


def title_fails(title: str) -> bool:
    return bool(_ERROR_CODE.re.fullmatch(title)) or _headline_fails(title)


def leaves_doubt(text: str, *, proven: bool = False) -> bool:
    """Look for any sign that a job is not wholly done. A longer text takes a stronger sign.

    So does one that is `proven`, by a flag beside it, or that itself reports the act as done.
    """
    text = _own_words(text)
    lines = _lines(text)
    if not lines:
        return False
    rows = dict.fromkeys(_PIECE.re.findall(text))
    if any(map(_row_fails, rows)) or _batch_fails(lines):
        return True
    if len(text) > DOCUMENT_LENGTH:
        return _headline_fails(lines[0]) or _closing_fails(lines[-1])
    text, reports_act = _without_asides(_without_harmless(text))
    proven |= reports_act
    words_ = spaced(text)
    if _ERROR_OPENING.re.match(text.lower()) or _TROUBLE.re.search(words_):
        return True
    if len(text) > _SHORT_LENGTH:
        return False
    opening = _SENTENCE_END.re.split(words_.partition("\n")[0] if proven else words_)[0]
    is_code = proven and " " not in text  # As in "reason": "requested_by_customer".
    return bool(
        (not is_code and words.PROSPECTS.re.search(opening))
        or _TERSE_ERROR.re.search(text)
        or _SHORTFALL.re.search(words_)
        or _TAKING_BACK.re.search(words_)
        or languages.is_part(words_)
        or (not proven and words.HINTS.re.search(words_))
    )


def is_foreign_doubt(text: str, *, needs_word: bool) -> bool:
    """Judge text that is not English, which may need a known word of success besides."""
    text = _without_harmless(text[:DOCUMENT_LENGTH])
    if not languages.is_foreign(text, if_unsure=needs_word):
        return False
    return languages.shows_trouble(text) or (needs_word and not languages.only_says_done(text))


def is_mere_fact(text: str) -> bool:
    """Tell whether a message of whole sentences reports no act."""
    is_english = _SENTENCE.re.match(text) and not languages.is_foreign(text)
    return bool(is_english) and not _ANY_REPORT.re.search(text.lower())


def without_progress(text: str) -> str:
    """Drop the "Creating..." lines of a log whose last line says that it is done."""
    steps, _, last = text.rpartition("\n")
    is_finished = "..." in steps and _FINISHED.re.search(last[:_LINE_LENGTH].lower())
    return (_PROGRESS.re.sub("", steps) + "\n" + last).strip() if is_finished else text


def is_bad_outcome(value: str) -> bool:
    """Judge a value in a record, which is content unless it is an outcome or an error message."""
    name = spaced(value) if len(value) <= _OUTCOME_LENGTH else ""
    return bool(_BAD_OUTCOME.re.fullmatch(name)) or (" " in value and opens_with_error(value))


def is_achievement(value: str) -> bool:
    is_word = len(value) <= _OUTCOME_LENGTH and _ACHIEVEMENT.re.fullmatch(value.lower())
    return bool(is_word) or value in ("200", "201")


def opens_with_error(text: str) -> bool:
    """Tell whether a text starts as only an error message does."""
    line = text[:_LINE_LENGTH].lower()
    return bool(_ERROR_LINE.re.match(line) or _ERROR_OPENING.re.match(line))


def _without_asides(text: str) -> tuple[str, bool]:
    """If a short text reports an act, blank the names and quotations in it, and say so."""
    rest = _ASIDE.re.sub(r"\g<act> it", text) if len(text) <= DOCUMENT_LENGTH else ""
    return (rest, True) if _REPORT_OF_AN_ACT.re.search(rest.lower()) else (text, False)


def _own_words(text: str) -> str:
    return _EMPTY_ERROR.re.sub("", _SEARCH_HIT.re.sub("", text) if "://" in text else text)


def _lines(text: str) -> list[str]:
    return [line[:_LINE_LENGTH].rstrip() for line in text.split("\n") if line.strip()]


def _row_fails(line: str) -> bool:
    def has_sign(line: str) -> bool:
        start = line[:_LINE_LENGTH].rstrip().lower()
        return bool(
            _ERROR_LINE.re.match(start)
            or _MACHINE_REPORT.re.search(start)
            or _BAD_ROW.re.search(line)
        )

    # Blanking is slow, and few lines need it.
    return has_sign(line) and has_sign(_without_harmless(line))


def _batch_fails(lines: list[str]) -> bool:
    """Where most lines report an act, each of the others but a heading or a total must too."""
    done = [
        bool(_ACHIEVEMENT.re.search(line.lower())) and len(line) < _ROW_LENGTH for line in lines
    ]
    if len(lines) < 4 or sum(done) < len(lines) * 0.7:
        return False
    rows = (_without_harmless(line) for line in dict.fromkeys(lines))
    return not all(done[1:-1]) or any(_TAKING_BACK.re.search(spaced(row)) for row in rows)


def _headline_fails(line: str) -> bool:
    """Judge a first line or a title, which may head a failure or an article about failures."""
    line = _without_harmless(line[:_LINE_LENGTH]).lower()
    headline = " ".join(_SENTENCE_END.re.split(line)[0].split()[:_HEADLINE_WORDS])
    headline = _TOPIC.re.sub("", headline[:MESSAGE_LENGTH])
    return (
        opens_with_error(line) or bool(_TROUBLE.re.search(headline)) or languages.is_part(headline)
    )


def _closing_fails(line: str) -> bool:
    is_remark = len(line.split()) <= _CLOSING_WORDS and len(line) < MESSAGE_LENGTH
    is_code = line.startswith(("    ", "\t"))
    return is_remark and not is_code and (_headline_fails(line) or line.endswith("?"))


def _without_harmless(text: str) -> str:
    # A neutral word stands in, so that what follows does not become the start of a line.
    return _HARMLESS.re.sub("it", languages.without_asides(text).replace("’", "'"))
