"""The controller's side of eetune.host.facts."""

from ..plugin_utils.module.actions import Facts


class ActionModule(Facts):
    """Ansible tells a plugin's type by its class's name."""
