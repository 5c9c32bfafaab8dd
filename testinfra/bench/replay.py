"""A connection that gives recorded answers at once. It shows what Ansible itself takes, which no connection can save."""

import hashlib
import multiprocessing
import os
import pickle
from typing import Any

from ansible.plugins.connection import ssh

DOCUMENTATION = "short_description: Give recorded answers"
globals()["DOCUMENTATION"] = ssh.DOCUMENTATION
RECORDING = os.environ.get("REPLAY") == "record"


class Connection(ssh.Connection):
    def exec_command(self, *args: Any, **kwargs: Any) -> Any:
        worker: Any = multiprocessing.current_process()
        worker.calls = getattr(worker, "calls", 0) + 1
        path = "answers/" + hashlib.sha256(f"{worker._host} {worker._task.get_path()} {worker.calls}".encode()).hexdigest()
        if RECORDING:
            os.makedirs("answers", exist_ok=True)
            with open(path, "wb") as answer:
                pickle.dump(super().exec_command(*args, **kwargs), answer)
        with open(path, "rb") as recorded:
            return pickle.load(recorded)

    def put_file(self, *args: Any) -> Any:
        return RECORDING and super().put_file(*args)
