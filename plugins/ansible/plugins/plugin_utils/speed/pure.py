"""Lists what is pure in Ansible and Jinja: it gives the same for the same, and changes nothing. The rest needs a worker."""

from __future__ import annotations

from typing import Any

from jinja2 import defaults, runtime

ACTIONS = {"assert", "debug", "fail", "set_fact"}
INCLUDES = {"include_role", "include_tasks"}
LOOKUPS = {"dict", "env", "first_found", "items", "list", "nested", "subelements", "together", "varnames", "vars"}
PLUGINS = {"action": ACTIONS, "lookup": LOOKUPS, "connection": {"ssh", "local"}, "become": {"sudo", "su"}, "shell": {"sh"}}
FILTERS = {*defaults.DEFAULT_FILTERS} - {"random"} | {
    "b64decode", "b64encode", "basename", "bool", "checksum", "combine", "comment", "dict2items", "difference", "dirname",
    "extract", "flatten", "from_json", "from_yaml", "hash", "human_readable", "human_to_bytes", "intersect", "items2dict",
    "mandatory", "md5", "path_join", "product", "quote", "regex_escape", "regex_findall", "regex_replace", "regex_search", "sha1",
    "split", "splitext", "subelements", "symmetric_difference", "ternary", "to_json", "to_nice_json", "to_nice_yaml", "to_yaml",
    "type_debug", "union", "urlsplit", "zip", "zip_longest",
}  # fmt: skip
TESTS = {*defaults.DEFAULT_TESTS} - {"filter", "test"} | {
    "all", "any", "change", "changed", "contains", "failed", "failure", "falsy", "finished", "match", "reachable", "regex",
    "search", "skip", "skipped", "started", "subset", "succeeded", "success", "successful", "superset", "truthy", "unreachable",
    "version", "version_compare",
}  # fmt: skip
METHODS = {"copy", "count", "get", "index", "items", "keys", "values"}
# The first three, and the function that stands for with_items and the like, come to a lookup plugin, which is judged by itself.
FUNCTIONS = ("lookup", "query", "q", "dict", "range", "undef")


def is_pure_call(context: Any, function: Any) -> bool:
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if isinstance(owner, str) or isinstance(owner, (dict, list, tuple)) and name in METHODS:
        return True
    if isinstance(function, (runtime.Macro, runtime.Undefined)) or name == "invoke_lookup":
        return True
    return any(function == context.get(each) for each in FUNCTIONS if name in (each, f"_{each}", "_query", "_query_lookup"))
