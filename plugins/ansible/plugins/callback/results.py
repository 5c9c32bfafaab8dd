"""Hands each task's result to eetune."""

from ..plugin_utils.trial.results import CallbackModule

__all__ = ["CallbackModule"]
