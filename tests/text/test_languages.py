"""Function words, by each document's language."""

import polars as pl
import pytest

import dyadica as dy
from dyadica.text import languages
from dyadica.text.vocabulary import TextSettings

RELEASED_CODES = """af ar bg bn br ca cs da de el en eo es et eu fa fi fr ga gl gu ha he hi hr hu hy id it ja ko ku
la lt lv mr ms nl no pl pt ro ru sk sl so st sv sw th tl tr uk ur vi yo zh zu"""


def test_every_language_has_a_list_that_applies():
    for code in RELEASED_CODES.split():
        listed = languages.with_stop_words(TextSettings(), [code]).stop_words
        assert len(listed) > 40
        vectorizer = dy.Vectorizer(language=languages.name_of(code)).fit([[*listed, "content"]])
        assert list(vectorizer.vocabulary_) == ["content"]


@pytest.mark.parametrize(
    ("language", "content", "function"),
    [
        ("ru", "война деньги работа Москва жизнь человек", "не что для они"),
        ("es", "trabajo empleo estado poder verdad tiempo", "los para que según"),
        ("de", "Jahr Recht Mensch Zeit Ende gut", "und nicht würde"),
        ("fr", "état personne valeur droit nouveau", "les dans était"),
        ("it", "lavoro governo casa vita ministro", "della che sono"),
        ("pt", "trabalho sistema poder tempo apoio", "não uma pelos"),
        ("zh", "目的 了解 问题 安全", "我们 因为 好的"),
        ("en", "mine war work", "won't we'll the"),
    ],
)
def test_only_function_words_are_dropped(language, content, function):
    found = dy.Vectorizer(min_df=1, language=language).fit([f"{content} {function}"])
    assert set(found.vocabulary_) == set(content.lower().split())


def test_a_list_applies_to_its_own_documents(tmp_path):
    texts = [
        "The war and the hat are not for you",
        "Der Hund war nicht da und hat das Brot",
        "War ended",
        "Das ist nicht der Hund, und so the end of the story",
    ]
    dy.Topics(1).fit(texts).save(tmp_path / "m.dy")
    model = dy.load(tmp_path / "m.dy")
    assert sorted(model.vocabulary.languages) == ["de", "en"]
    assert model.terms == ["brot", "end", "ended", "hat", "hund", "story", "war"]
    assert model.corpus.counts.toarray()[:, -1].tolist() == [1, 0, 1, 0]
    assert "war" not in model.vocabulary.stop_words and "und" in model.vocabulary.stop_words
    assert model.apply(["the war", "es war nicht das"])["topic"].to_list() == [0, None]


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("pt", "Os alunos não foram à escola porque estava a chover em Lisboa"),
        ("es", "Los alumnos no fueron a la escuela porque estaba lloviendo en el centro"),
        ("it", "Gli studenti non sono andati a scuola perché il treno era in ritardo"),
        ("nl", "De leerlingen zijn niet naar school gegaan omdat het regende"),
        ("sv", "Eleverna gick inte till skolan eftersom det regnade och var kallt"),
        ("pl", "Uczniowie nie poszli do szkoły, ponieważ okazało się, że jest zimno"),
        ("uk", "Учні не пішли до школи, тому що це було далеко від дому"),
        ("tr", "Bu öğrenciler okula gitmedi çünkü hava çok soğuk ve yağmurlu idi"),
        ("id", "Murid itu tidak bisa pergi ke sekolah karena hujan dan banjir"),
        ("hi", "छात्र स्कूल नहीं गए क्योंकि शहर में बारिश हो रही है"),
        ("ar", "لم يذهب الطلاب إلى المدرسة في هذا اليوم من الأسبوع"),
    ],
)
def test_neighbouring_languages_are_told_apart(code, text):
    assert dy.read_corpus([text]).vocabulary.languages == [code]


def test_seven_languages(data):
    table = pl.read_ndjson(data / "short-texts/seven-languages.jsonl.gz")
    corpus = dy.read_corpus(table["text"].to_list())
    assert sorted(corpus.vocabulary.languages) == ["de", "en", "es", "fr", "ja", "ru", "zh"]
    counted = corpus.counts[:, [corpus.terms.index("war")]].toarray()[:, 0] > 0
    assert table.filter(counted)["language"].to_list().count("eng") == 13
    assert "deu" not in table.filter(counted)["language"]
    for name, code in ("deu", "de"), ("fra", "fr"), ("spa", "es"), ("jpn", "ja"), ("zho", "zh"):
        texts = table.filter(language=name)["text"].to_list()
        assert dy.read_corpus(texts).vocabulary.languages == [code]
