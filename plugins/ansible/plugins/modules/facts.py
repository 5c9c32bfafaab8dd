"""Documentation of eetune.host.facts, which runs as an action plugin."""

from __future__ import annotations

DOCUMENTATION = """
module: facts
short_description: Gather resource limits and OS facts, without Python on the host
version_added: 1.0.0
author: The eetune maintainers
description:
  - Reads the resource limits that a task gets, the kernel's open-file figures, and the interpreter that Ansible would pick.
  - It runs one POSIX shell script, and needs eetune on the controller.
options:
  executable:
    description: The eetune program on the controller. Its version must be the collection's.
    type: path
    default: eetune
attributes:
  check_mode:
    description: It changes nothing in any mode.
    support: full
"""

EXAMPLES = """
- name: Read the limits
  eetune.host.facts:

- name: Show the open-file limit
  ansible.builtin.debug:
    msg: "{{ ansible_facts.eetune.nofile_soft }}, from {{ ansible_facts.eetune.nofile_source }}"
"""

RETURN = """
facts:
  description: The facts object of C(eetune facts --format json). It is also set as C(ansible_facts.eetune).
  returned: success
  type: dict
  sample: {"os": "FreeBSD", "nofile_soft": 117630, "nofile_hard": 117630, "kern.maxfiles": 130703}
"""
