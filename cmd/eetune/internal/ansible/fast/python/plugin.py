"""Written by eetune: Ansible's connection of this file's name, sped up by eetune where that is installed."""

import importlib.util
import os
import sys

DOCUMENTATION = """
short_description: Ansible's own connection of this name, sped up by eetune
description: It has the options of Ansible's own connection. Without eetune on PATH, it is that connection.
"""

FOLDER, FILE = os.path.split(os.path.abspath(__file__))
if "eetune_fast" not in sys.modules:
    SPEC = importlib.util.spec_from_file_location("eetune_fast", os.path.join(FOLDER, ".fast", "__init__.py"))
    assert SPEC and SPEC.loader
    sys.modules["eetune_fast"] = importlib.util.module_from_spec(SPEC)
    SPEC.loader.exec_module(sys.modules["eetune_fast"])

# ansible-doc reads the text above from the source. The plugin loader reads this, and so finds the options.
Connection, globals()["DOCUMENTATION"] = importlib.import_module("eetune_fast.fast_plugins").load(FILE[:-3], __name__)
