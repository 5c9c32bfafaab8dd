"""Knows which of Ansible's functions do which kind of work, and has a clock time them.

A function that this Ansible lacks is left out, and its time counts for its caller. So a newer Ansible gives a coarser
profile, and never a failure. Nothing here changes an argument or a result.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from ansible.module_utils.common.yaml import HAS_LIBYAML

ACTION = "ansible.plugins.action:ActionBase"
ENGINE = "ansible._internal._templating._engine:TemplateEngine"
EXECUTOR = "ansible.executor.task_executor:TaskExecutor"
STRATEGY = "ansible.plugins.strategy:StrategyBase"
WORKER = "ansible.executor.process.worker:WorkerProcess"

# Each row has a kind of work, a module or MODULE:CLASS, and functions of that. record/parts.py says what the kinds count as.
FUNCTIONS = (
    ("fork", WORKER, "__init__"),
    ("variables", "ansible.vars.manager:VariableManager", "get_vars"),
    ("facts", "ansible.vars.manager", "namespace_facts clean_facts _clean_and_deprecate_top_level_facts"),
    ("facts", "ansible.executor.task_executor", "namespace_facts clean_facts"),
    ("fact-cache", "ansible.vars.fact_cache:FactCache", "__getitem__ __setitem__"),
    ("fact-cache", "ansible._internal._plugins._cache:PluginInterposer", "get set"),
    ("compile", "jinja2:Environment", "compile"),
    ("plugins", "ansible.plugins.loader:PluginLoader", "find_plugin_with_context"),
    ("plugins", "ansible.plugins.loader:Jinja2Loader", "get_with_context"),
    ("keywords", "ansible.playbook.task:Task", "post_validate"),
    ("keywords", "ansible.playbook.base:FieldAttributeBase", "squash"),
    ("keywords", "ansible.playbook.play_context:PlayContext", "set_task_and_variable_override post_validate update_vars"),
    ("keywords", EXECUTOR, "_get_connection _set_connection_options"),
    ("include", "ansible.playbook.included_file:IncludedFile", "process_include_results"),
    ("include", "ansible.playbook.role_include:IncludeRole", "get_block_list"),
    ("include", "ansible.playbook.block:Block", "filter_tagged_tasks"),
    ("include", "ansible.executor.play_iterator:PlayIterator", "add_tasks"),
    ("include", STRATEGY, "_load_included_file _copy_included_file"),
    ("include", "ansible.playbook:Playbook", "_load_playbook_data"),
    ("scheduling", "ansible.executor.play_iterator:PlayIterator", "__init__ get_next_task_for_host"),
    ("scheduling", STRATEGY, "_execute_meta"),
    ("results", "ansible.executor.task_queue_manager:FinalQueue", "send_callback"),
    ("idle", STRATEGY, "_wait_on_pending_results"),
    ("action", EXECUTOR, "run"),
    ("build", ACTION, "_configure_module"),
    ("execute", ACTION, "_execute_module"),
    ("prepare", ACTION, "_make_tmp_path _fixup_perms2 _remote_expand_user _transfer_data"),
    ("cleanup", ACTION, "_remove_tmp_path"),
    ("connection", "ansible.executor.task_executor", "start_connection"),
    ("polling", EXECUTOR, "_poll_async_result"),
    ("pause", "ansible.utils.display:Display", "do_var_prompt"),
    ("vault", "ansible.parsing.vault:VaultLib", "decrypt_and_get_vault_id"),
)
STARTING_WORKER = ("fork", "start")
CALLBACK_METHOD = re.compile(r"(v2_)?(runner_|playbook_)?(item_)?(on_|retry)")
CONNECTION_METHODS = ("exec_command", "put_file", "fetch_file", "reset")


def find(place: str) -> Any:
    module, _, name = place.partition(":")
    with contextlib.suppress(ImportError, AttributeError):
        return getattr(importlib.import_module(module), name) if name else importlib.import_module(module)
    return None


def replace(owner: Any, name: str, make: Callable[[Any], Any]) -> None:
    """Puts what make makes of a function in its place, if there is such a function."""
    function = inspect.getattr_static(owner, name, None)
    if isinstance(function, staticmethod):
        setattr(owner, name, staticmethod(make(function.__func__)))
    elif inspect.isfunction(function):
        setattr(owner, name, make(function))


def plugin_name(plugin: Any) -> str:
    return type(plugin).__module__.rpartition(".")[2]


class Watch:
    """Has a clock time Ansible's work, and keeps what the calls show beside their times."""

    def __init__(self, clock: Any, on_wait: Callable[[], None], on_run_here: Callable[[Any], None]) -> None:
        """on_wait is called before what may take long, and on_run_here with the span of a task that needed no worker."""
        self.clock, self.on_wait, self.on_run_here = clock, on_wait, on_run_here
        # These are of the task that was last started.
        self.task: Any = None
        self.variables: Any = {}
        self.connection: Any = None
        self.false_condition: Any = None
        self.shared: bool | None = None
        # The plugin that has read each inventory source, and the source that is being read.
        self.inventory_plugins: dict[str, str] = {}
        self.source = ""
        # The names and seconds of the callbacks that another thread has run, as it does for a loop's items.
        self.other_callbacks: list[tuple[str, float]] = []
        # The classes of connections, and the ids of callbacks, that are timed already.
        self.timed: set[Any] = set()

    def time(self, owner: Any, name: str, label: Any) -> None:
        if getattr(getattr(owner, name, None), "eetune_clock", None) is not self.clock:
            replace(owner, name, lambda function: self.clock.timed(function, label))

    def install(self) -> None:
        for kind, place, names in FUNCTIONS:
            for name in names.split():
                self.time(find(place), name, (kind, ""))
        for place, name, label in (
            (STRATEGY, "_queue_task", self.queueing),
            (STRATEGY, "_process_pending_results", self.taking_results),
            (ACTION, "__init__", self.making_action),
            ("ansible.executor.task_queue_manager:TaskQueueManager", "send_callback", self.sending_callback),
            ("ansible.parsing.dataloader:DataLoader", "load_from_file", lambda _, file_name, *a, **k: ("yaml", file_name)),
        ):
            self.time(find(place), name, label)
        if engine := find(ENGINE):
            replace(engine, "template", self.templating)
            self.time(engine, "evaluate_expression", ("template", ""))
        else:
            replace(find("ansible.template:Templar"), "do_template", self.templating)
            self.time(find("ansible.template:Templar"), "__init__", ("template", ""))
        if not HAS_LIBYAML:  # then even the documentation of plugins is slow to read
            self.time(find("yaml.constructor:BaseConstructor"), "get_single_data", ("yaml", ""))
        replace(find("ansible.plugins.loader:PluginLoader"), "get_with_context", self.loading_plugins)
        replace(find(ENGINE), "evaluate_conditional", self.checking_conditions)
        replace(find("ansible.playbook.conditional:Conditional"), "_check_conditional", self.checking_conditions)

    def templating(self, template: Any) -> Any:
        timed = self.clock.timed(template, lambda _, text, *a, **k: ("template", text))

        # Ansible passes every value that it reads, and few of them are templates.
        @functools.wraps(template)
        def choosing(*args: Any, **kwargs: Any) -> Any:
            return (timed if len(args) > 1 and isinstance(args[1], str) and "{" in args[1] else template)(*args, **kwargs)

        return choosing

    def queueing(self, _: Any, host: Any, task: Any, task_vars: Any, *args: Any, **kwargs: Any) -> Any:
        if self.task is None:  # only now have the speed-ups wrapped it, and one of them may start no worker
            replace(find(WORKER), "start", self.starting_workers)
        self.task, self.variables, self.false_condition = task, task_vars, None
        return ("idle", "")  # until a fork is free

    def taking_results(self, strategy: Any, *args: Any, **kwargs: Any) -> Any:
        """Ansible looks for results a thousand times a second, and mostly finds none."""
        return ("results", "") if strategy._results else None

    def starting_workers(self, start: Any) -> Any:
        timed = self.clock.timed(start, STARTING_WORKER)

        @functools.wraps(start)
        def starting(worker: Any) -> None:
            timed(worker)
            if worker.pid is None and (span := self.clock.open.inner.pop(STARTING_WORKER, None)):
                self.on_run_here(span)

        return starting

    def checking_conditions(self, check: Any) -> Any:
        timed = self.clock.timed(check, ("template", ""))

        @functools.wraps(check)
        def checking(owner: Any, /, conditional: Any, *args: Any, **kwargs: Any) -> Any:
            if not (holds := timed(owner, conditional, *args, **kwargs)):
                self.false_condition = conditional
            return holds

        return checking

    def loading_plugins(self, get: Any) -> Any:
        timed = self.clock.timed(get, ("plugins", ""))

        @functools.wraps(get)
        def loading(loader: Any, /, *args: Any, **kwargs: Any) -> Any:
            found = timed(loader, *args, **kwargs)
            with contextlib.suppress(Exception):
                if loader.subdir == "lookup_plugins":
                    self.time(type(found[0]), "run", self.looking_up)
                elif loader.subdir == "cache_plugins":  # since core 2.19, type() would give a proxy's class
                    for method in ("get", "set"):
                        self.time(found[0].__class__, method, lambda plugin, *a, **k: ("fact-cache", plugin_name(plugin)))
                elif loader.subdir == "inventory_plugins":
                    self.time(type(found[0]), "parse", self.reading_inventory)
                    self.time(type(found[0]), "get_host_variables", lambda *a, **k: ("inventory-host", self.source))
            return found

        return loading

    def looking_up(self, plugin: Any, *args: Any, **kwargs: Any) -> Any:
        name = plugin_name(plugin)
        if name in ("template", "items", "list"):  # their time is that of their templates
            return ("template", "")
        self.on_wait()
        return ("lookup", name)

    def making_action(self, _: Any, task: Any, connection: Any, *args: Any, **kwargs: Any) -> None:
        self.connection, plugin = connection, type(connection)
        if connection is None or plugin in self.timed:
            return
        self.timed.add(plugin)
        for name in CONNECTION_METHODS:
            self.time(plugin, name, functools.partial(self.connecting, name))
        self.time(plugin, "_bare_run", self.starting_ssh)
        # ssh has logged in when it has taken the module, and become has when Ansible stops reading its answers.
        for name in ("_send_initial_data", "_examine_output"):
            self.time(plugin, name, self.logging_in)

    def connecting(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        self.on_wait()
        return ("connection", method)

    def starting_ssh(self, _: Any, cmd: Any, *args: Any, **kwargs: Any) -> None:
        words = b" ".join(word for word in cmd if isinstance(word, bytes)).lower()
        self.shared = b"controlpersist" in words and not any(off in words for off in (b"controlmaster=no", b"controlpath=none"))

    def logging_in(self, *args: Any, **kwargs: Any) -> Any:
        self.clock.give_to(self.clock.open.enter(("login", "")))
        return ("login", "")

    def awaits_become(self) -> bool:
        """Another thread asks this about a command that has not ended."""
        frame = sys._current_frames().get(self.clock.thread)
        while frame and "states" not in frame.f_code.co_varnames:
            frame = frame.f_back
        with contextlib.suppress(KeyError, IndexError, TypeError):
            return bool(frame and frame.f_locals["states"][frame.f_locals["state"]] in ("awaiting_prompt", "awaiting_escalation"))
        return False

    def before_result(self, report: Callable[[], None]) -> None:
        """Ansible may end a worker as soon as it has the result, so that is the last moment for a report."""
        self.time(find("ansible.executor.task_queue_manager:FinalQueue"), "send_task_result", lambda *a, **k: report())

    def time_sleeps(self) -> None:
        """For workers only, as the main process sleeps all the time."""
        sleep = time.sleep

        def label(_: float) -> Any:
            self.on_wait()
            code = sys._getframe(2).f_code
            if code.co_filename.endswith("/task_executor.py"):
                return ({"_run_loop": "pause", "_poll_async_result": "poll"}.get(code.co_name, "retry"), "")
            return ("wait", "") if "/action/" in code.co_filename or "/action_plugins/" in code.co_filename else None

        time.sleep = self.clock.timed(sleep, label)

    def sending_callback(self, manager: Any, method_name: str, *args: Any, **kwargs: Any) -> Any:
        for plugin in (getattr(manager, "_stdout_callback", None), *manager._callback_plugins):
            if id(plugin) not in self.timed and hasattr(plugin, "v2_on_any"):
                self.timed.add(id(plugin))
                self.time_callback(plugin)
        return ("callback", "")

    def time_callback(self, plugin: Any) -> None:
        """Ansible tells by a callback's class which events it takes, so only the object is changed."""
        name, base = plugin_name(plugin), find("ansible.plugins.callback:CallbackBase")
        if name == "default" or type(plugin).__module__.endswith(".record.callback"):
            return
        for method in filter(CALLBACK_METHOD.match, dir(base)):
            own = getattr(type(plugin), method, None)
            if inspect.isfunction(own) and own is not getattr(base, method):
                setattr(plugin, method, self.timed_in_any_thread(getattr(plugin, method), name))

    def timed_in_any_thread(self, method: Any, name: str) -> Any:
        timed = self.clock.timed(method, ("callback", name))

        def calling(*args: Any, **kwargs: Any) -> Any:
            began = time.monotonic()
            try:
                return timed(*args, **kwargs)
            finally:
                if threading.get_ident() != self.clock.thread:
                    self.other_callbacks.append((name, time.monotonic() - began))

        return functools.wraps(method)(calling)

    def reading_inventory(self, plugin: Any, inventory: Any, loader: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        """Ansible tries plugins in turn, so the last one has read the source."""
        self.source = os.path.relpath(source) if os.path.exists(source) else ""
        self.inventory_plugins[self.source] = plugin_name(plugin)
        return ("inventory", self.source)
