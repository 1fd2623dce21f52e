import pytest

from sayso._system.files import replace_file


def test_a_new_file_gets_the_given_mode_and_an_existing_one_keeps_its_own(tmp_path):
    path = tmp_path / "new" / "settings"
    replace_file(path, b"first", 0o640)
    replace_file(path, b"second", 0o600)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"second", 0o640)
    assert list(path.parent.iterdir()) == [path]


def test_a_failed_replacement_leaves_no_draft(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError):
        replace_file(tmp_path / "folder", b"text")
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]
