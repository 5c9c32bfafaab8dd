"""Starts eetune inside Ansible. A project's loader runs this file, and `eetune run --fast` has Ansible load it as a plugin."""

import importlib
import os
import sys
import types

from ansible.plugins.callback import CallbackBase
from ansible.plugins.connection import ConnectionBase

# Under a name of its own, no installed version of eetune.host can hide this code.
PACKAGE = sys.modules.setdefault("eetune_plugins", types.ModuleType("eetune_plugins"))
PACKAGE.__path__ = [os.path.normpath(os.path.join(__file__, "..", "..", "..", "plugins"))]
importlib.import_module("eetune_plugins.plugin_utils.start").start(globals().get("PROGRAM", ""))


class Connection(ConnectionBase):
    """ansible-playbook loads every connection at its start."""


class CallbackModule(CallbackBase):
    """The ansible command loads no connection before it forks, but it loads every callback."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NEEDS_ENABLED = True
