"""The controller's side of eetune.host.tune."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.bridge import BridgeAction

RLIMIT = "ansible_python_module_rlimit_nofile"


class ActionModule(BridgeAction):
    ACTION = "tune"
    OPTIONS = {
        "state": {"type": "str", "default": "tuned", "choices": ["tuned", "absent"]},
        "backends": {"type": "list", "elements": "str"},
        "min_gain": {"type": "str"},
        "nofile": {"type": "int"},
        "max_age": {"type": "str"},
        "force": {"type": "bool", "default": False},
        "project": {"type": "path"},
    }

    def finish(self, result: dict[str, Any]) -> dict[str, Any]:
        diff = result.pop("diff_text")
        if diff and self._task.diff:
            result["diff"] = {"prepared": diff}
        if result["status"] == "reverted":
            self._display.warning(f"eetune reverted its change on {result['name']}: {result['msg']}")
        # This is the one variable that Ansible honours as a fact; the role sets them all.
        if RLIMIT in result["variables"]:
            result["ansible_facts"] = {RLIMIT: int(result["variables"][RLIMIT])}
        result.setdefault("settled", False)
        return super().finish(result)
