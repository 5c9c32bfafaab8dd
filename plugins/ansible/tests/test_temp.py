import pytest
from ansible.plugins.loader import shell_loader
from eetune_plugins.plugin_utils.fast import temp


@pytest.fixture
def shell():
    return shell_loader.get("sh")


def test_the_plugins_commands_are_known(shell):
    folder = "/home/a/.ansible/tmp/ansible-tmp-1.2-3"
    assert temp.try_commands(shell) == ""
    assert temp.step(shell, shell.expand_user("~a")) == {"do": "home", "paths": ["~a"]}
    assert temp.step(shell, shell.mkdtemp("ansible-tmp-1.2-3", tmpdir="/home/a/.ansible/tmp"))["paths"] == [folder]
    assert temp.step(shell, shell.chmod([folder, folder + "/a"], "u+x"))["mode"] == 0o100
    assert temp.step(shell, shell.remove(folder, recurse=True)) == {"do": "remove", "paths": [folder]}


def test_a_command_that_does_more_or_needs_a_shell_is_no_step(shell):
    commands = [
        shell.remove("/a", recurse=True) + "; reboot",
        shell.remove("/a b", recurse=True),
        shell.chmod(["/a"], "a+rx"),
        shell.mkdtemp("ansible-tmp-1", tmpdir="$HOME/tmp"),
        shell.mkdtemp("ansible-tmp-1", tmpdir="/tmp", mode=0o755),
        "echo ~; id",
        "",
    ]
    assert [temp.step(shell, command) for command in commands] == [None] * len(commands)


@pytest.mark.parametrize(
    "method, change, words",
    [
        ("mkdtemp", lambda line: line.replace("umask 77", "umask 22"), "makes a temporary folder"),
        ("chmod", lambda line: line + "; echo done", "executable"),
        ("remove", lambda line: ": " + line, "removes"),
    ],
)
def test_a_plugin_that_does_something_else_is_found_out(shell, method, change, words):
    real = getattr(shell, method)
    setattr(shell, method, lambda *args, **kwargs: change(real(*args, **kwargs)))
    assert words in temp.try_commands(shell)
