"""Text that is not English. We read too little of it to trust the mere absence of trouble."""

from ddr_middleware._decision.guess._pattern import Pattern, any_of

_ENGLISH = any_of(r"""
    the | are | were | be | been | has | have | will | for | up | off | out | and | or | with | from
    as | your?s? | my | our | its | now | new | all | not? | set | sent | paid | made | found | got
    open | id | false | hello | buy
    (?:file|line|page|result|record|user|name|status|total|time|day|item|code|test|error|message)s?
    [a-z]{2,}(?:ed|ly|ful|ness|ous|[aeo]y|[aeiou](?:t|r|nn|n?d)y|ies|ble|ive|ks|ld|ck)
    [a-z]*(?:th|wh|sh(?!\w*[aiou]\b)|ght|ee[dknpt]|oo[dkm]|ea[dklmrst](?![aoi]\b)|ow[ns]?\b|ew\b)[a-z]*
""")
# These tell less: short words that other languages have too, and spellings that English seldom has.
_MAYBE_ENGLISH = any_of("an | at | by | in | is | of | on | to | we | was | per")
_MAYBE_FOREIGN = Pattern(r"\w{5,}(?:[aiou]|ung|[^o]ut) | \w*(?:aa|ii|uu|kk|ij|[cs]z|[äöåõ])\w+")
_FOREIGN = any_of(r"""
    de | del | el | la | las | los | les? | du | des | une? | una | uno | uma? | est | et | en | es
    se | su | tu | que | por | para | con | da | di | il | al | pour | sur | votre | vous | foi | em
    der | die | das | den | dem | ein\w{0,2} | ist | sind | und | wurden? | ihr\w{0,2} | sie | zu
    im | mit | von | bei | het | een | van | je | uw | op | te | voor | naar | zijn | er | och | og
    har | din | til | na | jest | po | za | od | ve | bir | bu | ja | yang | dan | ini | anda
""")

# What says that an act took place. Scripts that omit spaces or join particles match inside words.
_ROMANCE_ACTS = any_of(r"""
    [ei]nvi | envoy | cr[eéi] | guard | salv | sauvegard | grav | (?:en)?registr | cadastr | aggiorn
    a[jd]out | ac?tuali[sz] | modifi[cq]? | cambi | alter | ajust | impost | r[eé]gl | configur
    marc | agreg | adicion | adăug | elimin | borr | apag | supprim | confi?[ei]rm | r[eé][sz]erv
    prenot | complet | termin | finali[sz] | reali[sz] | eff?e[ct]{1,2}u | process? | valid | agend
    ap+ro[bv] | approuv | programm? | planifi | publi | pubb?lic | pa[gy] | r[ei]e?mbo(?:u?r|l)s
    entreg | livr | (?:des|dés|dis)?a[ct]?tiv | ass?i?e?gn | attribu | ar(?:ch|qu)ivi? | copi | cerr
    [ie][mx]port | déplac | spost | (?:des)?carg | carreg | caric | télé(?:charg|vers) | install?
    app?li(?:c|qu) | g[eé](?:n[eé])?r | s[iy]nch?roni[sz]+ | renom[bme]r? | partag | fech | ferm
    anot | déploy | allum | expédi | attiv | inici | démarr | avvi | reinici | abon | reenvi
    (?:re)?program | factur | restaur | réinitialis | sincroniz | traslad | deposit | cobr
    consegn | renov | renouvel | rinnov | recarg | ricaric | prolong | inscri | invit | notifi[cq]?
""")
_DONE_WORDS = any_of(rf"""
    ok | success\w* | succes | succès | sucesso | [ée]xito\w* | réussie?s? | riuscit[oa] | list[oa]
    {_ROMANCE_ACTS}(?:ad[oa]s?|at[oaiă]?|ée?s?|ó|ou|aron) | mise?s? à jour | hecho | fatto | pronto
    (?:añad|conclu|exclu|remov|mov|sub|transfer|emit|defin|establec|compart|encend)[ií]d[oa]s?
    (?:restablec|recib|receb)[ií]d[oa]s? | éteinte?s? | acces[oa] | spent[oa] | ligad[oa]s?
    umbenannt | zurückgesetzt | ge(?:startet|teilt|druckt|bucht) | bestellt | angemeldet | genomförd
    проведён\w? | проведен\w? | выключен\w? | переведен\w? | zrealizowan\w | ustawion\w | yapıldı
    (?:aggiun|esegui|inseri|emes|rimos|conclu)[ts][oaie] | salv[oa]s? | feit[oa] | trimisă? | fertig
    erfolg\w* | erledigt | erstellt | bestätigt | aktualisiert | abgeschlossen | eingetragen
    (?:an|ab|aus|hinzu|hoch|durch)?ge(?:sendet|speichert|bucht|löscht|legt|fügt|ändert|laden|führt)
    ge(?:plant|setzt|stellt|schlossen|nehmigt) | ver(?:sendet|sandt|schickt|schoben|öffentlicht)
    bezahlt | (?:ein|aus)ge(?:schaltet|stellt|richtet) | über(?:wiesen|nommen) | erstattet | gelukt
    zuge(?:wiesen|stellt) | succesvol | ver(?:zonden|stuurd|wijderd|plaatst|werkt)
    (?:reserv|(?:de)?aktiv|archiv|import|export|kop|install|registr|synchronis)iert | bevestigd
    (?:aan|op|toe|bij|in)ge(?:maakt|slagen|voegd|werkt) | voltooid | betaald | klart? | lagts till
    (?:in)?ge(?:boekt|pland|steld|plaatst|wijzigd|reserveerd) | sendt | gemt | fullført | gennemført
    (?:skick|skap|spar|bok|uppdater|bekräft|registrer|rader)a(?:ts|des|d|t) | luo(?:tu|tiin)
    (?:opp?rett?|lagr|opp?dater|slett?|bekr[eæ]ft|tilføj|book|registrer)et | lisätty | onnistui
    (?:lähete|tallenne|päivite|poiste|vahviste|vara)tt(?:u|y|iin) | pomyślnie | sukces\w* | gotowe
    (?:wysła|utworzo|zapisa|doda|zaktualizowa|usunię|potwierdzo|zarezerwowa|zmienio)[nt][aoey]
    úspěšně | hotovo | (?:odeslá|vytvoře|ulože|přidá|potvrze)n[aoy]? | sikeres\w* | başarı(?:yla|lı)
    (?:elküld|létrehoz|(?:el)?ment|frissít|töröl)(?:v[ae]|t[üu]k|ött[üu]k) | berhasil | sukses
    (?:gönderi|oluşturu|kaydedi)ld[iu] | (?:güncelle|ekle|sili|tamamla|onayla|ayarla)nd[iı]
    selesai | terkirim | (?:di|ter)(?:kirim|buat|simpan|hapus|perbarui|tambahkan) | berjaya | готово
    thành công | hoàn (?:tất|thành) | đã (?:được )?(?:gửi|tạo|lưu|xóa|thêm|đặt|cập nhật|xác nhận)
    успешно | успішно | (?:отправл|сохран|добавл|обновл|удал|подтвержд|выполн|заверш)[её]н[аоы]?
    (?:созда|оформле|оплаче|измене|установле|включе|перенесе|\w+(?:иро|ко)ва)н[аоы]?
    (?:надісла|створе|збереже|дода|оновле|видале|підтвердже|викона)н(?:о|ий|а) | επιτυχ\w+
    (?:ολοκληρώθ|δημιουργήθ|αποθηκεύτ|στάλθ|επιβεβαιώθ|ενημερώθ|προστέθ|καταχωρήθ)ηκε
    (?:попо[лв]н|продл|сплач|оплач|зачисл)[её]н[аоы]? | (?:opłaco|nada|przedłużo)n[aoey]
""")
_DONE_STEMS = any_of(r"""
    成功 | 完成 | 完了 | 完毕 | 성공 | 완료 | 확정 | 보냈 | 承りました
    已[^，。,]{0,16}?[发發创創建存更删刪添增加确確订訂约約设設付改传傳导匯生开開启啟关關同退账移送]
    (?:信|成|録|存|新|除|加|約|定|更|行|送|金|動|稿|開|ード|ート|に)[をが]?(?:し|され|いたし)ました
    (?:송|성|장|록|가|제|경|정|약|리|이트|로드)(?:되었|됐|했|하였|됨) | (?:送信|登録|予約|保存)済
    بنجاح | \bتمت?\ (?:إرسال|إنشاء|حفظ|تحديث|حذف|إضافة|تأكيد|حجز|تحويل|ال?دفع|تجديد)
    \bتمت?\ (?:تسجيل|تفعيل|تغيير) | موفقیت | בהצלחה | (?:जमा|पूरा|पूरी|बुक|अपडेट) हो ग
    אושר | נשלח | נשמר | נוצר | עודכ | सफल | (?:भेज|बना|सहेज|जोड़|कर )\S* ?(?:दिया|दी|लिया|ली)? गय
    สำเร็จ | เรียบร้อย | (?:ส่ง|บันทึก|สร้าง|ลบ|เพิ่ม|จอง).{0,30}แล้ว
""")

# The outcome of an act that was refused, undone or left out.
REFUSALS = any_of(r"""
    (?:ann?ull?|cancell?|bloqu?e?|blocc|expir|caduc|omit|ignor|agot|esgot)(?:ée?|[ai][dt][oai])s?
    (?:rechaz|recus|refus|rejei?t|rifiut|deneg|neg|scart|duplic)(?:ée?|a[dt][oai])s?
    storniert | abge(?:brochen|laufen|lehnt|wiesen) | gesperrt | aus(?:gebucht|verkauft) | afgewezen
    ausgelassen | omiti\w+ | пропущ\w+
    pomini\w+ | overgeslagen | saltat[oaie] | atlan\w+ | dilewati
    überschritten | übersprungen | ge(?:annuleerd|weigerd|blokkeerd) | verlopen | neka[dt]
    a[vf]vis(?:t|ad) | odrzuc\w+ | zamítnut\w* | hylät\w+ | reddedildi
    от(?:мен|каз|клон)\w* | ditolak | mislukt | habis | відхил\w+
""")
# What may take a word of success back.
_TROUBLE_WORDS = any_of(r"""
    # Negation.
    no(?= (?:se|ha\w*|es\w*|fue\w*|[pt]\w+(?:de|do|ne)n?|exist\w+|queda\w*|\w+[ai]d[oa]s?|\w+ble)\b)
    non | ne | n['’]\w+ | pas | não | nicht\w* | kein\w* | niet | geen | inte | ej | ikke | ei | nie
    ing(?:en|a) | nie\w{4,} | brak | ne(?:byl|lze|ní|pod|mo)\w* | nem | nincs | nu (?:a|s|e\w*) | не
    değil\w* | yok | \w+m[ae]d[ıi] | \w+m[ıiuü]yor | tidak | belum | không | chưa | не\w{5,} | нет
    δεν | لا | لم | aucune? | ning[uú]n[oa]? | nenhuma? | nessun[oa]? | sin | sans | sem | senza
    ohne | zonder | לא
    # A part, or a contrast.
    s[oó]lo | só | apenas | somente | soltanto | seule?(?:ment|s)? | nur | alleen | slechts | endast
    kun | bara | vain | tylko | pouze | jen | csak | doar | sadece | yalnızca | hanya | chỉ | только
    лише | μόνο | par[ctz]i[ae]l\w+ | partiel\w* | parcial | teil(?:weise)? | gedeeltelijk | delvis
    częściow\w+ | част\w+ | pero | mas | porém | mais(?! de) | ma | però | tuttavia | cependant | но
    toutefois | aber | jedoch | maar | men | mutta | ale | jednak | dar | ama | ancak | fakat | але
    (?:te)?tapi | namun | nhưng | однако | excepto | exceto | sauf | tranne | außer | (?:an)?statt
    en (?:lugar|vez) | au lieu | invece | вместо
    # Not yet.
    pend[ie]+ntes? | (?:es|a)guard\w+ | esper\w+ | att(?:ente|esa|end\w*) | (?:en|em|in) c[ou]+rso?
    aussteh\w+ | (?:af)?wa(?:rt|cht)\w* | bearbeitung | behandeling | v[äe]nt[ae]r | odottaa | đang
    o?czek\w+ | ček\w+ | bekl\w+ | menunggu | sedang | chờ | ожид\w+ | очіку\w+ | очеред\w+ | cola
    обработк\w+ | fila | coda | revis[iã]\w+ | análise | prüfung | freigabe | ser[aá]n? | serão | sẽ
    \w+(?:aci[oó]n|ação|ation|azione) (?:manual\w*|requ\w+) | seront | sarà | verr(?:à|anno) | wird
    \w{4,}rán? | wordt | zal | zostanie | będzie | bude | akan | буде\w* | \w+[ae]c[ae]k\w* | aún
    todavía | sigue | ainda | encore | ancora | noch | nog | solicitud | solicitação | demande
    richiesta | an(?:frage|trag) | aanvraag | wniosek | заявка | запрос | borrador | rascunho
    brouillon | bozza | entwurf | utkast | черновик\w* | simul\w+ | test\w*mod\w+ | proceso
    processamento | traitement | provis\w+ | vorläufig\w* | vorgemerkt | voorlopig | trámite
    (?:bandeja|caixa) de sa\w+ | boîte d.envoi | postausgang | sospeso | hors ligne | sin conexión
    (?:à|da|por|a) (?:valid|conf[ie]rm)\w+ | prueba | teste | prova | testlauf | rezerwow\w+
    # Something else must happen first.
    (?:para|pour|per) (?:confirm|conferm|continu|complet|finali)\w+ | sous réserve | su?jei?to | cần
    andere\w? | esaurit\w | elaborazione | debes? | deve | devi | doit | devez | muss | müssen
    moet | m[åu]s(?:te|i\w*) | harus | perlu | нужно | requ[ie]+r\w* | requise? | precisa | vereist
    n[eé]ce[sc]+[aáei]\w+ | richie\w+ | erforder\w+ | benötig\w+ | kräv\w+ | wymaga\w* | gerek\w+
    требу\w+ | veuillez | por favor | bitte | lütfen | silakan | vui lòng
    v[eé]rifi[ckz]\w+ | bestätigungs(?:link|code) | (?:enlace|lien|link) (?:de|di|para|pour) \w+
    # Trouble, by name.
    err(?:eur|or|o)[eis]* | fehl\w+ | fout\w* | fall[aoói]\w* | falh\w+ | falt\w+ | man(?:qu|ca)\w*
    ya | ontbre\w+ | [ée]ch(?:ec|ou)\w* | błęd\w+ | ошиб\w+ | помил\w+ | ung[üe]l\w+ | já | déjà
    già | in(?:v[aá]lid|suff?i|corre|disp)\w+ | bereits | schon | już | уже | leider | purtroppo
    malheureusement | helaas
""")
_TROUBLE_STEMS = any_of(r"""
    [不未没沒无無仅僅但却待需须須请請缺错錯误誤败敗拒] | 只[有能] | 部分 | [将將][于於在会會被]
    正在 | 稍[后後] | 重复 | (?:处理|處理|処理|审核|審査|确认|確認|进行|保留|配送|準備)中 | 排队
    草稿 | 取消 | [过過]期 | 已[满滿存被] | 候补 | [冻凍][结結] | 超[过過出限] | [异異]常 | 跳过
    退回 | [审審]核 | (?:支付|交易|订单)已关 | 等候 | 失效 | [验驗][证證] | 認証 | 인증
    (?:する|れる|く)と | 후에?\ \w+ | [后後]生效
    模拟 | 申[请請] | ません | ない | なかっ | エラー | のみ | だけ | 一部 | たが | すが | ただし
    保留 | 必要 | ください | キャンセル | 下書き | 仮 | 切れ | 予定です | スキップ | 既に | 않 | 없
    못 | 불가 | 미(?:완|처|승|발|결) | 오류 | 에러 | 부족 | 일부 | 지만 | 으나 | [개건명]만 | 대기
    보류 | 필요 | 세요 | 십시오 | 취소 | 만료 | 예정 | 임시 | 초과 | 거절 | 반려 | 이미\b | 중입니다
    (?:처리|진행|검토|심사) ?중 | خطأ | غير | فقط | لكن | قيد | انتظار | معلق | يجب | يرجى | سيتم
    مرفوض | إلغاء | نشد | ממתי | אך | אבל | \bרק\b | त्रुटि | नहीं | असफल | केवल | लेकिन | लंबित | ไม่
    कृपया | बाकी | रद्द | แต่ | รอ[กดอต] | กรุณา | เพียง | ผิดพลาด
""")

_FOREIGN_WORD = Pattern(rf"{_FOREIGN} | {_DONE_WORDS} | {_TROUBLE_WORDS} | {REFUSALS}")
_DONE = Pattern(rf"\b{_DONE_WORDS}\b | {_DONE_STEMS} | (?<![a-z])done(?![a-z])")
_TROUBLE = Pattern(rf"""
    \b(?:{_TROUBLE_WORDS}|{REFUSALS})\b | {_TROUBLE_STEMS} | (?<![\d.,:/-]) 0 (?![\d.,:/-]?\d)
""")
# "7 of 9", "3 de los 5" and, with the whole first, "5件中3件". A date, a page or a rating is none.
_PART = Pattern(r"""
    (?<![\d:.,/-]) (?<!page\ )
    (?! (?: (?<=\bfor\ ) | (?<=\bon\ ) | (?<=\bdue\ ) ) \d\d?/\d\d? (?!\d|\ \w+s\b) )
    (?P<part>\d{1,9}+) (?: / | (?:\ \w++)? \ (?: of(?:\ the)? | de(?:\ l[oa]s)? | d[eoa]s | sur?
      | v[oa]n(?:\ de)? | din? | a[vf] | ze? | и?з | dari | trên | από | من(?:\ أصل)? | מתוך ) \  )
    (?P<whole>\d{1,9}+) (?! [/:h] | [.,]\d | \ uhr | \ stars ) (?<!\ de\ 20\d\d)
  | (?<!\d) (?P<all>\d{1,9}+) \D{0,6}? (?: 中 | 중 | のうち | में\ से | '[dt][ae]n\b | b[óő]l )
    \D{0,6}? (?P<some>\d{1,9}+)
""")
# Somebody's title, and the absence of trouble.
_ASIDE = Pattern(r"""
    [«„“"] [^»“”"\ \n]++ \ [^»“”"\n]{1,100}+ [»“”"] | [「『《“] [^」』》”\n]{5,100}+ [」』》”]
  | (?: 没有 | [无無] | 未发现 | 0\ ?[个個条项件건개] ) \ ? (?: 错误 | 异常 | 失败 | 冲突 | エラー )
  | 邀[请請](?=已) | (?: 错误|失败|跳过|エラー|失敗|スキップ|오류|실패|에러 ) [はが가는:：\ ]{0,2}+
    (?: 0(?!\d) \ ?[个個条项件건개]? | なし | ありません(?:でした)? | 없(?:음|이|습니다) )
""")
_CLAIM_END = Pattern(r"[.!?;]\s | [。；] | (?:,\ |，) (?=[^\d,，:：]++\Z)")
_NO_CLAIM = Pattern(r"""(?i:
    \D\d | [:：@!！] | \A\W*+ (?:[a-z]++\W*+)? \Z
  | gracias | merci | danke? | grazie | obrigad | спасибо | [谢謝] | ありがとう | 감사
  | dziękuj | teşekkür | bedankt | tack | terima\ kasih
)""")
_WORD = Pattern(r"""
    (?! (?<=[a-z]\ ) [A-Z][a-z]{1,2}\ [A-Z] )   # not the article of a name, as in "to Las Vegas"
    (?<![\w@/\\.#=-]) [^\W\d_]++ (?![\w@/\\=] | [.-]\w)
""")
# With no word that we know: a sentence, or a few words that end as English ones seldom do.
_MESSAGE = Pattern(r"""
    (?![a-z]) \w[^\W\dA-Z]++
    (?: (?:,?\ \w++)++\. | (?<=[aiou])\. | (?:\ \w++)*?\ [a-z]{4,}[aiou] )
""")
_NAME = Pattern(r"[A-Z][a-zà-ÿ]++ (?: ,? (?:\ [a-z]{2,3})? \ [A-Z][a-zà-ÿ]++ )++ | [A-Z][a-z]{1,2}")
_OTHER_SCRIPT = Pattern(r"(?=[^\W\d_]) [^\x00-\u024f\u1e00-\u1eff]")


def without_asides(text: str) -> str:
    return text if text.isascii() else _ASIDE.re.sub(" ", text)


def is_foreign(text: str, *, if_unsure: bool = False) -> bool:
    """Weigh the words that are English against those that are not. Names count for neither."""
    if _NAME.re.fullmatch(text) and not REFUSALS.re.search(text.lower()):
        return False
    found = _WORD.re.findall(text.lower() if text.isupper() else text)
    english = foreign = 0.0
    for word in (word for word in found if len(word) > 1 and word.lower() not in ("ok", "done")):
        if _ENGLISH.re.fullmatch(word.lower()):
            english += 1
        elif _FOREIGN_WORD.re.fullmatch(word.lower()) or (word.islower() and not word.isascii()):
            foreign += 1
        elif _MAYBE_ENGLISH.re.fullmatch(word.lower()):
            english += 0.6
        elif _MAYBE_FOREIGN.re.fullmatch(word) and (word.islower() or text.startswith(word + " ")):
            foreign += 0.4
    foreign += (len(_OTHER_SCRIPT.re.findall(text)) + 1) // 3
    if english or foreign > 0.5:
        return foreign >= english
    return if_unsure and bool(_MESSAGE.re.fullmatch(text))


def says_done(text: str, *, in_english: bool = True) -> bool:
    return bool(_DONE.re.search(_lower(text))) and (in_english or is_foreign(text))


def only_says_done(text: str) -> bool:
    """A further clause may take back the first, unless it only gives figures or thanks."""
    claims = [part for part in _CLAIM_END.re.split(text) if not _NO_CLAIM.re.search(part)]
    return says_done(text) and all(map(says_done, claims))


def shows_trouble(text: str) -> bool:
    return bool(_TROUBLE.re.search(_lower(text))) or is_part(_lower(text))


def is_part(text: str) -> bool:
    counts = ((m["part"] or m["some"], m["whole"] or m["all"]) for m in _PART.re.finditer(text))
    return any(int(done) < int(due) for done, due in counts)


def _lower(text: str) -> str:
    return text.replace("İ", "i").lower().replace("_", " ")
