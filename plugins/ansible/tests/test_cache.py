import os
import pathlib

from eetune_plugins.plugin_utils import cache


def test_a_damaged_entry_counts_as_missing():
    cache.write("entry", b"text")
    assert cache.read("entry") == b"text"
    file = pathlib.Path(cache.folder(), "entry")
    for damaged in (b"", file.read_bytes()[:-1], file.read_bytes()[:-1] + b"\0"):
        file.write_bytes(damaged)
        assert cache.read("entry") is None


def test_the_oldest_entries_go_past_the_limit(monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    for age, name in enumerate("abc"):
        cache.write(name, bytes(1000))
        os.utime(os.path.join(cache.folder(), name), (0, 1000 - age))
    cache.remove_unused()
    assert [cache.read(name) is not None for name in "abc"] == [True, True, False]


def test_nothing_is_kept_in_a_folder_that_others_can_enter(monkeypatch, tmp_path):
    (tmp_path / "eetune" / "modules").mkdir(parents=True, mode=0o755)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "folder", cache.folder.__wrapped__)
    cache.write("entry", b"text")
    assert cache.read("entry") is None
    assert not list(tmp_path.rglob("entry"))
