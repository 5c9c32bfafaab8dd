"""Documentation of eetune.host.tune, which runs as an action plugin."""

from __future__ import annotations

DOCUMENTATION = """
module: tune
short_description: Find why setup is slow on a host, fix it, and prove the gain
version_added: 1.0.0
author: The eetune maintainers
description:
  - Starts eetune on the controller and lends it the task's own connection. eetune times Ansible's setup module, names
    the causes of slowness, and makes the fixes that it can.
  - A fix is kept only if a new login works and setup is measurably faster. The connection is then reset, so that the
    next task has the new limits.
  - A settled host is not timed again until its limits, interpreter, Ansible version or eetune's files change.
  - Files are written as root, through the host's become method, even if the task does not use become.
options:
  state:
    description: C(tuned) makes the fixes, and C(absent) takes eetune's changes back.
    type: str
    choices: [tuned, absent]
    default: tuned
  backends:
    description: Use only these backends, best first. C(eetune plugins) lists them.
    type: list
    elements: str
  min_gain:
    description: The least gain for which a change is kept, such as C(20%), C(250ms) or both. eetune's default is C(10%,100ms).
    type: str
  nofile:
    description: The soft open-file limit to cap at. eetune's default is 65536.
    type: int
  max_age:
    description: How long a settled host is not timed again, with its unit. eetune's default is C(168h).
    type: str
  force:
    description: Time a settled host again, and try a fix again that was reverted.
    type: bool
    default: false
  project:
    description: The folder whose C(.eetune) holds controller-side settings. The default is the working folder.
    type: path
  executable:
    description: The eetune program on the controller. Its version must be the collection's.
    type: path
    default: eetune
attributes:
  check_mode:
    description: Times the host and reports the change without making it.
    support: full
  diff_mode:
    description: Shows the files and variables that change.
    support: full
notes:
  - Put the task in a play with C(gather_facts) off, or the slow gathering runs before it.
  - The inventory variable C(eetune_skip) skips a host, and C(eetune_backends) lists the only backends that may change it.
"""

EXAMPLES = """
- name: Tune this host
  eetune.host.tune:
    nofile: 1024
    min_gain: 20%
  register: tuning

- name: Show what was found
  ansible.builtin.debug:
    msg: "{{ tuning.msg }}: {{ tuning.findings | map(attribute='cause') | list }}"

- name: Take eetune's changes back
  eetune.host.tune:
    state: absent
"""

RETURN = """
status:
  description:
    - What became of the host, as in eetune's JSON output.
    - Before ansible-core 2.22, C(skipped) also marks the task as skipped. From then on, the task is ok.
  returned: always
  type: str
  sample: tuned
settled:
  description: Whether an earlier result still held, so that nothing was timed.
  returned: always
  type: bool
findings:
  description: The causes, costliest first, each with its C(cause), C(summary), C(cost_ms), C(backend) and C(fix).
  returned: always
  type: list
  elements: dict
before:
  description: The time of setup, as C(median_ms) and C(samples_ms).
  returned: when the host was timed
  type: dict
after:
  description: The time of setup after the change.
  returned: when a change was made
  type: dict
facts:
  description: The host's limits and OS facts, as M(eetune.host.facts) returns them.
  returned: when the host was reached
  type: dict
changes:
  description: eetune's changes that are in force, or with I(state=absent) those that were undone.
  returned: when there are any
  type: list
  elements: dict
variables:
  description: The host's controller-side settings. The role C(eetune.host.tune) puts them in force.
  returned: always
  type: dict
"""
