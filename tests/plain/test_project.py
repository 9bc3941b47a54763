"""Rules that hold for the project as a whole."""

import ast
import re

import pytest

from hivemind.cli import hm, hmc, mcp
from hivemind.cli.chat.workbench import Workbench
from hivemind.config import SHAPE
from support.user import CHECKOUT

# A package may import itself, those on later rows, and the plain modules, which are everything else.
LAYERS = (("cli",), ("gateway", "mcp", "jobs"), ("agent",), ("fleet", "tools"), ("triage",), ("backends",))
DEPTH = {package: depth for depth, row in enumerate(LAYERS) for package in row}

SOURCES = {path.relative_to(CHECKOUT): ast.parse(path.read_bytes()) for path in CHECKOUT.glob("hivemind/**/*.py")}
PAGES = {path: path.read_text(encoding="utf-8") for path in (*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md"))}


def packages_imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from re.findall(r"^hivemind\.(\w+)", "\n".join(prefix + alias.name for alias in node.names), re.M)


def test_imports_run_one_way():
    upward = [
        f"{path} imports {package}"
        for path, tree in SOURCES.items()
        for package in packages_imported(tree)
        if package in DEPTH and package != path.parts[1] and DEPTH[package] <= DEPTH.get(path.parts[1], len(LAYERS))
    ]
    assert not upward


def test_only_the_command_line_prints_or_asks():
    talkers = {
        path
        for path, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("print", "input")
    }
    assert all(path.parts[1] == "cli" for path in talkers)


def is_documented(word):
    return any(re.search(rf"`[^`\n]*(?<![\w-]){re.escape(word)}(?![\w-])[^`\n]*`", page) for page in PAGES.values())


@pytest.mark.parametrize("program", [hm, hmc, mcp], ids=lambda module: module.__name__)
def test_every_option_is_documented(program):
    assert [option for option in program.parser()._option_string_actions if not is_documented(option)] == []


def test_every_chat_command_is_documented():
    assert [name for name in Workbench.commands if not any(f"`{name}" in page for page in PAGES.values())] == []


def keys_of(shape):
    if isinstance(shape, list):
        yield from keys_of(shape[0])
    elif isinstance(shape, dict):
        for key, inner in shape.items():
            yield from ([] if key is str else [key.rstrip("?")])
            yield from keys_of(inner)


def test_every_config_key_is_documented():
    assert [key for key in keys_of(SHAPE) if not is_documented(key)] == []


def test_every_link_in_the_manual_leads_somewhere():
    links = [(path, link) for path, page in PAGES.items() for link in re.findall(r"\]\((?!http)([^)#]+)", page)]
    assert links and [(path.name, link) for path, link in links if not (path.parent / link).exists()] == []
