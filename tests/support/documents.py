"""Synthetic prose with a large vocabulary, fixed texts in several languages, and document files."""

import io
import random
from functools import cache
from html import escape
from pathlib import Path
from zipfile import ZipFile

from recrush import find_reuse
from recrush.io.documents.dispatch import read_document
from recrush.nn.subwords.tokenizer import get_subword_tokenizer
from recrush.reuse.document_source import DocumentSource

FUNCTION_WORDS = "the of and that with which they would have been their this from".split()
WORD_NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'

# The first five texts are translations of each other, or of the first two sentences.
ENGLISH = (
    "The old lighthouse keeper climbed the stairs every evening to light the lamp. "
    "In winter the storms were so fierce that no boat could reach the island for weeks. "
    "He grew potatoes behind the tower and kept three goats for their milk. "
    "When the lamp was finally automated, he moved to his daughter's house in the city."
)
GERMAN = (
    "Der alte Leuchtturmwärter stieg jeden Abend die Treppe hinauf, um die Lampe anzuzünden. "
    "Im Winter waren die Stürme so heftig, dass wochenlang kein Boot die Insel erreichen konnte. "
    "Er baute hinter dem Turm Kartoffeln an und hielt drei Ziegen wegen ihrer Milch. "
    "Als die Lampe schließlich automatisiert wurde, zog er zu seiner Tochter in die Stadt."
)
RUSSIAN = (
    "Старый смотритель маяка каждый вечер поднимался по лестнице, чтобы зажечь лампу, а зимой"
    " штормы были такими сильными, что ни одна лодка не могла добраться до острова."
)
CHINESE = (
    "年老的灯塔看守人每天傍晚都爬上楼梯去点灯，冬天的风暴非常猛烈，好几个星期都没有船能到岛上。"
)
ARABIC = (
    "كان حارس المنارة العجوز يصعد الدرج كل مساء ليشعل المصباح، وفي الشتاء كانت العواصف شديدة "
    "حتى إن أي قارب لم يكن يستطيع الوصول إلى الجزيرة."
)
UNRELATED_GERMAN = (
    "Die Regierung will die Steuern für kleine Unternehmen im nächsten Jahr deutlich senken. "
    "Viele Fachleute bezweifeln jedoch, dass der Haushalt dafür genügend Spielraum bietet. "
)


@cache
def _list_content_words():
    return [
        token[1:]
        for token in get_subword_tokenizer().tokens[:14_000]
        if token.startswith(" ") and len(token) > 6 and token.isascii() and token.islower()
    ]


def generate_prose(seed, sentence_count=8):
    """Return random sentences in which function words and content words alternate."""
    rng = random.Random(seed)
    sentences = []
    for _ in range(sentence_count):
        word_pairs = [
            f"{rng.choice(FUNCTION_WORDS)} {rng.choice(_list_content_words())}"
            for _ in range(rng.randint(5, 9))
        ]
        sentences.append(" ".join(word_pairs).capitalize() + ".")
    return " ".join(sentences)


def reword_text(text):
    """Reverse each sentence of `text`, and replace every fifth word."""
    rng = random.Random(0)
    sentences = []
    for sentence in text.removesuffix(".").split(". "):
        words = sentence.lower().split()[::-1]
        for index in range(2, len(words), 5):
            words[index] = rng.choice(_list_content_words())
        sentences.append(" ".join(words).capitalize() + ".")
    return " ".join(sentences)


def write_text_files(directory, texts_by_stem):
    """Write each text to STEM.txt in `directory`, and return `directory`."""
    Path(directory).mkdir(exist_ok=True)
    for stem, text in texts_by_stem.items():
        Path(directory, f"{stem}.txt").write_text(text)
    return directory


def read_documents(items, field=None):
    """Return a document or an error for each file or record in `items`."""
    lazy_documents = DocumentSource.from_items(items, field).iter_lazy_documents()
    return [document() if callable(document) else document for document in lazy_documents]


def write_and_read_document(name, content):
    """Write the bytes `content` to the file `name`, and return its document or error."""
    Path(name).write_bytes(content)
    return read_document(name, Path(name), encoding=None)


def assert_contains_verbatim(name, text):
    """Assert that the file `name` contains all of `text` as one match, and return the match."""
    [match] = [match for match in find_reuse(name, [text]) if len(match.source_text) > 300]
    assert match.kind == "verbatim"
    assert match.source_text == text
    assert match.score > 0.995
    return match


def build_docx_run(text, properties=""):
    """Return the XML of a run of `text`, with the XML `properties`."""
    content = f'<w:t xml:space="preserve">{escape(text)}</w:t>'
    return f"<w:r><w:rPr>{properties}</w:rPr>{content}</w:r>"


def build_docx(paragraphs, **other_parts):
    """Return a .docx file from the inner XML of each paragraph, and of any other part by name."""
    body = "".join(f"<w:p>{paragraph}</w:p>" for paragraph in paragraphs)
    parts = {"document": f"<w:body>{body}</w:body>", **other_parts}
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, xml in parts.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {WORD_NAMESPACE}>{xml}</w:{name}>")
    return buffer.getvalue()
