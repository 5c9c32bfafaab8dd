"""Tries the route of a task, in a trial of a cure."""

from ..plugin_utils.core.probe import RouteAction as ActionModule

__all__ = ["ActionModule"]
