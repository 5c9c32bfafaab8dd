"""Imports the collection's code as eetune does, with a home folder of its own."""

import os
import pathlib
import sys
import tempfile
import types

HOME = tempfile.TemporaryDirectory()
os.environ.update(HOME=HOME.name, XDG_CACHE_HOME=HOME.name, ANSIBLE_CONFIG=os.path.join(HOME.name, "none.cfg"))
package = sys.modules["eetune_plugins"] = types.ModuleType("eetune_plugins")
package.__path__ = [str(pathlib.Path(__file__).parents[1] / "plugins")]
