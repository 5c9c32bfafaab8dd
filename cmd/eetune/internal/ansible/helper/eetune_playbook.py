"""Reads playbooks without running them: their hosts, and the facts that they use."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

from ansible import constants as C
from ansible.playbook import Playbook
from ansible.template import Templar

MAX_FILE = 1 << 20
FACT = re.compile(r"""\bansible_facts(?:\.(?:get\(['"])?|\[\s*['"])(\w+)|\b((?:ansible|facter|ohai)_\w+)""")
DYNAMIC = re.compile(
    r"""\bansible_facts\b(?!\.\w|\[\s*['"]\w+['"]\s*\])|\bansible_\w*['"]\s*[+~]|ansible_(?:%s|\{\{)|"""
    r"""\(\s*['"](?:ansible\.builtin\.)?(?:vars|varnames)['"]|\bvars\[|hostvars\[[^\]]*\]\s*\[\s*[^'"\s]"""
)
# A key that names another file or role to read.
REFERENCE = re.compile(
    r"""\b(src|file|name|include_tasks|import_tasks|include_vars|include)\s*[:=]\s*['"]?([^\s'",}]+)|"""
    r"""['"]([\w./-]+\.(?:j2|ya?ml))['"]"""
)
DYNAMIC_INCLUDE = re.compile(r"""\b(?:include_tasks|include_vars|include_role|template)\s*:.*\{\{|\bsrc\s*[:=].*\{\{.*\.j2""")


def load(paths: list[str], manager: Any, loader: Any) -> list[Any]:
    return [play for path in paths for play in Playbook.load(path, variable_manager=manager, loader=loader).get_plays()]


def hosts_of(play: Any, manager: Any, loader: Any, ignore_limits: bool = False) -> list[Any]:
    try:
        pattern = Templar(loader=loader, variables=manager.get_vars(play=play)).template(play.hosts)
    except Exception:  # it depends on what an earlier play sets
        return []
    return manager._inventory.get_hosts(pattern if isinstance(pattern, str) else list(pattern), ignore_limits=ignore_limits)


def plays_by_host(plays: list[Any], manager: Any, loader: Any) -> dict[Any, list[Any]]:
    found: dict[Any, list[Any]] = {}
    for play in plays:
        for host in hosts_of(play, manager, loader):
            found.setdefault(host, []).append(play)
    return found


def gathers_from_late_hosts(plays: list[Any], manager: Any, loader: Any) -> bool:
    """Whether a play gathers from hosts that only an earlier play's group_by or add_host can give it."""
    return any(gathers(play) and not hosts_of(play, manager, loader, ignore_limits=True) for play in plays[1:])


def gathers(play: Any) -> bool:
    return C.DEFAULT_GATHERING != "explicit" if play.gather_facts is None else play.gather_facts is not False


def first_gathering(plays: list[Any]) -> Any:
    return next((play for play in plays if gathers(play)), plays[0])


def gathers_once(plays: list[Any]) -> bool | None:
    """Whether facts gathered beforehand are the ones that these plays would get.

    None means that smart gathering, which a cache needs, would skip a gathering that they rely on.
    """
    count = sum(gathers(play) for play in plays)
    if count > 1 and C.DEFAULT_GATHERING != "smart":
        return None
    return gathers(plays[0]) and plays[0].gather_facts in (None, True) and not (plays[0].environment or plays[0].vars_prompt)


def awaited_prompt(play: Any, manager: Any, error: str) -> str | None:
    """The vars_prompt without whose answer a host's route is unknown: a connection variable, or one that a template lacked."""
    names = (prompt["name"] for prompt in play.vars_prompt or [] if prompt["name"] not in manager.extra_vars)
    return next((name for name in names if name.startswith("ansible_") or f"'{name}' is undefined" in error), None)


def fact_use(plays: list[Any], loader: Any) -> dict[str, Any]:
    """Reads the text of all that the plays load or name. It errs towards calling a fact used."""
    base = loader.get_basedir()
    queue = [path for path in loader._FILE_CACHE if os.path.isfile(path)] if hasattr(loader, "_FILE_CACHE") else []
    for play in plays:
        queue.append(play.get_path().rpartition(":")[0])
        queue += [os.path.join(base, str(name)) for name in play.get_vars_files() if isinstance(name, str)]
        for role in play.get_roles():
            for each in [role, *role.get_all_dependencies()]:
                queue += files_under(each._role_path)
    for folder in ("group_vars", "host_vars"):
        queue += files_under(os.path.join(base, folder))

    used: dict[str, str] = {}
    dynamic: list[str] = []
    seen = set()
    while queue:
        path = os.path.realpath(queue.pop())
        if path in seen or not os.path.isfile(path) or os.path.getsize(path) > MAX_FILE:
            continue
        seen.add(path)
        with open(path, encoding="utf-8", errors="replace") as file:
            for number, line in enumerate(file, 1):
                place = f"{os.path.relpath(path)}:{number}"
                for short, full in FACT.findall(line):
                    for name in (full,) if full else (short, "ansible_" + short):
                        used.setdefault(name, place)
                if DYNAMIC.search(line) or DYNAMIC_INCLUDE.search(line):
                    dynamic.append(place)
                queue += referenced(line, os.path.dirname(path), base)
    return {"used": used, "dynamic": sorted(dynamic)}


def files_under(folder: str) -> list[str]:
    visible = ((parent, names) for parent, _, names in os.walk(folder) if "/." not in parent[len(folder) :])
    return [os.path.join(parent, name) for parent, names in visible for name in names]


def referenced(line: str, here: str, base: str) -> Iterator[str]:
    for key, value, quoted in REFERENCE.findall(line):
        if key == "name":
            for roles in [os.path.join(base, "roles"), *C.DEFAULT_ROLES_PATH]:
                if re.fullmatch(r"\w[\w.-]*", value):
                    yield from files_under(os.path.join(roles, value))
            continue
        for folder in (here, base):
            for sub in ("", "templates", "tasks", "vars"):
                yield os.path.join(folder, sub, value or quoted)
