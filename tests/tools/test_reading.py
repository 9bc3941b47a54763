"""Reading, listing and searching."""

import os
import re
from fnmatch import fnmatchcase

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from hivemind.tools import searching, workspace
from hivemind.tools.globs import Glob
from hivemind.tools.literals import required_literals


def create(user, *names, content="word\n"):
    for name in names:
        user.write(name, content)


def test_a_long_file_is_read_in_pieces_that_join_up(user, tools):
    lines = [f"line {n}" for n in range(400)]
    user.write("a.txt", "\r\n".join(lines).encode("utf-16"))
    tools.max_chars, seen, offset = 1000, [], 1
    while offset:
        text = tools.ok("read_file", path="a.txt", offset=offset)
        assert len(text) <= 1000
        seen += re.findall(r"(?m)^\d+\|(.*)", text)
        offset = int(text.rpartition("offset=")[2][:-1]) if "offset=" in text else None
    assert seen == lines


def test_offset_and_limit(user, tools):
    user.write("a.txt", "a\nb\nc\n")
    assert tools.ok("read_file", path="a.txt", offset=2, limit=1) == "2|b\n[lines 2-2 of 3; read on with offset=3]"
    assert tools.ok("read_file", path="a.txt", offset=0, limit=None) == "1|a\n2|b\n3|c"
    assert tools.ok("read_file", path="a.txt", offset=-1) == "3|c"
    assert "ends at line 3" in tools.refused("read_file", path="a.txt", offset=4)


def test_what_cannot_be_shown_whole_says_so(user, tools):
    user.write("min.js", "x" * 300_000 + "word" + "y" * 300_000 + "\nnext")
    assert "line 1 is cut" in tools.ok("read_file", path="min.js")
    found = tools.ok("search_files", pattern="word")
    assert "xwordy" in found and "cut" in found and len(found) < 300
    with open(user.project / "min.js", "ab") as file:
        file.truncate(workspace.MAX_FILE_BYTES + 1)
    assert "head, tail or grep" in tools.refused("read_file", path="min.js")
    assert "min.js was not searched" in tools.ok("search_files", pattern="word")


@pytest.mark.parametrize("wrong", ["parser.py", "lib/parser.py", "src/parsr.py", "src\\Parser.py", "src/parser.js"])
def test_a_wrong_path_names_the_closest_file(user, tools, wrong):
    create(user, "src/parser.py", *(f"src/other{n}.txt" for n in range(60)))
    assert "Did you mean src/parser.py?" in tools.refused("read_file", path=wrong)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*", [".hidden", "a.py", "app/", "src/"]),
        ("*.py", ["a.py", "[more in subfolders: use **/*.py]"]),
        ("*.c", ["src/deep/c.c"]),
        ("c.c", ["src/deep/c.c"]),
        ("**/*.py", ["a.py", "src/b.py"]),
        ("**.py", ["a.py", "src/b.py"]),
        ("./src/*", ["src/b.py", "src/deep/"]),
        ("src", ["src/b.py", "src/deep/c.c"]),
        ("src/", ["src/b.py", "src/deep/c.c"]),
        ("*/b.p?", ["src/b.py"]),
        ("src/**/*.{c,py}", ["src/b.py", "src/deep/c.c"]),
        ("**/[a-b].py", ["a.py", "src/b.py"]),
        ("app/[id]/*", ["app/[id]/page.ts"]),
        ("app/[id]/page.ts", ["app/[id]/page.ts"]),
    ],
)
def test_globs(user, tools, pattern, expected):
    create(user, "a.py", ".hidden", "src/b.py", "src/deep/c.c", "app/[id]/page.ts", ".git/x.py", ".hivemind/y.py")
    assert tools.listed(pattern) == expected


def test_long_results_say_that_there_is_more(user, tools):
    create(user, *(f"file{n}.txt" for n in range(100)))
    tools.max_chars = 600
    for text in (tools.ok("list_files", pattern="*"), tools.ok("search_files", pattern="word")):
        assert len(text) <= 600 and "only the first" in text


IGNORE = "*.log\n!keep.log\n/top.txt\nout/\ndocs/**/draft*\n\\#hash\n# comment\nspace.txt  \n[ab].o\n"
TREE = (
    *("a.log", "keep.log", "lib/keep.log", "lib/b.log", "top.txt", "lib/top.txt", "out/keep.log", "lib/out", "#hash"),
    *("docs/draft.md", "docs/x/y/draft2", "docs/final.md", "space.txt", "a.o", "c.o", "lib/own.txt", "mine", "ours"),
)


def gits_view(user):
    return sorted(user.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1])


def test_what_is_left_out_is_what_git_ignores(user, tools):
    user.git("init", "-q")
    create(user, *TREE)
    user.write(".gitignore", ("\ufeff" + IGNORE).replace("\n", "\r\n"))
    user.write("lib/.gitignore", "own.txt\n!b.log\n")
    user.write(".git/info/exclude", "ours\n")
    (user.home / "ignores").write_text("mine\n")
    user.git("config", "--global", "core.excludesFile", "~/ignores")
    user.git("add", "--force", "out/keep.log")
    assert tools.listed() == gits_view(user)
    searched = sorted(line.partition(":")[0] for line in tools.ok("search_files", pattern="^word").split("\n"))
    assert searched == [name for name in gits_view(user) if ".gitignore" not in name]


segments = st.sampled_from(["a", "b", "*", "**", "a*", "*b", "?", "[!a]"])
rules = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "", "!", "/"]),
    st.lists(segments, min_size=1, max_size=3).map("/".join),
    st.sampled_from(["", "/"]),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(rules, max_size=3))
def test_any_rules_are_read_as_git_reads_them(user, tools, lines):
    if not (user.project / ".git").exists():
        user.git("init", "-q")
        create(user, "ab", "a/a", "a/b/a", "a/b/ab", "b/a/b", "b/b", "b/ab/a/b")
    user.write(".gitignore", "\n".join(lines))
    assert sorted(tools.toolbox.workspace.files(seconds=60)) == gits_view(user)


@pytest.mark.parametrize("in_a_repository", [False, True])
def test_it_works_without_git(user, tools, monkeypatch, in_a_repository):
    if in_a_repository:
        user.git("init", "-q")
    monkeypatch.setenv("PATH", str(user.bin))
    create(user, "a.txt", "b.log")
    user.write(".gitignore", "*.log\n.gitignore")
    assert tools.listed() == ["a.txt"]
    assert tools.ok("search_files", pattern="word") == "a.txt:1:word"


def test_clutter_is_left_out_unless_it_is_named(user, tools):
    create(user, "a.js", "node_modules/b/c.js")
    assert tools.listed() == ["a.js"]
    assert tools.listed("node_modules/**") == ["node_modules/b/c.js"]


def test_a_repository_around_the_project_counts_unless_it_ignores_the_project(user, tools):
    user.git("init", "-q", "..")
    create(user, "a.txt", "b.log")
    (user.folder / ".gitignore").write_text("*.log")
    assert tools.listed() == ["a.txt"]
    (user.folder / ".gitignore").write_text("*")
    assert tools.listed() == ["a.txt", "b.log"]


def test_nothing_of_the_project_is_run(user, tools):
    user.git("init", "-q")
    create(user, "a.log", "json.py", "re.py", content="open('ran', 'w')\n")
    user.write(".gitignore", "*.log")
    user.git("add", "--force", "a.log")
    user.git("config", "core.fsmonitor", "touch ran; false")
    assert "a.log" in tools.listed() and "a.log" in tools.ok("search_files", pattern="open")
    assert not (user.project / "ran").exists()


def test_search_reads_files_as_people_save_them(user, tools):
    user.write("a.txt", "one\r\nnaïve end\r\n".encode("utf-16"))
    user.write("b.txt", "\ufeffnaïve end\r\n")
    user.write("c.bin", "naïve end\n\0")
    user.write(os.fsdecode("d é.txt".encode()), "NAÏVE END")
    assert tools.ok("search_files", pattern="^naïve end$") == "a.txt:2:naïve end\nb.txt:1:naïve end"
    assert tools.ok("search_files", pattern="(?i)naïve end", path="d é.txt") == "d é.txt:1:NAÏVE END"
    assert tools.ok("search_files", pattern="(?i)e end").count("\n") == 2


def test_a_broken_pattern_is_taken_as_text(user, tools):
    user.write("a.py", "total(1)\n")
    assert tools.ok("search_files", pattern="total(").endswith("plain text]\na.py:1:total(1)")


def test_a_runaway_pattern_is_stopped(user, tools, monkeypatch):
    monkeypatch.setattr(searching, "TIME_LIMIT", 0.3)
    user.write("a.txt", "x" * 80)
    assert "simpler pattern" in tools.refused("search_files", pattern=r"(x+x+)+\d")


def test_no_glob_runs_away():
    assert Glob("*a" * 30 + "[b]").select("", ["a" * 200]) == []
    assert Glob("**/a/" * 30 + "[b]").select("a/" * 200, ["a"]) == []


@given(
    st.lists(st.sampled_from(["a", "b", "*", "?", "[ab]", "[!a]", "."]), max_size=6).map("".join),
    st.text("ab.", min_size=1),
)
def test_a_glob_for_a_name_agrees_with_fnmatch(pattern, name):
    assert bool(Glob(pattern).select("", [name])) == fnmatchcase(name, pattern)


PIECES = [
    *"ab.|?*+^{}]",
    "(",
    ")",
    "(?:",
    "(?!",
    "{0,2}",
    "{,1}",
    "[a|]",
    "[])]",
    r"\.",
    r"\b",
    r"\x61",
    r"\141",
    r"\)",
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@settings(max_examples=300, suppress_health_check=[HealthCheck.filter_too_much])
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_the_quick_test_for_a_literal_loses_no_match(pattern):
    try:
        regex = re.compile(pattern)
    except re.error:
        assume(False)
    for text in ("", "a", "b", "ab", "ba", "aab", "abb", "a.b", "a)", "{a}", "b]", "a|b"):
        assert not regex.search(text) or any(literal in text for literal in required_literals(pattern))


def test_a_search_sees_the_letters_that_a_read_shows(user, tools):
    user.write("menu", b"caf\xe9\r\n")
    assert tools.ok("search_files", pattern="café$") == "menu:1:café"
