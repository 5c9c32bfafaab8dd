"""A task that stands in another's place, and an action that only tries its route."""

from __future__ import annotations

import shlex
from typing import Any

from ansible.playbook import task as ansible_task
from ansible.plugins.action import ActionBase


class Task(ansible_task.Task):
    """Before core 2.19, Ansible fills in the templates of a task only if its class has this name."""

    def _get_parent_attribute(self, attr: str, *args: Any, **kwargs: Any) -> Any:
        """The conditions and tags of the blocks and roles around it must not keep it from running."""
        if attr in ("when", "tags"):
            return ["always"] if attr == "tags" else []
        return super()._get_parent_attribute(attr, *args, **kwargs)


def beside(task: Any, keywords: dict[str, Any]) -> Any:
    """Returns a probe in the same block and role as a task."""
    made = Task(block=task._parent, role=task._role)
    made._loader, made._variable_manager = task._loader, task._variable_manager
    for name, value in keywords.items():
        setattr(made, name, value)
    return made


class RouteAction(ActionBase):
    """Runs a module, and says whether the become user has the login user's remote_tmp.

    Without pipelining, the login user makes that folder before any module runs. With it, the first module that needs the
    folder makes it, for its own user alone.
    """

    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        if getattr(self._connection._shell, "_IS_WINDOWS", False):
            return {}
        if self._task.args.get("unknown"):
            return {"failed": True, "msg": f"eetune cannot follow this include, as {self._task.args['unknown']}"}
        # Ansible leaves a template as it is if a variable is undefined, and would then try that text as a user or a host.
        become, task = self._connection.become, self._task
        if "{" in f"{task.delegate_to}{task.remote_user}{become and become.get_option('become_user')}":
            return {"failed": True, "msg": "its user or host is in a variable that is not set yet"}
        remote_tmp = self.get_shell_option("remote_tmp", default="~/.ansible/tmp")
        # The command module expands its arguments as every module expands remote_tmp.
        arguments = {"argv": ["/bin/sh", "-c", 'id -u; echo "$0"', remote_tmp]}
        result = self._execute_module(module_name="ansible.builtin.command", module_args=arguments, task_vars=task_vars)
        self._remove_tmp_path(self._connection._shell.tmpdir)
        if result.get("failed") or result.get("rc"):
            return {**result, "failed": True, "changed": False}
        user, _, folder = result["stdout"].partition("\n")
        if not become:
            return {}
        # A folder such as /tmp is everyone's, and is never made.
        own, folder = self._remote_expand_user(remote_tmp, sudoable=False), shlex.quote(folder.strip())
        same = f'[ "$(id -u)" != {shlex.quote(user.strip())} ] && [ "$(echo {own})" = {folder} ] && [ ! -k {folder} ]'
        return {"shares_remote_tmp": self._low_level_execute_command(same, sudoable=False)["rc"] == 0}
