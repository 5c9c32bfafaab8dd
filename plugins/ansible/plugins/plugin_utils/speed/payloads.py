"""Keeps modules' payloads between runs. Ansible packs each anew in every run, which takes up to a second."""

from __future__ import annotations

import base64
import contextlib
import glob
import importlib
import io
import json
import os
import pathlib
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

from ansible import constants as C
from ansible.plugins.loader import module_utils_loader
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.utils.display import Display

from .. import cache
from ..core import building, plugins
from ..fast import notes

ZIP = re.compile(rb"UEsDB[A-Za-z0-9+/]+=*")
# Beside the zip, Ansible keeps a few words about the module.
MOST_BESIDE_ZIP = 4096


def install() -> None:
    building.around_building(build_once)


def inputs(module_path: str, collections: list[str]) -> str:
    """A digest of all that goes into a payload, beside Ansible's own files."""
    folders = [path for path in plugins.search_path(module_utils_loader, False) if not path.startswith(cache.CORE + os.sep)]
    for name in collections:
        root = importlib.import_module(f"ansible_collections.{name}").__path__[0]
        folders += [os.path.join(root, "plugins", "module_utils"), os.path.join(root, "meta")]
    # A module may import from a collection only if that is installed.
    paths = AnsibleCollectionConfig.collection_paths
    installed = sorted(each for path in paths for each in glob.glob(glob.escape(path) + "/ansible_collections/*/*"))
    files = [sorted(cache.sources(folder)) for folder in folders if os.path.isdir(folder)]
    return cache.digest((pathlib.Path(module_path).read_bytes(), files, installed if collections else []))


def build_once(module_path: str, build: Callable[[], bytes]) -> None:
    entry = "payload-" + cache.digest(module_path)
    seen = pathlib.Path(C.DEFAULT_LOCAL_TMP, "eetune-" + entry)
    if seen.exists() or not cache.folder():
        build()
        return
    with contextlib.suppress(OSError, ImportError):
        offer(module_path, entry)
    before = set(glob.glob(glob.escape(building.RUN_CACHE) + "/*"))
    with watching_warnings() as warnings:
        script = build()
    with contextlib.suppress(OSError, ImportError, ValueError, zipfile.BadZipFile):
        seen.touch()
        if (found := ZIP.search(script)) and not warnings:  # a kept payload would not warn again
            keep(module_path, entry, found[0], before)


def offer(module_path: str, entry: str) -> None:
    """Puts a kept payload where Ansible looks, unless this run already has one of that name."""
    header, _, payload = (cache.read(entry) or b"").partition(b"\n")
    if payload and (about := json.loads(header))["inputs"] == inputs(module_path, about["collections"]):
        os.makedirs(building.RUN_CACHE, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=C.DEFAULT_LOCAL_TMP) as whole:
            whole.write(payload)
            whole.flush()
            os.link(whole.name, os.path.join(building.RUN_CACHE, about["name"]))
        notes.count("payloads")


def keep(module_path: str, entry: str, encoded_zip: bytes, there_before: set[str]) -> None:
    """Finding the zip in Ansible's folder, with none of the task's arguments, is what shows that this speed-up fits."""
    files = (pathlib.Path(path) for path in glob.glob(glob.escape(building.RUN_CACHE) + "/*") if not path.endswith("-part"))
    alike = (file for file in files if 0 <= file.stat().st_size - len(encoded_zip) <= MOST_BESIDE_ZIP)
    file = next((file for file in alike if encoded_zip in file.read_bytes()), None)
    if not file or b"ANSIBLE_MODULE_ARGS" in (payload := file.read_bytes()):
        notes.part_is_off("payloads", "this Ansible keeps its payloads in another way")
    elif str(file) not in there_before:
        names = zipfile.ZipFile(io.BytesIO(base64.b64decode(encoded_zip))).namelist()
        folders = (name.split("/") for name in names if name.startswith("ansible_collections/"))
        collections = sorted({".".join(parts[1:3]) for parts in folders if len(parts) > 3})
        about = {"name": file.name, "collections": collections, "inputs": inputs(module_path, collections)}
        cache.write(entry, json.dumps(about).encode() + b"\n" + payload)


@contextlib.contextmanager
def watching_warnings() -> Iterator[list[str]]:
    display, seen = Display(), []

    def watch(name: str) -> None:
        def watched(*args: Any, **kwargs: Any) -> Any:
            seen.append(name)
            return getattr(Display, name)(display, *args, **kwargs)

        setattr(display, name, watched)

    for name in ("warning", "deprecated"):
        watch(name)
    try:
        yield seen
    finally:
        del display.warning, display.deprecated
