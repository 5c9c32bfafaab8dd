"""Classifies the options of the plugins that eetune stands in for.

A test fails on an option that is not here.
"""

from __future__ import annotations

SSH_ARGUMENTS = ("ssh_args", "ssh_common_args", "ssh_extra_args")
SSH_TEXTS = (*SSH_ARGUMENTS, "ssh_executable", "private_key_file", "sshpass_prompt", "password_mechanism", "pkcs11_provider")
SSH_SECRETS = ("password", "private_key", "private_key_passphrase")
BECOME = ("become_user", "become_exe", "become_flags", "become_pass")

# eetune acts on these.
HONOURED = {
    "ssh": (
        "host", "port", "remote_user", "timeout", "host_key_checking",
        "password", "password_mechanism", "sshpass_prompt", "pkcs11_provider",
        "private_key_file", "private_key", "private_key_passphrase",
        "ssh_executable", "ssh_args", "ssh_common_args", "ssh_extra_args",
        "control_path", "control_path_dir", "pipelining",
    ),
    "sudo": (*BECOME, "sudo_chdir"),
    "su": (*BECOME, "prompt_l10n"),
    "doas": (*BECOME, "prompt_l10n", "allow_pipelining"),
}  # fmt: skip

# These change neither who logs in, nor how.
IGNORED = {
    "ssh": (
        # eetune's own copies need none of these. The fast connection leaves a task's copies to the plugin where they matter.
        "scp_executable", "scp_extra_args", "scp_if_ssh", "sftp_executable", "sftp_extra_args", "sftp_batch_mode",
        "ssh_transfer_method",
        # It asks for a terminal only where become needs one.
        "use_tty",
        # It repeats a login only after a hang-up, since a server counts each refusal.
        "reconnection_retries",
        "verbosity",
    ),
}  # fmt: skip

# The connections that the relay can stand in for: those of collections by their modules, and all of them by their short names.
FAST_IN_COLLECTIONS = {
    f"ansible_collections.{collection}.plugins.connection.{kind}": kind
    for collection, kinds in {
        "community.general": ("jail", "iocage", "chroot"),
        "community.docker": ("docker",),
        "containers.podman": ("podman",),
    }.items()
    for kind in kinds
}
FAST = {"ssh", "smart", "local", "fast", *FAST_IN_COLLECTIONS.values()}


def classified(plugin: str, option: str) -> bool:
    return option in HONOURED[plugin] or option in IGNORED.get(plugin, ())
