import pytest
from ansible.playbook.block import Block
from ansible.playbook.handler import Handler
from ansible.playbook.play import Play
from ansible.playbook.role.include import RoleInclude
from ansible.playbook.task import Task
from eetune_plugins.plugin_utils.ask import factuse
from eetune_plugins.plugin_utils.core import objects


def read(written):
    reader = factuse.Reader(None, None)
    reader.read_written(written, {*objects.keywords(Task()), "novelty"}, "here")
    return reader


@pytest.mark.parametrize(
    "written",
    [{"register": {"rack": "ansible_local.cmdb.rack"}}, {"loop_control": {"break_when": "ansible_local.stop"}}],
)
def test_an_expression_without_braces_is_read(written):
    reader = read(written)
    assert "ansible_local" in reader.facts and not reader.unknown


@pytest.mark.parametrize("written", [{"novelty": "a.x"}, {"notify": {"if": "a.x"}}, {"when": [{"a": "b"}]}])
def test_what_is_not_known_cannot_be_called_safe(written):
    assert "does not know" in read(written).unknown["here"]


def test_every_keyword_of_this_ansible_is_known():
    known = {*factuse.TEMPLATED, *factuse.CONDITIONS, *factuse.TASK_LISTS, "loop_control"}
    keywords = set().union(objects.loop_keywords(), *(objects.keywords(kind()) for kind in (Play, Block, Handler, RoleInclude)))
    # The first two are Ansible's names for what is written as async and with_items. The last does read any variable.
    assert keywords - known <= {"async_val", "loop_with", "validate_argspec"}


@pytest.mark.parametrize("written, names", [(None, set()), ("a", {"a"}), ({"a": "x", "b": "y"}, {"a", "b"})])
def test_a_task_may_register_several_variables(written, names):
    assert objects.registers(type("Task", (), {"register": written})) == names
