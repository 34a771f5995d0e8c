import os
import shutil
import subprocess
import time
from pathlib import Path

from upturn.spark.class_archive import ClassArchive


def test_the_classes_of_one_start_are_archived_for_the_next(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    home = os.environ.get("JAVA_HOME")
    java = Path(shutil.which("java", path=home and f"{home}/bin"))
    class_path = spark._jvm.System.getProperty("java.class.path")
    archive = ClassArchive(java, [])

    def start(*options):
        command = [java, archive.java_option().strip('"'), *options, "-cp", class_path, "-version"]
        return subprocess.run(command, capture_output=True, check=False).returncode

    assert start() == 0
    archive.build(spark)
    deadline = time.monotonic() + 120
    while "SharedArchiveFile" not in archive.java_option():
        assert time.monotonic() < deadline
        time.sleep(0.2)
    # With this option, Java refuses to start from an archive that it cannot use.
    assert start("-Xshare:on") == 0
    assert "SharedArchiveFile" not in ClassArchive(java, [tmp_path]).java_option()
