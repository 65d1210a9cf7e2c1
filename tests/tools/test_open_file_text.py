"""Other encodings give their text, and look-alike names give their file."""

import pytest

from tests.tools.test_open_file import error, open_file

SENTENCES = [
    "Завтра будет снег.\n",
    "Καλό ταξίδι\r\n",
    "صباح الخير",
    "कल मिलते हैं",
    "พรุ่งนี้ฝนตก\n",
    "一起去看海，好吗？\n",
    "明日は晴れです。\n",
    "今晚一起看甄嬛传，好吗？\n",  # 嬛 has the bytes that open a colour code.
    "내일 만나요 🙂",
    "ਕੱਲ੍ਹ ਮਿਲਦੇ ਹਾਂ।\nਠੀਕ ਹੈ।\n",
]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", SENTENCES)
def test_wide_text_without_a_mark_is_read(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    message = open_file(tmp_path, "a")
    assert (message.content, message.artifact["encoding"]) == (text, encoding)


FRENCH = "Le café est fermé jusqu’à lundi.\n"
RUSSIAN = "Завтра будет снег, поэтому поезд отправится на час позже.\n"
JAPANESE = "明日の会議は午後三時からです。資料は C:\\docs にあります。\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("明天的会议改到下午三点，请大家准时参加。\n", "gbk"),
        ("明天的會議改到下午三點，請大家準時參加。\n", "big5"),
        *((JAPANESE, encoding) for encoding in ("shift_jis", "euc_jp", "iso2022_jp")),
        ("내일 회의는 오후 세 시에 시작합니다.\n", "cp949"),
        *((RUSSIAN, encoding) for encoding in ("cp1251", "koi8-r")),
        ("Привет", "cp1251"),
        ("Order 12 в пути", "cp1251"),
        ("id;unit\r\n1;шт\r\n2;кг\r\n3;м\r\n" * 20, "cp1251"),
        ("Dziękuję", "cp1250"),
        ("Pociąg do Łodzi odjeżdża o piątej, więc proszę się nie spóźnić.\n", "cp1250"),
        ("Το τρένο για την Αθήνα φεύγει αύριο το πρωί.\n", "cp1253"),
        ("Mağaza yarın kapalı, çünkü çalışanlar eğitimde.\n", "cp1254"),
        ("\x1b[31mÉchec\x1b[0m : le fichier a été supprimé.\n", "cp1252"),
        ("Le fichier a été supprimé.\r\n\x1a", "cp1252"),
    ],
)
def test_a_sentence_in_a_legacy_encoding_is_read(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    message = open_file(tmp_path, "a")
    assert message.content == text
    assert text.encode(encoding).decode(message.artifact["encoding"]) == text


@pytest.mark.parametrize(
    ("sentence", "encoding"),
    [(FRENCH, "utf-8"), (FRENCH, "windows-1252"), (RUSSIAN, "windows-1251")],
)
@pytest.mark.parametrize("row", ["17,John,20\n", "17,20,3.5\n", '{"id": 17},'])
@pytest.mark.parametrize(("before", "after"), [(0, 2_000), (50, 50), (90_000, 0)])
def test_the_first_accent_may_fall_anywhere(tmp_path, sentence, encoding, row, before, after):
    text = row * before + sentence + row * after
    (tmp_path / "a").write_bytes(text.encode(encoding))
    message = open_file(tmp_path, "a")
    assert (message.content, message.artifact["encoding"]) == (text, encoding)


@pytest.mark.parametrize(
    "text",
    [
        '<meta charset="windows-1252">café',
        '<meta charset="shift_jis">C:\\docs ~ann',
        "# coding: cp1251\nПривет",
        "\x1b[31mfailed\x1b(B\x1b[m\n",
        "+/v8-src ~{<:Ky~}",
        "GIF89a is a format",
        "# coding: cp1251\nprint(1)",
        "page 1\fpage 2",
    ],
)
def test_valid_utf8_is_read_whatever_it_resembles(tmp_path, text):
    (tmp_path / "a").write_bytes(text.encode())
    message = open_file(tmp_path, "a")
    assert (message.content, message.artifact["encoding"]) == (text, "utf-8")


@pytest.mark.parametrize(
    ("text", "saved", "given", "named"),
    [
        ("Bonjour Éric !", "cp1252", "CP1252", "windows-1252"),
        ("1,£20\n2,5 €\n", "cp1252", "windows-1252", "windows-1252"),
        ("女", "gbk", "GBK", "gbk"),
        ("Schöne Grüße", "cp850", "cp850", "cp850"),
        ("世界", "utf-16-le", "utf-16", "utf-16-le"),
        ("\ufeff世界", "utf-16-be", "utf-16", "utf-16-be"),
        ("\ufeffcafé", "utf-8", "utf8", "utf-8"),
    ],
)
def test_a_given_encoding_is_used_with_no_guess(tmp_path, text, saved, given, named):
    (tmp_path / "a").write_bytes(text.encode(saved))
    message = open_file(tmp_path, "a", encoding=given)
    assert (message.content, message.artifact["encoding"]) == (text.lstrip("\ufeff"), named)


@pytest.mark.parametrize(
    ("data", "encoding", "cause"),
    [
        ("café\n".encode() + b"\xff\n", "utf-8", "line 2 is not valid UTF-8"),
        (bytes(range(256)), "latin-1", "is a binary file"),
    ],
)
def test_a_file_that_does_not_fit_the_given_encoding_is_refused(tmp_path, data, encoding, cause):
    (tmp_path / "a").write_bytes(data)
    assert cause in error(tmp_path, "a", encoding=encoding)


@pytest.mark.parametrize(
    "text",
    [
        "café",
        "à",
        "Départ à 7 h",
        "Départ à 7 h\r\n",
        "Prix ••• Départ à 7 h",
        "Noël à Paris",
        "Où est-il ?",
        "Bonjour Éric !",
        '{"ville": "Orléans", "note": "déjà vu"}',
        "Fichier créé à Orléans",
        "It’s 25 °C – “warm”… © Acme™, 3 m², ½ cup",
        "¿Mañana? ¡Sí!",
        "AÇÃO, lições",
        "Lunedì è più caro",
        "José,Müller,Søren,François,João",
        "Þórður býr á Ísafirði",
    ],
)
def test_western_text_is_read(tmp_path, text):
    (tmp_path / "a").write_bytes(text.encode("cp1252"))
    assert open_file(tmp_path, "a").content == text


@pytest.mark.parametrize("text", ["1\t2\t3\t", "A\nB\nA\n", "id\x01name of the first row\n\n"])
def test_ascii_that_is_also_valid_utf16_stays_ascii(tmp_path, text):
    (tmp_path / "a").write_bytes(text.encode())
    assert open_file(tmp_path, "a").content == text


def test_ascii_with_a_stray_nul_is_not_read_as_chinese(tmp_path):
    (tmp_path / "a").write_bytes(b"finished\n\0")
    assert "binary" in error(tmp_path, "a")


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("my\xa0plan.txt", "my plan.txt"),
        ("my plan.txt", "my\xa0plan.txt"),
        ("log 9.41\u202fAM.txt", "log 9.41 AM.txt"),
        ("Ann’s\u3000notes/2026–27.txt", "Ann's notes/2026-27.txt"),
        ("\u200eplan\u200b.txt", "plan.txt"),
        ("報告（１）.txt", "報告(1).txt"),
        ("e\u0301te\u0301/hiv\xe9r.txt", "\xe9t\xe9/hive\u0301r.txt"),
    ],
)
def test_name_that_looks_the_same_opens(tmp_path, stored, typed):
    (tmp_path / stored).parent.mkdir(exist_ok=True)
    (tmp_path / stored).write_text("found")
    message = open_file(tmp_path, typed)
    assert (message.content, message.artifact["path"]) == ("found", stored)


def test_two_look_alikes_are_offered_and_an_exact_name_wins(tmp_path):
    for name in ("a\xa0b.txt", "a\u202fb.txt"):
        (tmp_path / name).write_text("alike")
    assert r"matches: 'a\xa0b.txt', 'a\u202fb.txt'." in error(tmp_path, "a b.txt")
    (tmp_path / "a b.txt").write_text("exact")
    assert open_file(tmp_path, "a b.txt").content == "exact"


@pytest.mark.parametrize(("stored", "typed"), [("résumé.txt", "resume.txt"), ("x².txt", "x2.txt")])
def test_name_that_reads_differently_is_only_offered(tmp_path, stored, typed):
    (tmp_path / stored).touch()
    assert f"Closest matches: '{stored}'" in error(tmp_path, typed)


def test_look_alike_link_cannot_leave_the_root(tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "private.txt").write_text("SECRET")
    (tmp_path / "root/a\xa0b").symlink_to(tmp_path / "private.txt")
    assert "outside" in error(tmp_path / "root", "a b")
