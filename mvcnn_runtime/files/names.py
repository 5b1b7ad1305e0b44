"""What the name of a column, a file or a key says about what it holds."""

import re

TEXT_NAMES = {"text", "sentence", "review", "tweet", "message", "comment", "question", "body"}
TEXT_NAMES |= {"content", "utterance", "description", "query", "phrase", "texts", "sentences"}
TEXT_NAMES |= {"texte", "texto", "testo", "tekst", "текст", "文本", "内容", "评论"}
SURE_LABEL_NAMES = {"label", "labels", "class", "target", "标签"}
LABEL_NAMES = SURE_LABEL_NAMES | {"category", "sentiment", "intent", "topic", "polarity", "tag"}
LABEL_NAMES |= {"categories", "tags", "stars", "rating", "emotion", "kategorie", "类别"}

# These show that a row is a header, although they do not say which column is which.
_OTHER_NAMES = """
    annotation answer article author channel classification code column complaint created data date
    department details doc document email feedback field group headline id idx index input issue
    item key kind lang language line link name no note notes number output post priority prompt
    queue reason ref request response result row score sms source split status subject summary team
    ticket time timestamp title type url user value verdict weight what when words
    discrete float int integer str string varchar
    abteilung anfrage anliegen bereich beschreibung betreff bewertung datum frage inhalt klasse
    kommentar nachricht satz stimmung thema typ
    avis catégorie categorie classe commentaire étiquette etiquette sujet thème
    asunto categoría categoria clase comentario comentário etiqueta fecha frase mensagem mensaje
    opinión pregunta reseña rótulo sentimento sentimiento tema tipo
    commento etichetta messaggio recensione bericht kategori kategoria etykieta treść opinia
    cümle etiket metin sınıf yorum duygu
    категория класс комментарий метка отзыв сообщение тема тональность κείμενο κατηγορία
    النص نص التصنيف تصنيف الفئة טקסט קטגוריה ข้อความ หมวดหมู่
    评论内容 情感 分类 句子 标题 類別 標籤 內容 テキスト ラベル 本文 カテゴリ カテゴリー 分類 文章
    텍스트 라벨 레이블 내용 문장 분류
"""
_COLUMN_NAMES = TEXT_NAMES | LABEL_NAMES | set(_OTHER_NAMES.split())
# These may as well be the names of classes.
KINDS_OF_TEXT = {"answer", "comment", "complaint", "description", "email", "feedback", "issue"}
KINDS_OF_TEXT |= {"message", "no", "note", "query", "question", "request", "review", "status"}
_NUMBERED_NAME = re.compile(
    r"[a-z]|_?(?:[cfqvx]|col|column|field|var|unnamed:)[ _.]?\d+", re.IGNORECASE
)
SPLITS = {
    "train": re.compile(r"train(ing)?(set|data)?"),
    "validation": re.compile(r"(val|valid|validation|dev|development)(set|data)?"),
    "test": re.compile(r"test(ing)?(set|data)?"),
}
_UNLABELLED = re.compile(
    r"\b(unsup(ervised)?|(un|no[nt]|not ?yet|to ?be) ?(labell?ed|annotated))\b"
    r"|^to ?(label|annotate)( txt| csv)?$"  # `how_to_label` may be a class.
)


def words(name: str) -> list[str]:
    """The words of a name, in lower case.

    >>> words("data.reviewText_2")
    ['data', 'review', 'text']
    """
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def has_usual_name(name: str) -> bool:
    """Whether it is a usual name for a column of texts or of labels."""
    return name.strip().casefold() in TEXT_NAMES or name.strip().casefold() in LABEL_NAMES


def is_column_name(cell: str) -> bool:
    """Whether it is a word that people name columns with, or a name such as `v1`."""
    return cell.strip().casefold() in _COLUMN_NAMES or bool(_NUMBERED_NAME.fullmatch(cell.strip()))


def has_column_word(cell: str) -> bool:
    """Whether it is such a name, or a short one like `Ticket ID` that is built around one."""
    own = words(cell)
    return is_column_name(cell) or (len(own) <= 3 and not _COLUMN_NAMES.isdisjoint(own))


def splits_named(name: str) -> list[str]:
    """The splits that a name mentions.

    >>> splits_named("oos_val"), splits_named("contest.csv")
    (['validation'], [])
    """
    return [split for split, word in SPLITS.items() if any(map(word.fullmatch, words(name)))]


def says_unlabelled(name: str) -> bool:
    return bool(_UNLABELLED.search(" ".join(words(name))))
