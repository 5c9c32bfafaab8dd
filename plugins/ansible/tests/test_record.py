"""The recorder's clock, and what its calls count as."""

import pytest
from eetune_plugins.plugin_utils.record import clock, parts, variables


@pytest.fixture
def run(monkeypatch):
    """Makes nested calls, given as (kind, name, seconds, inner...), and returns an event's fields."""
    time = [0.0]
    monkeypatch.setattr(clock, "monotonic", lambda: time[0])
    timer = clock.Clock()

    def call(kind, name, seconds, *inner):
        def work():
            time[0] += seconds
            for each in inner:
                call(*each)

        timer.timed(work, (kind, name))()

    def fields(*calls, hidden=False, **values):
        for each in calls:
            call(*each)
        known = variables.Variables()
        known.update(values)
        return parts.Tally(known).add(timer.root, "fork").fields([], hidden)

    return fields


def times(fields):
    return {(part["kind"], part.get("variable", "")): part["ms"] for part in fields["parts"]} | fields["work"]


def test_a_timed_call_keeps_its_result_and_its_exception():
    timer = clock.Clock()
    assert timer.timed(lambda a, b: a + b, lambda: "takes other arguments")(1, b=2) == 3
    with pytest.raises(ZeroDivisionError):
        timer.timed(lambda: 1 / 0, ("action", ""))()
    assert timer.open is timer.root


def test_commands_count_as_an_upload_only_if_a_module_was_copied(run):
    command = ("connection", "exec_command", 1)
    piped = ("execute", "", 0, ("prepare", "", 0, command), command)
    assert times(run(piped)) == {("transfer", ""): 1000, ("module", ""): 1000}
    copied = (*piped, ("connection", "put_file", 3), ("cleanup", "", 0, command))
    assert times(run(copied)) == {("upload", ""): 5000, ("module", ""): 2000, ("cleanup", ""): 1000}


def test_a_template_counts_for_the_outermost_variable_and_a_lookup_for_the_innermost(run):
    inner = ("template", "{{ lookup('pipe') }}", 2, ("compile", "", 3), ("lookup", "pipe", 4, ("template", "{{ x }}", 5)))
    fields = run(("template", "{{ a }}", 7, ("template", "{{ b }}", 1, inner)), a="{{ b }}", b="{{ lookup('pipe') }}")
    assert times(fields) == {"template": 7000, ("template", "a"): 3000, ("compile", "a"): 3000, ("lookup", "b"): 9000}


def test_nothing_is_named_under_no_log(run):
    fields = run(("template", "{{ b }}", 1, ("lookup", "pipe", 4)), hidden=True, a="{{ b }}")
    assert fields == {"parts": [{"kind": "lookup", "ms": 4000, "count": 1}], "work": {"template": 1000}}
