"""Which of a folder's files hold dialogues, and what their names say of how to read them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from upturn.config import Ingest
from upturn.errors import UpturnError
from upturn.ingest.reading import DELIMITED, JSON_LINES, extension
from upturn.ingest.records import InputFile
from upturn.ingest.workbooks import WORKBOOKS
from upturn.progress import note
from upturn.text.keys import key_of

READABLE = (".txt", ".json", ".parquet", *JSON_LINES, *DELIMITED, *WORKBOOKS)
_UNREADABLE = (
    ".zip",
    ".tar",
    ".tgz",
    ".zst",
    ".xz",
    ".pdf",
    ".docx",
    ".jpg",
    ".jpeg",
    ".png",
    ".gif",
    ".webp",
    ".mp4",
    ".opus",
)
# Notes, DailyDialog's lists of numbers, and the lock file of an open workbook.
_NOT_DIALOGUES = re.compile(r"(readme|licen[cs]e|dialogues_(act|emotion|topic))(\W|_|$)|~\$", re.IGNORECASE)
_TWEETS = re.compile(r"tweets?(-part\d+)?\.js")
# In a folder that has all of the first files, those that match the second are not dialogues.
_SIDE_FILES = (
    ({"channels.json", "users.json"}, re.compile(r".*\.json")),
    ({"utterances.jsonl"}, re.compile(r"(conversations|corpus|index|speakers|users)\.json|info\..*")),
    ({"utterances.json"}, re.compile(r"(conversations|corpus|index|speakers|users)\.json|info\..*")),
)
# Spark and Dask spread one table over part files.
_PART_FILE = re.compile(r"part[-.]\d+")


def dialogue_files(typed: str, paths: Sequence[str], any_extension: bool) -> set[str]:
    """Those of a folder's or a glob's files that are to be read. A note names the others."""
    folders = defaultdict(set)
    for file in map(PurePosixPath, paths):
        folders[file.parent].add(file.name)

    def is_wanted(file: PurePosixPath) -> bool:
        suffix = extension(file.name)
        readable = suffix in READABLE or _TWEETS.fullmatch(file.name) or (any_extension and suffix not in _UNREADABLE)
        is_beside = any(marks <= folders[file.parent] and side.fullmatch(file.name) for marks, side in _SIDE_FILES)
        return bool(readable) and not (is_beside or _NOT_DIALOGUES.match(file.name))

    wanted = {path for path in paths if is_wanted(PurePosixPath(path))}
    if passed_over := sorted({PurePosixPath(path).name for path in paths if path not in wanted}):
        note(f"Passed over in {typed}: {', '.join(passed_over[:5])}{', ...' if passed_over[5:] else ''}")
    if not wanted:
        raise UpturnError(
            f"{typed} holds no data. upturn reads files that are not empty, end in {', '.join(READABLE)} "
            "(or .gz), and whose names do not begin with a dot."
        )
    return wanted


def input_file(path: str, uri: str, folder: str | None, settings: Ingest) -> InputFile:
    """`folder` is the name of the folder that the user gave, if they gave one."""
    suffix, name = extension(path), PurePosixPath(path).name
    if suffix in _UNREADABLE:
        raise UpturnError(f"{path}: upturn does not read {suffix} files. Save or unpack it as CSV, JSON or text.")
    is_part = _PART_FILE.match(name)
    parent = PurePosixPath(re.sub(r"/[^/=]+=[^/]*(?=/)", "", path)).parent
    source = settings.source or folder or stem(str(parent) if is_part else path)
    scope = file_number(str(parent) if is_part or settings.dialogue_from == "folder" else uri)
    return InputFile(
        path, source, ".jsonl" if suffix == ".parquet" else suffix, scope, suffix not in (".parquet", *WORKBOOKS)
    )


def stem(path: str) -> str:
    return re.sub(r"(\.\w{2,8})?(\.gz|\.bz2)?$", "", PurePosixPath(path).name, count=1, flags=re.IGNORECASE)


def file_number(text: str) -> int:
    return int(key_of(text)[:15], 16)
