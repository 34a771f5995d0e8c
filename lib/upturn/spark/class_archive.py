"""The embedded JVM's class-data archive. Loading Spark's classes from their jars takes a third of a small job.

The first job that writes notes the classes that it loads. When it is done, Java archives them in the background.
"""

import atexit
import hashlib
import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from upturn.machine import cache_folder, delete_unused

_RETRY_SECONDS = 86400
_BUILD = 'archive=$1; shift; nice "$@" "-XX:SharedArchiveFile=$archive.$$" && mv -f "$archive.$$" "$archive"'


class ClassArchive:
    def __init__(self, java: Path, jars: Sequence[Path]) -> None:
        """An archive serves one Java and one class path. Java checks that too, and ignores one that does not fit."""
        self._java = java.resolve()
        identity = [(path, path.stat().st_mtime) for path in (self._java, *jars) if path.exists()]
        self._folder = cache_folder("java") / hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
        self._archive, self._listed = self._folder / "classes.jsa", self._folder / "classes.txt"
        self._noted = self._folder / f"{os.getpid()}.txt"

    def java_option(self) -> str:
        self._folder.mkdir(exist_ok=True)
        os.utime(self._folder)
        if self._archive.exists():
            return f'"-XX:SharedArchiveFile={self._archive}"'
        atexit.register(self._noted.unlink, missing_ok=True)
        return f'"-XX:DumpLoadedClassList={self._noted}"'

    def build(self, spark: SparkSession) -> None:
        """Start the build, unless there is an archive, or one was attempted lately."""
        attempted = self._listed.exists() and time.time() - self._listed.stat().st_mtime < _RETRY_SECONDS
        if attempted or not self._noted.exists():
            return
        delete_unused(self._folder.parent)
        # The JVM may be in the middle of a line.
        self._listed.write_bytes(self._noted.read_bytes().rpartition(b"\n")[0] + b"\n")
        jvm: Any = spark._jvm
        class_path = jvm.System.getProperty("java.class.path")
        dump = [str(self._java), "-Xshare:dump", f"-XX:SharedClassListFile={self._listed}", "-cp", class_path]
        quiet = subprocess.DEVNULL
        subprocess.run(
            ["sh", "-c", f"({_BUILD}) &", "sh", self._archive, *dump],
            stdout=quiet,
            stderr=quiet,
            cwd=self._folder,
            process_group=0,
            check=False,
        )
