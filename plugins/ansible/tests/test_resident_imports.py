import pathlib
import subprocess
import sys

RESIDENT = pathlib.Path(__file__).parents[3] / "cmd/eetune/internal/fast/resident/python"
WATCH = """
import sys
import eetune_preload
eetune_preload.STANDARD += sys.argv[1:]
def watch(frame, event, function):
    if event == "c_call" and function.__module__ in ("posix", "_io", "_socket", *eetune_preload.READERS):
        if "importlib" not in frame.f_code.co_filename:
            print(function.__name__)
sys.setprofile(watch)
eetune_preload.import_standard()
sys.setprofile(None)
print(*(name for name in eetune_preload.NEVER if name in sys.modules))
"""
# These ask the clock, or what Python's C library and the kernel can do. No task changes that.
HARMLESS = {"fspath", "register_at_fork", "time", "time_ns", "confstr", "urandom"}


def calls(*more):
    return set(subprocess.check_output([sys.executable, "-B", "-c", WATCH, *more], cwd=RESIDENT, text=True).split())


def test_the_standard_modules_that_a_resident_imports_read_nothing_of_the_host():
    assert calls("hashlib", "ssl") <= HARMLESS


def test_a_module_that_reads_the_host_would_be_seen(tmp_path, monkeypatch):
    (tmp_path / "reads.py").write_text("import os; os.uname()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "uname" in calls("reads")
