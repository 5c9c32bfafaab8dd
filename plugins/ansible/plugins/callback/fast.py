"""Starts eetune's fast connection and its speed-ups, where eetune is installed."""

from ansible.plugins.callback import CallbackBase

from ..plugin_utils.start import start

DOCUMENTATION = """
name: fast
type: aggregate
short_description: Run a playbook with eetune's fast connection and its speed-ups
version_added: 1.2.0
author: The eetune maintainers
description:
  - Does for a run what C(eetune run --fast) does. It prints nothing, and the playbook and the inventory need no edit.
  - The fast connection needs eetune, on C(PATH) or in C(EETUNE_BINARY). Without eetune, Ansible's own connections do the work.
requirements:
  - Enable it, as with C(ANSIBLE_CALLBACKS_ENABLED=eetune.host.fast).
"""


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "eetune.host.fast"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self) -> None:
        super().__init__()
        start()
