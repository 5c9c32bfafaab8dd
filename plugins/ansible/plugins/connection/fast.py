"""Ansible's ssh connection, sped up by eetune where that is installed."""

from __future__ import annotations

from ansible.plugins.connection import ssh

from ..plugin_utils.fast.connection import extend
from ..plugin_utils.start import start

DOCUMENTATION = """
name: fast
short_description: Run tasks over ssh, in one Python that stays on each host
version_added: 1.1.0
author: The eetune maintainers
description:
  - Takes every option and variable of C(ansible.builtin.ssh), and gives the same results.
  - It starts eetune, which it finds on C(PATH) or in C(EETUNE_BINARY). Without eetune, it is plain ssh.
  - The callback C(eetune.host.fast) does the same for every connection, and speeds up the controller too.
notes:
  - sudo logs one command for many tasks. Modules still log to syslog.
  - With C(-v), each task that falls back to Ansible's own connection says why.
"""
# ansible-doc reads the text above from the source. The plugin loader reads this, and so finds ssh's options.
globals()["DOCUMENTATION"] = ssh.DOCUMENTATION

start()
Connection = extend(ssh.Connection, "ssh")
