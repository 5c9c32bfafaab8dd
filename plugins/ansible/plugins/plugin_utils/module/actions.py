"""The controller's side of the modules tune and facts."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from .bridge import BridgeAction

RLIMIT = "ansible_python_module_rlimit_nofile"


class Tune(BridgeAction):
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
        if diff and self.task.diff:
            result["diff"] = {"prepared": diff}
        if result["status"] == "reverted":
            Display().warning(f"eetune reverted its change on {result['name']}: {result['msg']}")
        # This is the one variable that Ansible honours as a fact; the role sets them all.
        if RLIMIT in result["variables"]:
            result["ansible_facts"] = {RLIMIT: int(result["variables"][RLIMIT])}
        result.setdefault("settled", False)
        return super().finish(result)


class Facts(BridgeAction):
    ACTION = "facts"

    def finish(self, result: dict[str, Any]) -> dict[str, Any]:
        kept = {name: result[name] for name in ("changed", "failed", "msg", "status")}
        if "facts" in result:
            kept.update(facts=result["facts"], ansible_facts={"eetune": result["facts"]})
        return super().finish(kept)
