"""Finds, in Jinja's own parse of a template, the variables and the other templates that it reads."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import jinja2
from jinja2 import nodes

LOOKUP_FUNCTIONS = ("lookup", "query", "q")
# Facts that have no ansible_ in front of their names, whichever way they are read.
PLAIN_FACTS = ("ansible_", "facter_", "ohai_", "gather_subset", "module_setup", "discovered_interpreter")
DICT_METHODS = ("copy", "items", "keys", "values")


class Read(NamedTuple):
    """One thing that a template reads. Its name is None where that is known only when the play runs."""

    # "variable" for what may be a fact, "name" for any variable by its own name, "template", "lookup", or "text" for a
    # string that may be a template itself
    kind: str
    name: str | None
    line: int


def parse(text: str) -> nodes.Template:
    return jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols", "jinja2.ext.i18n"]).parse(text)


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def literal(node: Any) -> Any:
    return node.value if isinstance(node, nodes.Const) else None


def reads(node: Any) -> Iterator[Read]:
    keys, others = access_chain(node)
    if keys:
        yield from variable_reads(keys, node.lineno)
    elif isinstance(node, nodes.Filter) and (extracted := extraction(node)):
        yield from variable_reads(extracted, node.lineno)
        others = [node.node]
    else:
        others = list(node.iter_child_nodes())
        yield from own_reads(node)
    for other in others:
        yield from reads(other)


def own_reads(node: Any) -> Iterator[Read]:
    if isinstance(node, (nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)):
        yield Read("template", literal(node.template), node.lineno)
    elif isinstance(node, nodes.Const) and isinstance(node.value, str):
        yield Read("text", node.value, node.lineno)
    elif isinstance(node, nodes.Call) and isinstance(node.node, nodes.Name) and node.node.name in LOOKUP_FUNCTIONS:
        plugin, *terms = [literal(argument) for argument in node.args] or [None]
        own_syntax = any(keyword.key.endswith("_string") for keyword in node.kwargs)
        yield from lookup_reads(plugin, [None] if node.dyn_args or own_syntax else terms, node.lineno)


def lookup_reads(plugin: str | None, terms: list[Any], line: int) -> Iterator[Read]:
    yield Read("lookup", plugin, line)
    short = (plugin or "").rpartition(".")[2]
    for term in terms:
        if short == "template":
            yield Read("template", term, line)
        elif short == "vars":
            yield from variable_reads([term], line)
        elif short == "varnames":
            yield Read("variable", None, line)


def access_chain(node: Any) -> tuple[list[Any], list[Any]]:
    """Takes a.b['c'].get('d') apart into its keys, with None for a computed one. Also returns the expressions within."""
    keys: list[Any] = []
    inner: list[Any] = []
    while not isinstance(node, nodes.Name):
        if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr) and node.node.attr == "get" and node.args:
            keys.append(literal(node.args[0]))
            inner += node.args
            node = node.node.node
        elif isinstance(node, nodes.Getattr):
            keys.append(None if node.attr in DICT_METHODS else node.attr)
            node = node.node
        elif isinstance(node, nodes.Getitem):
            keys.append(literal(node.arg))
            inner.append(node.arg)
            node = node.node
        else:
            return [], []
    return ([node.name, *reversed(keys)] if node.ctx == "load" else []), inner


def extraction(node: Any) -> list[Any]:
    """Returns the keys of map('extract', hostvars, KEYS), the usual way to read one variable of many hosts."""
    arguments = node.args
    if node.name == "map" and len(arguments) == 3 and literal(arguments[0]) == "extract":
        keys = arguments[2].items if isinstance(arguments[2], nodes.List) else [arguments[2]]
        if access_chain(arguments[1])[0] == ["hostvars"] and all(literal(key) is not None for key in keys):
            return ["hostvars", None, *map(literal, keys)]
    return []


def variable_reads(keys: list[Any], line: int) -> Iterator[Read]:
    yield from (Read("variable", name, line) for name in variable_of(keys))
    while keys and isinstance(keys[0], str):
        yield Read("name", keys[0], line)
        keys = keys[{"vars": 1, "hostvars": 2}.get(keys[0], len(keys)) :]


def variable_of(keys: list[Any]) -> list[str | None]:
    """Returns the name under which setup would give what these keys lead to, if it may be a fact at all."""
    name, *rest = keys or [None]
    if name == "vars":
        return variable_of(rest)
    if name == "hostvars":
        return variable_of(rest[1:])
    if name == "ansible_facts":
        fact = rest[0] if rest and isinstance(rest[0], str) else None
        return [fact if fact is None or fact.startswith(PLAIN_FACTS) else "ansible_" + fact]
    if not isinstance(name, str):
        return [None]
    return [name] if name.startswith(PLAIN_FACTS) else []


def as_glob(text: str) -> str | None:
    """Turns a file name that depends only on facts, such as {{ ansible_os_family }}.yml, into a pattern that covers it."""
    body = parse(text).body
    if len(body) != 1 or not isinstance(body[0], nodes.Output):
        return None
    names = (node.name for node in body[0].find_all(nodes.Name))
    if not all(name.startswith("ansible_") for name in names):
        return None
    return "".join(part.data if isinstance(part, nodes.TemplateData) else "*" for part in body[0].nodes)
