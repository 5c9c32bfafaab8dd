"""The controller's side of eetune.host.facts."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.bridge import BridgeAction


class ActionModule(BridgeAction):
    ACTION = "facts"

    def finish(self, result: dict[str, Any]) -> dict[str, Any]:
        kept = {name: result[name] for name in ("changed", "failed", "msg", "status")}
        if "facts" in result:
            kept.update(facts=result["facts"], ansible_facts={"eetune": result["facts"]})
        return super().finish(kept)
