"""Compiles each Jinja text once in a run. Ansible compiles it at every use, in every worker.

The code stays in memory, as a text may hold a secret. It is found by Jinja's own parse of the text, so that whatever gives a
text another meaning, such as its delimiters or its backslashes, also gives it other code.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import Any

import jinja2
from jinja2 import nodes

from ..core import workers
from ..core.hooks import Misfit, wrap
from ..fast import notes
from .channel import Channel

MOST_TEXTS = 50_000
# Beside the parse, Jinja's compiler reads these of an environment.
SETTINGS = ("optimized", "autoescape", "finalize", "is_async", "sandboxed", "intercepted_binops", "code_generator_class")
compiled: dict[bytes, Any] = {}


def install() -> None:
    keys = {key_of(jinja2.Environment(), text, ()) for text in ("{{a|min}}", "{{a|max}}", "{{b|max}}", "{{1|abs}}")}
    if len(keys) != 4 or b"" not in keys:
        raise Misfit("this Jinja's parse does not tell texts apart")
    channel = Channel()

    def compile_once(compile_text: Any, environment: Any, /, source: Any, *args: Any, **kwargs: Any) -> Any:
        key = key_of(environment, source, (args, kwargs))
        if key in compiled:
            notes.count("templates")
            return compiled[key]
        code = compile_text(environment, source, *args, **kwargs)
        if key and len(compiled) < MOST_TEXTS:
            compiled[key] = code
            channel.tell((key, code))
        return code

    def start(_worker: Any, fork: Callable[[], None]) -> None:
        compiled.update(channel.news())
        fork()

    workers.around_start(start)
    wrap(jinja2.Environment, "compile", compile_once, takes=("self", "source"))


def key_of(environment: Any, source: Any, arguments: Any) -> bytes:
    """It is empty for a text whose code must not be kept."""
    try:
        tree = environment.parse(source) if isinstance(source, str) else source
        every = list(tree.find_all(nodes.Node))
        calls = [node for node in every if isinstance(node, (nodes.Filter, nodes.Test))]
        # Jinja runs a filter on a constant while it compiles, and so would draw a random number once for all hosts.
        if any(may_be_constant(node.node) for node in calls):
            return b""
        functions = [(environment.filters if isinstance(node, nodes.Filter) else environment.tests)[node.name] for node in calls]
        passed = [getattr(function, "jinja_pass_arg", None) for function in functions]
        settings = [getattr(environment, name, None) for name in SETTINGS]
        return hashlib.sha256(ascii((tree, [node.lineno for node in every], passed, settings, arguments)).encode()).digest()
    except Exception:  # Jinja is about to report it in its own words
        return b""


def may_be_constant(node: Any) -> bool:
    if isinstance(node, (nodes.Name, nodes.Call)):
        return False
    if isinstance(node, (nodes.And, nodes.Or)):
        return may_be_constant(node.left)
    if isinstance(node, nodes.CondExpr):
        return may_be_constant(node.test)
    if isinstance(node, nodes.Compare):  # a chain may stop at its first comparison
        return may_be_constant(node.expr) and may_be_constant(node.ops[0].expr)
    return node is None or all(map(may_be_constant, node.iter_child_nodes()))
