"""Finds the facts that playbooks read. Ansible loads the plays and the variables, and Jinja parses the templates.

Whatever cannot be followed before the play runs is listed as unknown, so that nothing is called safe by default.
"""

from __future__ import annotations

import contextlib
import glob
import os
import pathlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import ansible
import ansible.template
import jinja2
import jinja2.sandbox
from ansible import constants as C
from ansible.playbook.block import Block
from ansible.playbook.helpers import load_list_of_blocks
from ansible.playbook.role_include import IncludeRole
from ansible.plugins.loader import action_loader, lookup_loader

from ..core import objects
from ..core.origin import origin
from . import jinja

# These keywords hold expressions without braces, and so do these arguments.
CONDITIONS = ("when", "changed_when", "failed_when", "until", "break_when")
EXPRESSION_ARGUMENTS = {"assert": "that", "debug": "var"}
TASK_LISTS = ("block", "rescue", "always", "tasks", "pre_tasks", "post_tasks", "handlers")
# These keywords read a variable only within braces. A keyword that is in none of these lists may read any fact.
MAPPINGS = {"action", "args", "environment", "local_action", "loop", "module_defaults", "vars", "vars_prompt"}
TEMPLATED = MAPPINGS | {
    "any_errors_fatal", "async", "become", "become_exe", "become_flags", "become_method", "become_user", "check_mode",
    "collections", "connection", "debugger", "delay", "delegate_facts", "delegate_to", "diff", "extended", "extended_allitems",
    "fact_path", "force_handlers", "gather_facts", "gather_subset", "gather_timeout", "hosts", "ignore_errors",
    "ignore_unreachable", "index_var", "label", "listen", "loop_var", "max_fail_percentage", "name", "no_log", "notify", "order",
    "pause", "poll", "port", "register", "remote_user", "retries", "role", "roles", "run_once", "serial", "strategy", "tags",
    "throttle", "timeout", "vars_files",
}  # fmt: skip
# Variables that Ansible sets only while a task runs.
TASK_VARIABLES = ("ansible_loop", "ansible_loop_var", "ansible_index_var", "ansible_failed_task", "ansible_failed_result")
MAX_FILE = 1 << 20


def is_unsafe(value: Any) -> bool:
    """Such a value need not be valid Jinja. Core 2.19 turned the mark round, so it is also on all that is loaded here."""
    if hasattr(ansible.template, "is_trusted_as_template"):
        return isinstance(value, str) and not ansible.template.is_trusted_as_template(value)
    return hasattr(value, "__UNSAFE__")


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [] if value is None else [value]


class Reader:
    def __init__(self, manager: Any, loader: Any) -> None:
        self.manager, self.loader = manager, loader
        self.facts: dict[str, str] = {}
        self.names: dict[str, str] = {}
        self.unknown: dict[str, str] = {}
        self.variables: set[str] = {*TASK_VARIABLES, "ansible_managed"}
        self.variables.update(name for names in C.MAGIC_VARIABLE_MAPPING.values() for name in names)
        self.seen: set[Any] = set()
        # Templates that variables name are looked for in every folder of the playbooks, once all are known.
        self.folders: list[str] = []
        self.templates: list[tuple[str, str]] = []

    def first_time(self, *key: Any) -> bool:
        new = key not in self.seen
        self.seen.add(key)
        return new

    @contextlib.contextmanager
    def following(self, place: str, what: str) -> Iterator[None]:
        """A failure's own words are left out, as they may quote a secret."""
        try:
            yield
        except Exception:
            self.unknown.setdefault(place, f"{what} cannot be read")

    def read_plays(self, plays: list[Any]) -> None:
        for host in objects.inventory(self.manager).get_hosts("all,localhost", ignore_limits=True, ignore_restrictions=True):
            for play in plays:
                with self.following(host.name, "its variables"):
                    self.loader.set_basedir(os.path.dirname(play.get_path().rpartition(":")[0]))
                    self.read_variables(self.manager.get_vars(play=play, host=host, _hosts=[host.name], _hosts_all=[host.name]))
        for play in plays:
            self.read_play(play)
        while self.templates:
            self.read_template(*self.templates.pop())

    def read_play(self, play: Any) -> None:
        path, _, line = play.get_path().rpartition(":")
        place, folder = f"{os.path.relpath(path)}:{line}", os.path.dirname(path)
        self.loader.set_basedir(folder)
        self.add_folder(folder)
        self.read_keywords(play, place)
        for condition in as_list(objects.import_conditions(play)):
            self.read_expression(condition, place)
        for name in (each for entry in play.get_vars_files() for each in as_list(entry)):
            self.read_vars_files(self.find(name, [folder], "vars", place), place)
        self.read_blocks([*play.compile(), *play.handlers, *play.compile_roles_handlers()], play)

    def add_folder(self, folder: str) -> None:
        if folder not in self.folders:
            self.folders.append(folder)

    def read_variables(self, variables: Mapping[str, Any]) -> None:
        self.variables.update(str(name) for name in variables if str(name).startswith("ansible_"))
        for name, value in variables.items():
            if name not in ("hostvars", "vars", "groups"):
                self.read_value(value, f"the variable {name}")

    def read_blocks(self, items: list[Any], play: Any) -> None:
        for item in items:
            if isinstance(item, Block):
                self.read_blocks([*item.block, *item.rescue, *item.always], play)
            else:
                self.read_task(item, play)

    def read_keywords(self, item: Any, place: str) -> None:
        """Reads what was written on a play, role, block or task, but for the tasks within it."""
        written = item.get_ds()
        self.read_written(written if isinstance(written, Mapping) else {}, objects.keywords(item), place)

    def read_written(self, written: Mapping[str, Any], keywords: Collection[str], place: str) -> None:
        """What is not among Ansible's keywords is a module with its arguments, or a role's parameter."""
        for keyword, value in written.items():
            if keyword in TASK_LISTS:
                continue
            if keyword in CONDITIONS:
                self.read_expressions(as_list(value), place)
            elif keyword == "register" and isinstance(value, Mapping):
                self.read_expressions(list(value.values()), place)
            elif keyword == "loop_control" and isinstance(value, Mapping):
                self.read_written(value, objects.loop_keywords(), place)
            elif keyword in keywords and keyword not in TEMPLATED:
                self.unknown.setdefault(place, f"eetune does not know the keyword {keyword}")
            elif keyword in keywords and isinstance(value, Mapping) and keyword not in MAPPINGS:
                self.unknown.setdefault(place, f"eetune does not know this form of the keyword {keyword}")
            else:
                self.read_value(value, place)

    def read_expressions(self, expressions: list[Any], place: str) -> None:
        for expression in expressions:
            if isinstance(expression, (Mapping, list)):
                self.unknown.setdefault(place, "eetune does not know this form of an expression")
            self.read_expression(expression, place)

    def read_task(self, task: Any, play: Any) -> None:
        path, _, line = (task.get_path() or "").rpartition(":")
        place = f"{os.path.relpath(path)}:{line}" if path else "a task"
        for folder in task.get_search_path():
            self.add_folder(folder)
        # A task inherits conditions from its role, which keeps no text of its own.
        for condition in as_list(task.when):
            self.read_expression(condition, place)
        for item in (task, *objects.parents(task)):
            self.read_keywords(item, place)
        for role in task.get_dep_chain() or as_list(objects.role(task)):
            if self.first_time("role", objects.uuid(role)):
                self.add_folder(objects.role_path(role))
                for variables in (role.get_default_vars(), role.get_vars(), role.get_role_params()):
                    self.read_variables(variables)
        self.read_value([task.environment, task.module_defaults], place)
        if task.loop_with:
            terms = [None if not isinstance(term, str) or jinja.is_template(term) else term for term in as_list(task.loop)]
            self.note(jinja.lookup_reads(task.loop_with, terms, 1), place)
        with self.following(place, "what it includes"):
            self.read_action(task, play, place)

    def read_action(self, task: Any, play: Any, place: str) -> None:
        action, args = str(task.action).rpartition(".")[2], task.args
        named = args.get("file") or args.get("_raw_params")
        unknown_arguments = "_variable_params" in args or (action == "template" and not args.get("src"))
        if unknown_arguments or jinja.is_template(str(task.action)):
            self.unknown.setdefault(place, "its module or arguments are chosen when it runs")
        elif action in EXPRESSION_ARGUMENTS:
            for expression in as_list(args.get(EXPRESSION_ARGUMENTS[action])):
                self.read_expression(expression, place)
        elif action == "template":
            if any(str(name).endswith("_string") for name in args):
                self.unknown.setdefault(place, "its template has a syntax of its own")
            for path in self.find_for(task, args["src"], "templates", place):
                self.read_template(path, place)
        elif action == "include_vars":
            if args.get("dir"):
                folders = self.find_for(task, args["dir"], "vars", place)
                paths = [os.path.join(parent, name) for each in folders for parent, _, names in os.walk(each) for name in names]
            else:
                paths = self.find_for(task, named, "vars", place)
            self.read_vars_files(paths, place)
        elif action in ("include_tasks", "include"):
            for path in self.find_for(task, named, "tasks", place):
                if self.first_time("tasks", path):
                    data = self.loader.load_from_file(path) or []
                    parent = task.build_parent_block()
                    blocks = load_list_of_blocks(data, play, parent, objects.role(task), None, False, self.manager, self.loader)
                    self.read_blocks(blocks, play)
        elif isinstance(task, IncludeRole):
            if any(jinja.is_template(str(value)) for name, value in args.items() if name != "apply"):
                self.unknown.setdefault(place, "the role is chosen when it runs")
            elif self.first_time("include_role", str(args)):
                blocks, handlers = task.get_block_list(play=play, variable_manager=self.manager, loader=self.loader)
                self.read_blocks([*blocks, *handlers], play)
        elif not str(task.action).startswith("eetune.host."):
            self.note_plugin(action_loader, str(task.action), task.collections, place)

    def note_plugin(self, loader: Any, name: str, collections: Any, place: str) -> None:
        """Action and lookup plugins are given all variables. Ansible's own gather what they need if it is missing."""
        path = loader.find_plugin(name, collection_list=collections)
        own = os.path.dirname(os.path.realpath(ansible.__file__)) + os.sep
        if path and not os.path.realpath(path).startswith(own) and name.rpartition(".")[2] != "gather_facts":
            self.unknown.setdefault(place, f"the plugin {name} may read any fact")

    def find_for(self, task: Any, name: Any, kind: str, place: str) -> list[str]:
        """Finds the files that a task names, also by way of a loop over a written list."""
        folders = [*task.get_search_path(), self.loader.get_basedir()]
        variable = task.loop_control.loop_var if task.loop_control else "item"
        if task.loop_with in (None, "items", "list") and isinstance(task.loop, list):
            with contextlib.suppress(jinja2.TemplateError):
                template = jinja2.sandbox.SandboxedEnvironment(undefined=jinja2.StrictUndefined).from_string(str(name))
                names = [template.render({variable: item}) for item in task.loop]
                return [path for each in names for path in self.find(each, folders, kind, place)]
        return self.find(name, folders, kind, place)

    def find(self, name: Any, folders: list[str], kind: str, place: str) -> list[str]:
        """Returns every file that the name may mean."""
        name = os.path.expanduser(str(name))
        pattern = jinja.as_glob(name) if jinja.is_template(name) else glob.escape(name)
        if pattern is None:
            self.unknown.setdefault(place, "the file is chosen when it runs")
            return []
        places = [os.path.join(glob.escape(folder), sub, pattern) for folder in folders for sub in (kind, "")]
        found = sorted({os.path.realpath(path) for each in places for path in glob.glob(each)})
        if not found:
            self.unknown.setdefault(place, "a file that it names is not there yet")
        return found

    def read_vars_files(self, paths: list[str], place: str) -> None:
        for path in paths:
            if self.first_time("vars", path):
                with self.following(place, os.path.relpath(path)):
                    self.read_value(self.loader.load_from_file(path), os.path.relpath(path))

    def read_template(self, name: str, place: str) -> None:
        for path in self.find(name, self.folders, "templates", place):
            if not self.first_time("template", path):
                continue
            self.add_folder(os.path.dirname(path))
            shown = os.path.relpath(path)
            if os.path.getsize(path) > MAX_FILE:
                self.unknown.setdefault(shown, "it is above the size limit of 1 MiB")
                continue
            with self.following(shown, "the template"):
                text = pathlib.Path(self.loader.get_real_file(path)).read_text(encoding="utf-8", errors="replace")
                if text.startswith("#jinja2:") and "_string" in text.partition("\n")[0]:
                    self.unknown.setdefault(shown, "it has a syntax of its own")
                for read in jinja.reads(jinja.parse(text)):
                    self.note([read], f"{shown}:{read.line}")

    def read_value(self, value: Any, place: str) -> None:
        if isinstance(value, Mapping):
            for key, inner in value.items():
                self.read_value([key, inner], origin(value) or place)
        elif isinstance(value, (list, tuple, set)):
            for inner in value:
                self.read_value(inner, place)
        elif is_unsafe(value):
            self.note([jinja.Read("text", str(value), 1)], origin(value) or place)
        elif value is not None and not isinstance(value, (bool, int, float)):
            self.read_text(value, origin(value) or place)

    def read_text(self, value: Any, place: str) -> None:
        with self.following(place, "a value"):
            text = str(value)  # which decrypts a vaulted one
            if jinja.is_template(text) and self.first_time("text", text):
                self.note(jinja.reads(jinja.parse(text)), place)

    def read_expression(self, expression: Any, place: str) -> None:
        if not isinstance(expression, str):
            return
        place = origin(expression) or place
        if jinja.is_template(expression):
            self.read_value(expression, place)
            self.unknown.setdefault(place, "the expression is put together when it runs")
        else:
            self.read_text("{{ " + expression + " }}", place)

    def note(self, reads: Any, place: str) -> None:
        for read in reads:
            if read.kind == "text":
                with contextlib.suppress(jinja2.TemplateSyntaxError):  # it is then only text
                    if jinja.is_template(read.name):
                        self.note(jinja.reads(jinja.parse(read.name)), place)
            elif read.name is None:
                self.unknown.setdefault(place, f"the name of a {read.kind} is computed")
            elif read.kind == "variable":
                self.facts.setdefault(read.name, place)
            elif read.kind == "name":
                self.names.setdefault(read.name, place)
            elif read.kind == "template":
                self.templates.append((read.name, place))
            else:
                self.note_plugin(lookup_loader, read.name, None, place)

    def answer(self) -> dict[str, Any]:
        if C.CACHE_PLUGIN.rpartition(".")[2] != "memory":
            self.unknown["fact_caching"] = "other playbooks get these facts from the cache"
        return {
            "read": self.facts,
            "variables": sorted(self.variables),
            "unknown": sorted(f"{place}, where {why}" for place, why in self.unknown.items()),
        }


def fact_use(plays: list[Any], manager: Any, loader: Any) -> dict[str, Any]:
    reader = Reader(manager, loader)
    reader.read_plays(plays)
    return reader.answer()
