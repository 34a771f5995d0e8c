"""What only a run of a file's entries shows, whatever its format: HTML, and speakers who are named by their roles."""

from collections.abc import Iterator
from itertools import chain, islice

from upturn.ingest.entries import DELETED, GONE, MEDIA, UNKNOWN_SPEAKER, Entry
from upturn.ingest.roles import are_named_by_role, role_of_name
from upturn.text.markup import has_tags, html_to_text, is_html

_SAMPLE_ENTRIES = 1000


def as_spoken(entries: Iterator[Entry]) -> Iterator[Entry]:
    sample = list(islice(entries, _SAMPLE_ENTRIES))
    texts = [entry.text for entry in sample if isinstance(entry.text, str)]
    field_is_html = 2 * sum(map(has_tags, texts)) > len(texts) > 1
    by_role = are_named_by_role([entry.speaker for entry in sample if entry.speaker and not entry.skipped])
    for entry in chain(sample, entries):
        if (
            isinstance(text := entry.text, str)
            and "<" in text
            and (is_html(text) or (field_is_html and has_tags(text)))
        ):
            words = html_to_text(text)
            entry = entry._replace(
                text=words, skipped=entry.skipped or (MEDIA if "<img" in text and not words.strip() else None)
            )
        elif text in GONE:
            entry = entry._replace(skipped=DELETED)
        if entry.speaker in GONE:
            entry = entry._replace(speaker=UNKNOWN_SPEAKER)
        elif by_role and entry.speaker and not entry.role:
            entry = entry._replace(role=role_of_name(entry.speaker))
        yield entry
