import pytest

from upturn.machine import build_once


def test_a_folder_is_built_once_and_whole_or_not_at_all(tmp_path):
    def fail(staged):
        (staged / "half").touch()
        raise InterruptedError

    folder = tmp_path / "cache" / "built"
    with pytest.raises(InterruptedError):
        build_once(folder, fail)
    assert not folder.exists()
    build_once(folder, lambda staged: (staged / "whole").touch())
    build_once(folder, fail)
    assert [file.name for file in folder.iterdir()] == ["whole"]
