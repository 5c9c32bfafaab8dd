"""The controller's side of eetune.host.tune."""

from ..plugin_utils.module.actions import Tune


class ActionModule(Tune):
    """Ansible tells a plugin's type by its class's name."""
