"""A callback that writes every task's status and result to a file, each on a line."""

import json

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME, CALLBACK_NEEDS_ENABLED = 2.0, "aggregate", "results", False

    def write(self, status, result):
        line = {"task": result._task.get_name(), "host": result._host.name, "status": status}
        line["result"] = json.loads(self._dump_results(result._result, keep_invocation=True))
        with open("results.json", "a") as file:
            print(json.dumps(line), file=file)

    def v2_runner_on_ok(self, result):
        self.write("ok", result)

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self.write("failed", result)

    def v2_runner_on_skipped(self, result):
        self.write("skipped", result)

    def v2_runner_on_unreachable(self, result):
        self.write("unreachable", result)
