"""Tells whether a new shell, become and Python would start out differently from this one."""

import os
import pwd
import re
import sys

MYPY = False
if MYPY:
    from typing import Any, List, Optional

# Of a folder in these lists, the files directly in it count too.
SUDOERS = ["/etc/sudoers", "/etc/sudoers.d", "/usr/local/etc/sudoers", "/usr/local/etc/sudoers.d"]
SYSTEM = """
    /etc/sudo.conf /etc/doas.conf /usr/local/etc/sudo.conf /usr/local/etc/doas.conf
    /etc/pam.conf /etc/pam.d /usr/local/etc/pam.d /etc/security /etc/security/limits.d /usr/etc/security/limits.d
    /etc/login.conf /etc/login.conf.db /etc/login.defs /etc/nsswitch.conf /etc/shells /etc/selinux/config
    /etc/environment /etc/default/locale /etc/locale.conf /usr/lib/locale /etc/localtime
    /etc/profile /etc/profile.d /etc/bashrc /etc/bash.bashrc /etc/csh.cshrc /etc/zshenv /etc/zsh/zshenv /etc/ssh/sshrc
    /etc/ld.so.cache /etc/ld.so.preload /var/run/ld-elf.so.hints
""".split()
PERSONAL = """
    .profile .bashrc .bash_profile .cshrc .tcshrc .login .zshenv .login_conf .pam_environment .ssh/rc .ssh/environment
""".split()
# Only the lines about the login user and this one count, as a playbook may add many others.
ACCOUNTS = ["/etc/passwd", "/etc/group", "/etc/shadow", "/etc/master.passwd"]
INCLUDE = re.compile(b"(?m)^[#@]include(?:dir)?[ \t]+(/\\S+)")


def state(path):
    # type: (Any) -> Any
    try:
        s = os.stat(path)
    except OSError:
        return None
    return s.st_ino, s.st_size, s.st_mtime, s.st_ctime


def read(path):
    # type: (Any) -> bytes
    try:
        with open(path, "rb") as file:
            return file.read()
    except EnvironmentError:
        return b""


def with_contents(paths):
    # type: (List[Any]) -> List[Any]
    found = list(paths)
    for path in paths:
        try:
            found += [os.path.join(path, name) for name in os.listdir(path)]
        except OSError:
            pass  # it is a file, or it is not there
    return found


def python_paths():
    # type: () -> List[str]
    """Installing a library changes one of these folders, or makes one."""
    paths = sys.path + [sys.executable]
    site = sys.modules.get("site")
    if site and hasattr(site, "getsitepackages"):  # that of an old virtualenv has none
        paths += site.getsitepackages() + [site.getusersitepackages()]
    return [path for path in paths if path]


def folder_identity(path):
    # type: (str) -> Any
    try:
        s = os.stat(path)
    except OSError:
        return None
    return s.st_dev, s.st_ino


class Watch(object):
    def __init__(self, login_user, interpreter):
        # type: (str, str) -> None
        users = []
        for look_up, key in ((pwd.getpwnam, login_user), (pwd.getpwuid, os.getuid())):
            try:
                users.append(look_up(key))  # type: ignore[arg-type]
            except KeyError:
                pass  # a container's user may have no name
        self.names = [getattr(os, "fsencode", str)(user.pw_name) for user in users]  # type: List[Any]
        sudoers = with_contents(SUDOERS)
        included = [path for file in sudoers for path in INCLUDE.findall(read(file))]
        personal = [os.path.join(user.pw_dir, name) for user in users for name in PERSONAL]
        paths = sudoers + with_contents(included + SYSTEM) + personal + python_paths() + [interpreter]
        self.states = [(path, state(path)) for path in paths]
        self.accounts = dict((path, (state(path), self.own_lines(path))) for path in ACCOUNTS)
        self.folder = os.environ.get("PWD", "/")
        self.folder_identity = folder_identity(self.folder)

    def own_lines(self, path):
        # type: (str) -> List[bytes]
        return [line for line in read(path).splitlines() if any(name in line for name in self.names)]

    def changed(self):
        # type: () -> Optional[str]
        """Returns a file that has changed, if one has."""
        for path, before in self.states:
            if state(path) != before:
                return repr(path).lstrip("bu").strip("'")
        for path, (before, lines) in list(self.accounts.items()):
            now = state(path)
            if now != before and self.own_lines(path) != lines:
                return path
            self.accounts[path] = now, lines
        return "the working folder" if folder_identity(self.folder) != self.folder_identity else None
