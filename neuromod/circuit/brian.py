"""Importing Brian2 without letting it take over the process."""

import logging
import signal
import sys
import warnings
from functools import cache
from importlib import import_module
from typing import Any
from unittest.mock import patch


@cache
def brian2() -> Any:
    """Brian2, less the exception hook, Ctrl+C handler and warning capture that importing it installs."""
    with (
        warnings.catch_warnings(action="ignore"),
        patch.object(sys, "excepthook", sys.excepthook),
        patch.object(signal, "signal"),
        patch.object(logging, "captureWarnings"),
    ):
        return import_module("brian2")
