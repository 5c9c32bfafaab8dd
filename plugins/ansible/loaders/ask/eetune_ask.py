"""The stdout callback through which eetune asks the user's own Ansible."""

import importlib
import os
import sys
import types

PACKAGE = sys.modules.setdefault("eetune_plugins", types.ModuleType("eetune_plugins"))
PACKAGE.__path__ = [os.path.normpath(os.path.join(__file__, "..", "..", "..", "plugins"))]
CallbackModule = importlib.import_module("eetune_plugins.plugin_utils.ask.callback").CallbackModule
