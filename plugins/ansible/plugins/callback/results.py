"""Hands each task's result to eetune."""

from ..plugin_utils.record.results import CallbackModule

__all__ = ["CallbackModule"]
