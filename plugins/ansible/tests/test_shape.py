import random
import shlex
import subprocess

import pytest
from eetune_plugins.plugin_utils.fast import shape

LINES = {
    "a shell": lambda command: "/bin/sh -c " + shlex.quote(command),
    "a shell and a sleep": lambda command: "/bin/sh -c " + shlex.quote(command + " && sleep 0"),
    "three shells": lambda command: "sh -c " + shlex.quote("sh -c " + shlex.quote("sh -c " + shlex.quote(": x ; " + command))),
}


@pytest.mark.parametrize("name", LINES)
def test_a_shape_builds_what_ansible_would(name):
    build, chance = LINES[name], random.Random(1)
    learnt = shape.learn(build(shape.WORD))
    for _ in range(30):
        text = "".join(chance.choices(["'", '"', "\\", " ", "\n", "$(id)", "é", """'"'"'"""], k=chance.randrange(6)))
        command = "printf %s " + shlex.quote(text)
        assert learnt.around(command) == build(command)
    assert subprocess.run(learnt.around(command), shell=True, capture_output=True).stdout.decode() == text


@pytest.mark.parametrize(
    "line", [shape.WORD, "true", f'sh -c "{shape.WORD}"', 2 * shlex.quote(shape.WORD), shlex.quote(shape.WORD.upper())]
)
def test_a_line_that_does_not_quote_the_word_once_has_no_shape(line):
    assert shape.learn(line) is None
