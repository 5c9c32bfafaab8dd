"""Records where a playbook's time goes."""

from ..plugin_utils.record.callback import CallbackModule

__all__ = ["CallbackModule"]

DOCUMENTATION = """
name: profile
type: aggregate
short_description: Record where a playbook's time goes
version_added: 1.1.0
author: The eetune maintainers
description:
  - Writes a recording that C(eetune report FILE) explains. eetune itself is not needed while the playbook runs.
  - The recording holds names as they are written, places and times. It holds no arguments, results or values of variables.
requirements:
  - Enable it, as with C(ANSIBLE_CALLBACKS_ENABLED=eetune.host.profile).
options:
  path:
    description: The file to write. An earlier one is replaced.
    type: path
    default: eetune-recording.jsonl
    env:
      - name: EETUNE_RECORDING
    ini:
      - section: callback_eetune_profile
        key: path
"""
