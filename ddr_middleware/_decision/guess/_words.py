"""The vocabulary of failure, in lower case."""

from ddr_middleware._decision.guess._pattern import any_of

ERROR_WORDS = any_of(r"""
    error | err | fatal | panic | exception | failure | fail | failed | critical | erreur | [ée]chec
    fehler | errore | erro | falha | fallo | fout | fel | feil | fejl | virhe | błąd | chyba | hiba
    eroare | hata | kesalahan | galat | lỗi | ошибка | помилка | грешка | σφάλμα | خطأ | خطا | שגיאה
    त्रुटि | ข้อผิดพลาด | 错误 | 錯誤 | 异常 | 失败 | エラー | 오류 | 에러
""")

# What states that something went wrong, and is seldom said in passing.
SETBACKS = any_of(r"""
    # It broke.
    failed | errored | faulted | unsuccessful(?:ly)? | crashed | aborted | went wrong | timed out
    (?:error|exception|problem|issue)s? (?:has |have |was )?(?:occurr?ed|encountered|while)
    (?:encountered|ran into|hit|was|returned|raised|threw) an? (?:\w+ )?(?:error|exception|problem)
    (?:with|had|having) (?:errors|failures|trouble) | segmentation fault | out of memory | unable to
    (?:connection|session) (?:was )?(?:reset|closed|lost) | unreachable | broken pipe | core dumped
    could not | (?:use|try) (?:another|a different|some other) tool | try again later
    retry (?:later|after|in)
    # It was refused.
    denied | declined | refused | rejected | forbidden | unauthori[sz]ed | unauthenticated
    not (?:allowed|permitted|authori[sz]ed|supported|available|possible|valid|eligible)
    (?:is|are|was|were|has|been) (?:invalid|expired|blocked|locked|suspended)
    sold out | out of stock | fully booked | insufficient | not enough | unavailable
    already (?:exists?|taken|in use) | exceeded | rate limited | too many requests
    # It is not there.
    not found | (?:does|do|did)(?: not|n't) exist | no such
    (?:no|zero|0) (?:\w+ )?(?:results?|match(?:es)?|hits) | no(?: \w+){1,4} (?:found|available)
    # Other languages.
    échoué | impossible d[e'] | introuvable | n'existe pas | refusée?s? | indisponible | désolée?
    fehlgeschlagen | nicht (?:gefunden|möglich|verfügbar) | verweigert | abgelehnt | konnte nicht
    falló | fallid[oa] | no se (?:pudo|puede|encontr\w+) | denegad[oa] | rechazad[oa] | lo siento
    falhou | não foi possível | não encontrad[oa] | negad[oa] | recusad[oa] | indisponível
    fallit[oa] | impossibile | non (?:trovat[oa]|riuscit[oa]) | negat[oa] | rifiutat[oa]
    mislukt | niet gevonden | geweigerd | misslyckades | nie (?:udało|znaleziono|można)
    otra herramienta | autre outil | anderes (?:tool|werkzeug) | outra ferramenta | altro strumento
    başarısız | bulunamadı | gagal | tidak ditemukan | thất bại | không (?:thể|tìm thấy)
""")

# The same in a tool's mouth, though people say it all the time.
REGRETS = any_of(r"""
    cannot | can not | can't | couldn't | (?:not|n't) able to | try again
    sorry | unfortunately | oops | apologi[sz]e | (?:scheduled|under|for) maintenance
""")

# What names an outcome short of done, in a sentence, as a value or as a key.
UNDONE = any_of(r"""
    # Unfinished.
    pending | (?:en)?queued | awaiting | waiting | in progress | processing | on hold | held
    deferred | postponed | unconfirmed | incomplete | waitlist(?:ed)? | back ?ordered | stalled
    (?:under|in|for|needs) (?:\w+ )?(?:review|approval|moderation|verification|sign off)
    # Partial, simulated or without effect.
    partial(?:ly)? | partly | dry ?run | simulat(?:ed|ion) | sandbox | mocked | not modified
    (?:test|demo|preview|safe) (?:mode|only) | left (?:out|off) | omitted
    outbox | skipp(?:ed|ing) | ignored | suppress(?:ed|ion) | unchanged | no ?op
""")

# What says that an act took place.
ACHIEVED = any_of(r"""
    ok | okay | done | success | successful | succeeded | completed? | finished | passed | sent
    delivered | created | added | inserted | updated | modified | changed | saved | stored | written
    uploaded | downloaded | imported | exported | copied | moved | renamed | deleted | removed
    purged | archived | restored | merged | applied | installed | deployed | published | posted
    processed | executed | synced | confirmed | approved | booked | reserved | registered | issued
    paid | captured | settled | refunded | credited | transferred | filled | fulfilled | shipped
    resolved | solved | assigned | granted | verified | subscribed | unsubscribed | activated
    placed | loaded | pushed | built | indexed | cleared
""")

# The other values of a status that leave nothing to do.
SETTLED = any_of(r"""
    active | enabled | disabled | deactivated | open | opened | closed | ready | available | live
    healthy | up | online | connected | valid | found | on | off | locked | unlocked | in ?sync
    on time | landed | ticketed | signed | checked (?:in|out) | authori[sz]ed | normal | pass
    a[ck]?tiv[oa]? | actif | abiert[oa] | abert[oa] | ouvert | offen
""")

# What puts the act in the future. After a first sentence that reports it, these are small print.
PROSPECTS = any_of(r"""
    will | \w+'ll | (?:is|are) \w{3,}ing | queue | shall | going to | being | once | until | soon
    shortly | later | started | in the background | initiat(?:ed|ing) | starting | submitted
    requested | triggered | underway | running | escalated | locally | only | some | most | draft
    offline
    scheduled (?:for (?:dele|remov|cancel|process|exec)\w+|to)
    (?:request|job) (?:\w+ ){0,3}(?:received|accepted|logged|recorded|sent|forwarded|passed)
""")

# What a link may be for, if the user must follow it first.
ERRANDS = any_of(r"""
    o?auth(?:ori[sz]\w+|2)? | login | sign.?in | consent | verif\w+ | 3ds | poll\w* | redirect
    approv\w+ | checkout
""")

# What a tool tells the user to do before the act can take place.
DEMANDS = any_of(r"""
    (?:sign|log) ?in(?:to)? (?:to|at|with|first|here) | (?:re)?authori[sz]e | enter | provide
    specify | choose | select | confirm | go to | top up | upgrade to
    (?:verify|approve|grant|accept|connect|link|enable|renew|install|complete) (?:the|an?|your|this)
    (?:visit|open|click|tap|follow|scan|check|ask|add|contact|reply) .{0,200} (?:to|first|and) \w+
    (?:pay|run|sign|press|submit) (?:.{0,200} )?(?:to|first)
""")

# What says that a service is out of order.
OUTAGES = any_of(r"""
    (?:service|api|server|tool|provider|backend|endpoint|database|feed)\b.{0,60}(?:n't|\bnot?|\bout)
    down | outage | unresponsive | inaccessible | offline | overloaded | maintenance | broken
    fail\w+ | disabled | deprecated | retired | degraded | errors? | problems? | issues
    time(?:out|s out) | (?:stopped|no longer|not) (?:work|respond|answer)\w+
""")

# What hints at trouble in a short text, unless that text reports the act as done.
HINTS = any_of(r"""
    # Trouble, by name.
    errno | fails | failing | fault | time ?out | nack | inactive | deadlock | overflow | mismatch
    violat\w+ | corrupt(?:ed)? | by zero | problems? (?:with|\w+ing) | impossible | broken | nok
    rollback | ko | terminated | unclear | uncertain | warn(?:ing)?s? | unset | todo
    no longer | still | unresponsive | behind | opens? on | has (?:turned off|disabled)
    (?:\d+|two|three|several) (?:\w+ )?match(?:es)?
    # Bad input.
    illegal | malformed | incorrect | wrong | duplicate | ambiguous | expecting | stale
    un(?:known|expected|supported|recogni[sz]ed|defined|processable|handled|resolved|parse?able)
    un(?:terminated|matched|closed|balanced|readable|safe) | usage(?=: \w+ [-\[<]) | a valid
    bad (?:request|gateway|credentials?|input|arguments?|option|(?:\w+ )?token|address) | limited to
    should (?:be|have) | expected .{1,40} got | try (?:an?|another|using) | out of [a-z]+ | multiple
    outside (?:of|the) | in the past | did you mean | (?:re)?authenticate | reconnect
    (?:less|more|greater|longer|shorter|lower|higher) than (?:the|your|allowed|available)
    (?:below|above|beyond|past|over) (?:the|your|its)(?: \w+){0,2} (?:m..imum|limit|window|deadline)
    enable javascript | you are (?:a )?human | upgrade your | please (?!note|keep|find|let|enjoy)\w+
    # A limit, or a state that forbids the action.
    (?:of|on|with) (?:the|an?) (?:\w+ ){1,2}(?:plan|tier)
    overloaded | rate limit\w* | over (?:\w+ )?(?:limit|quota|capacity) | temporarily
    expired | blocked | locked | suspended | revoked | prohibited | restricted | banned
    ineligible | disallowed | offline | disconnected | busy | maintenance | read only | captcha
    (?:is|are) (?:\w+ly |now )?(?:full|closed|down|empty|taken|occupied|inactive|frozen|in use)
    been taken | another | overbooked | belongs to | discontinued | lapsed
    non (?:refundable|existent) | empty (?:results?|response) | never
    is a directory | has passed | ended | overlaps | (?:calls|requests) per (?:second|minute|day)
""")

# What counts even then, since it takes something back.
RESERVATIONS = any_of(r"""
    # Something went wrong on the way.
    errors | failures | exceptions | traceback | conflicts? | invalid | missing | already
    rolled back | reverted | gave up | giving up | interrupted | abort(?:ing)? | opted out
    killed | quarantined | (?:was|were) dropped | (?:in|by) another | some(?:one|body) else
    bounced | undeliver(?:able|ed) | unverified | unmet | exceeds? | exhausted | throttl\w+
    (?:operation|request|call|context|execution)(?: \w+){0,5} cancell?ed
    (?:cancell?ed|dismissed|stopped) (?:by|due to)
    user (?:\w+ )?(?:cancell?ed|dismissed|chose|said no)
    too (?:many|few|large|big|long|short|small|low|high|late|early|soon|old|weak|far)
    (?:limit|quota|capacity|maximum)(?: \w+){0,3} (?:reached|hit|is) | (?:reached|hit) (?:the|your)
    # Something else must happen first.
    required | requires | must | needed | (?<![-*] )needs? (?:to|an?) | first(?=[,.]) | are you sure
    (?:call|run|send) (?:\w+ )?again | please (?:confirm|approve|verify|review|retry) | check back
    to (?:proceed|continue|confirm|finish|complete|finali[sz]e|activate) | y/n | to take effect
    before (?:\w+ ){1,4}(?:can|may) | to (?:authori[sz]e|grant|link|connect) \w+
    get back to you | https?://\S* | (?:you|i) need | (?:until|once) you | to (?:ask|request)
    (?:verification|factor|time|security) code (?:\w+ ){0,2}sent
    # Less than was asked for, or something else.
    but | however | instead | except | although | capped | truncated | remain(?:s|ing)? (?:to|un\w+)
    \d+ (?:\w+ )?(?:remain|remaining|left|outstanding) | (?:as|a|to) drafts? | substitut\w+ | as is
    (?:is|was) taken | kept \d+ | would (?!you)\w+ | (?:is|are|can|may) only | mock | fake | stub
    only(?: \w+){1,3} (?:left|available|remaining|allowed|can|may) | provisional(?:ly)? | yet
    tentative(?:ly)? | conditional(?:ly)? | clamped | fell back | downgraded | m..imum(?=\))
    (?:closest|nearest|next) (?:available|slot|free) | because | (?<=, )since
    (?:highest|lowest|most|least|m..imum)(?: \w+){0,4} (?:allow|permit)\w*
    # Negation.
    not | \w+n't | no longer be | lacks? | neither | nothing | nobody
    none (?:of|found|available|was|were)
    (?:is|are|was|has|have|found|returned) (?:no(?! longer)|0)
    no(?: \w+){1,3} (?:left|remaining|provided|given|specified)
""")

# Setbacks in other scripts. They match inside words, since these scripts inflect or omit spaces.
SETBACK_STEMS = any_of(r"""
    失败 | 失敗 | 出错 | 无法 | 無法 | 不存在 | 別のツール | 다른 도구 | другой инструмент | 未找到
    找不到 | 没有找到 | 超时 | 拒绝 | 售罄 | 抱歉 | 不可用 | 其他工具 | できません | 見つかりません
    存在しません | 拒否 | タイムアウト | エラーが発生 | 申し訳 | 실패 | 수 없 | 거부 | 시간 초과
    오류가 발생 | не удалось | не найден | не существует | невозможно | отказано | отклон[её]н | فشل
    недоступ | произошла ошибка | не вдалося | не знайдено | απέτυχε | δεν βρέθηκε | تعذر | لم يتم
    غير موجود | لا يمكن | حدث خطأ | נכשל | לא נמצא | विफल | नहीं मिल | ล้มเหลว | ไม่พบ
""")

# What a success may report the absence of.
TROUBLES = any_of(r"""
    errors? | err | fail(?:ures?|ed|ing|s)? | exceptions? | problems? | issues? | conflicts? | warn
    warnings? | violations? | vulnerabilit(?:y|ies) | timeouts? | missing | invalid | rejected
    duplicates? | blocked | unreachable | output | skip(?:ped)? | ignored | pending | bounced
    omitid[oa]s | ignor[ée]s? | übersprungen | remaining | erreurs? | fehlern? | errores | erros?
    errori | errore | fouten | ошибок | błędów | échecs? | fall(?:os?|id[oa]s?) | falhas? | fel
    fehlgeschlagen | problemas? | conflictos?
""")

# Set phrases of success that hold a word of failure.
REASSURANCES = any_of(r"""
    error[ -](?:free|handling|rate) | already (?:up.to.date|satisfied) | nothing to commit,
    (?:cannot|can't) be undone | (?:won't|don't|not) need | (?<=204 )no content
    none (?:were )?skipped | (?<=ok: )queued as | (?<=layer )already exists
    no (?:\w+ ){1,3}(?:is )?(?:required|needed) | no (?:problem|charge|(?:\w+ )?fees?)\b
""")

# The first word of the reasons that follow a 4xx or 5xx status.
HTTP_REASONS = any_of(r"""
    bad | un\w+ | payment | forbidden | not | method | request | conflict | gone | precondition
    payload | too | internal | service | gateway | client | server
""")
