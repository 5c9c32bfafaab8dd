"""Makes Ansible's temporary folders, and writes the files that it sends."""

import os
import stat

MYPY = False
if MYPY:
    from typing import Any, Dict, Optional


class Steps(object):
    """One request's steps. After a step has failed, the others are passed over."""

    def __init__(self):
        # type: () -> None
        self.file = None  # type: Optional[int]
        self.failed = False

    def do(self, step, body):
        # type: (Dict[str, Any], bytes) -> None
        action, path = step["do"], step.get("path", "").encode("utf-8")
        if action == "write":
            while body and self.file is not None:
                body = body[os.write(self.file, body) :]
            return
        self.close()
        if action == "mkdir":
            make_private_folder(path)
        elif action == "create":
            self.file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK, step.get("mode", 0))
        elif action == "chmod":
            os.chmod(path, stat.S_IMODE(os.stat(path).st_mode) | step["mode"])
        elif action == "remove":
            remove(path)

    def close(self):
        # type: () -> None
        file, self.file = self.file, None
        if file is not None:
            os.close(file)  # NFS reports a full disk only here


def make_private_folder(path):
    # type: (bytes) -> None
    umask = os.umask(0o077)
    try:
        os.makedirs(path)
    finally:
        os.umask(umask)


def remove(path):
    # type: (bytes) -> None
    try:
        os.rmdir(path)  # most are empty, and shutil takes long to import
    except OSError:
        if os.path.lexists(path):
            import shutil

            shutil.rmtree(path)
