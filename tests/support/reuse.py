"""An essay that copies one source and rewords another."""

from tests.support.documents import generate_prose, reword_text

COPIED_PASSAGE = generate_prose("copied", 4)
ORIGINAL_PASSAGE = generate_prose("changed", 5)
REWORDED_PASSAGE = reword_text(ORIGINAL_PASSAGE)

SOURCES = {
    "first": f"{generate_prose(1)} {COPIED_PASSAGE} {generate_prose(2)}",
    "second": f"{generate_prose(3)} {ORIGINAL_PASSAGE} {generate_prose(4)}",
    "unused": generate_prose(5, 30),
}
ESSAY = " ".join(
    [generate_prose(6), COPIED_PASSAGE, generate_prose(7), REWORDED_PASSAGE, generate_prose(8)]
)
