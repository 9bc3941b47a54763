"""Edits land in one place or nowhere, and every other byte stays."""

import codecs
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind.tools.diff import unified_diff
from hivemind.tools.document import Document
from hivemind.tools.edits import edited
from hivemind.tools.lines import split_lines
from hivemind.tools.table import ToolError

LANDS = {
    "inside a line": ("x = f(1)\n", "f(1)", "g(2)", "x = g(2)\n"),
    "deleting a line": ("a\nb\nc\n", "b\n", "", "a\nc\n"),
    "deleting the whole text": ("a\n", "a\n", "", ""),
    "deleting sloppily": ("a\n  b\n  c\nd\n", "b\nc\n", "", "a\nd\n"),
    "the model's CRLF": ("a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n"),
    "trailing space stays on untouched lines": ("a \nb\t\nc\n", "a\nb\nc", "a\nB\nc", "a \nB\nc\n"),
    "blank lines around both": ("a\n  b\nc\n", "\n\nb\n\n", "\n\nB\n\n", "a\n  B\nc\n"),
    "too shallow": ("      a\n      b\n", "  a\n  b", "  a\n  if c:\n    b", "      a\n      if c:\n        b\n"),
    "one line too shallow": ("        a\n", "    a", "    a\n    b", "        a\n        b\n"),
    "too deep": ("a\nb\n", "    a\n    b", "    a\n    c", "a\nc\n"),
    "flattened": ("if a:\n    b\nc\n", "if a:\nb\nc", "if a:\nB\nc", "if a:\n    B\nc\n"),
    "only the old text is sloppy": ("    a\n    b\n", "a\nb", "    a\n    c", "    a\n    c\n"),
    "two spaces for four": ("if a:\n    b\n", "if a:\n  b", "if a:\n  if c:\n    b", "if a:\n    if c:\n        b\n"),
    "spaces for tabs": ("f {\n\ta\n}\n", "    a", "    if b {\n        a\n    }", "f {\n\tif b {\n\t\ta\n\t}\n}\n"),
    "two spaces for a tab": ("f {\n\ta\n}\n", "f {\n  a", "f {\n  g {\n    a\n  }", "f {\n\tg {\n\t\ta\n\t}\n}\n"),
    "tabs for spaces": ("if a:\n  b\n", "if a:\n\tb", "if a:\n\tb\n\tc", "if a:\n  b\n  c\n"),
    "new lines in a file of tabs": ("all:\n\tcc\n", "cc", "cc\n    ld", "all:\n\tcc\n\tld\n"),
    "numbers in both": ("a\n  b\n", "1|a\n2|  b", "1|a\n2|  c\n  d", "a\n  c\n  d\n"),
    "numbers in another style": ("a\n  b\n", "  1\ta\n  2\t  b", "a\n  c", "a\n  c\n"),
    "numbers and a space": ("a\n  b\n", "1| a\n2|   b", "1| a\n2|   c", "a\n  c\n"),
    "numbers in the new text only": ("a\nb\n", "b", "2|c\n3|d", "a\nc\nd\n"),
    "numbers that are data": ("7|ann\nann\n", "7|ann", "7|bob", "7|bob\nann\n"),
    "an exact fit wins": ("  a\n  b\na\nb\n", "a\nb", "c", "  a\n  b\nc\n"),
}


@pytest.mark.parametrize(("text", "old", "new", "expected"), LANDS.values(), ids=list(LANDS))
def test_an_edit_lands(text, old, new, expected):
    assert edited(text, old, new) == expected


@pytest.mark.parametrize(
    ("text", "old", "advice"),
    [
        ("a\nn = 1\nb\nn = 1\n", "n = 1", "2 places, on lines 2, 4"),
        ("aaa", "aa", "2 places"),
        (" a\n b\n\ta\n\tb\n", "a\nb", "on lines 1, 3"),
        ("one\nsize = count(items)\ntwo\n", "size = count(item)", "2|size = count(items)"),
        ("def area(r):\n    return 3 * r\n", "def area(radius):\n    return 3 * radius", "2|    return 3 * r"),
        ("alpha\n", "0123456789", "Use read_file"),
        ("a b\n", "\n\n\n", "not in the file"),
        ("the new words\n", "the old words", "made already"),
    ],
)
def test_an_edit_without_one_place_says_what_to_do(text, old, advice):
    with pytest.raises(ToolError, match=re.escape(advice)):
        edited(text, old, "the new words")


FORMS = {
    "crlf": "{}\r\n2\r\n".format,
    "mixed": "1\r\n{}\n3\r\n4\n".format,
    "the odd one out": "1\r\n{}\n3\r\n".format,
    "no end": "1\n{}".format,
    "odd breaks": "1\r2\f3\u2028\n{}\n".format,
}
ENCODINGS = {
    "utf-8": str.encode,
    "marked": lambda text: f"é{text}".encode("utf-8-sig"),
    "utf-16": lambda text: f"é{text}".encode("utf-16"),
    "big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "a stray byte": lambda text: b"\xff " + f"é{text}".encode(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_keeps_its_form(form, encoding):
    before, after = (ENCODINGS[encoding](FORMS[form](word)) for word in ("old", "nëw"))
    document = Document(before, "a")
    assert document.encode(edited(document.text, "old", "nëw")) == after
    assert not re.search("[\0\ufeff\udc80-\udcff]|\r\n", document.shown)


def test_latin_1_is_read_and_written_as_such(user, tools):
    path = user.write("a.txt", b"caf\xe9\n")
    assert tools.ok("read_file", path="a.txt") == "1|café"
    tools.ok("edit_file", path="a.txt", old_text="café", new_text="thé")
    assert "cannot hold" in tools.refused("edit_file", path="a.txt", old_text="thé", new_text="茶")
    assert path.read_bytes() == b"th\xe9\n"


def test_a_stray_byte_is_never_replaced_by_its_stand_in(user, tools):
    path = user.write("a.txt", "é".encode() + b"\xff\n")
    tools.refused("write_file", path="a.txt", content=tools.ok("read_file", path="a.txt")[2:] + "more")
    assert b"\xff" in path.read_bytes()


def test_a_whole_write_keeps_mark_line_ends_mode_and_link(user, tools):
    path = user.write("run.bat", codecs.BOM_UTF8 + b"a\r\n")
    path.chmod(0o750)
    (user.project / "link").symlink_to("run.bat")
    tools.ok("write_file", path="link", content="b\nc\n")
    assert path.read_bytes() == codecs.BOM_UTF8 + b"b\r\nc\r\n" and path.stat().st_mode & 0o777 == 0o750
    assert sorted(entry.name for entry in user.project.iterdir()) == ["link", "run.bat"]
    assert (user.project / "link").is_symlink()


def test_binary_and_read_only_files_are_left_alone(user, tools):
    user.write("a.png", b"\x89PNG\0\0")
    user.write("locked.txt", "x").chmod(0o444)
    assert "binary" in tools.refused("write_file", path="a.png", content="y")
    assert "read-only" in tools.refused("write_file", path="locked.txt", content="y")


@pytest.mark.parametrize(("path", "content"), [("a", "\ud83d"), ("a", "hidden\0"), ("src\new.py", "x")], ids=ascii)
def test_what_no_diff_could_show_truly_is_not_written(user, tools, path, content):
    tools.refused("write_file", path=path, content=content)
    assert list(user.project.iterdir()) == []


PROGRAM = "".join(f"step_{n}()\n" for n in range(30))


@pytest.mark.parametrize(
    "comment",
    [
        "# ... existing code ...",
        "// rest of the code remains the same",
        "/* other functions unchanged */",
        "<!-- Rest of the file -->",
        "... (remaining steps)",
        "# previous code here",
        "[rest of file omitted]",
        "# (omitted for brevity)",
        "# ...",
        "// ...",
    ],
)
def test_a_placeholder_replaces_nothing(user, tools, comment):
    path = user.write("a.txt", PROGRAM)
    assert "edit_file" in tools.refused("write_file", path="a.txt", content=f"step_0()\n    {comment}\n")
    tools.refused("edit_file", path="a.txt", old_text=PROGRAM, new_text=f"first()\n{comment}\n")
    assert path.read_text() == PROGRAM


@pytest.mark.parametrize(
    "line",
    [
        "# previous total",
        "# rest for a second",
        "# the other way is slower",
        "...rest,",
        "  ...other",
        "...",
        "# wait ...",
    ],
)
def test_a_line_that_only_resembles_one_is_written(user, tools, line):
    user.write("a.txt", PROGRAM)
    tools.ok("write_file", path="a.txt", content=f"step_0()\n{line}\n")


def test_a_file_is_not_written_back_with_its_line_numbers(user, tools):
    user.write("a.txt", PROGRAM)
    assert "line numbers" in tools.refused("write_file", path="a.txt", content=tools.ok("read_file", path="a.txt"))


def test_broken_syntax_is_reported_unless_it_was_broken_before(user, tools):
    user.write("a.py", "x = [1]\n")
    user.write("b.json", "// a dialect\n{}")
    assert "line 1" in tools.ok("edit_file", path="a.py", old_text="1]", new_text="1")
    assert "syntax error" in tools.ok("write_file", path="a.json", content="{'a': 1}")
    assert tools.ok("edit_file", path="b.json", old_text="{}", new_text="[]") == "Edited b.json."


def test_empty_old_text_fills_only_an_empty_file(user, tools):
    path = user.write("a.txt", "")
    tools.ok("edit_file", path="a.txt", old_text="", new_text="first")
    assert "write_file" in tools.refused("edit_file", path="a.txt", old_text="", new_text="second")
    assert path.read_text() == "first"


texts = st.text("ab1| \t\n", max_size=30)


@given(st.binary(max_size=30) | st.text("aé\r\n").map(str.encode))
def test_any_text_file_is_written_back_as_it_was(data):
    try:
        document = Document(data, "a")
    except ToolError as error:
        assert "binary" in str(error)
    else:
        assert document.encode(document.text) == data


@given(texts, texts.filter(bool), texts)
def test_an_edit_never_touches_what_it_does_not_name(middle, old, new):
    try:
        result = edited(f"HEAD \n{middle}\n TAIL", old, new)
    except ToolError as error:
        assert "Nothing was changed" in str(error)
    else:
        assert result.startswith("HEAD") and result.endswith("TAIL")


@given(st.lists(st.integers(0, 3), min_size=2, max_size=6), st.sampled_from(["\t", "  ", "    "]), st.data())
def test_a_changed_line_keeps_its_depth_however_the_model_indents(depths, unit, data):
    target = data.draw(st.integers(0, len(depths) - 1))

    def block(unit, less=0, changed=None):
        return "\n".join(f"{unit * (depth - less)}w{n}{'x' * (n == changed)};" for n, depth in enumerate(depths))

    old, new = block("    ", min(depths)), block("    ", min(depths), target)
    assert edited(block(unit), old, new) == block(unit, changed=target)


@given(*[st.text("ab\n", max_size=60)] * 2)
def test_the_diff_turns_the_old_text_into_the_new(old, new):
    lines, result, position = split_lines(old), [], 0
    diff = unified_diff("a", old.encode(), new.encode()).replace("\n\\ No newline at end of file\n", "\0\n")
    for line in split_lines(diff)[2:]:
        if line[0] == "@":
            start, count = map(int, re.match(r"@@ -(\d+),(\d+)", line).groups())
            result += lines[position : start - bool(count)]
            position = start - bool(count)
            continue
        text = line[1:].replace("\0\n", "")
        assert line[0] == "+" or lines[position] == text
        position += line[0] != "+"
        result += [text] * (line[0] != "-")
    assert "".join(result + lines[position:]) == new


@pytest.mark.parametrize(
    ("new", "result"),
    [
        ("x = 2\nreturn x", "def f():\n    x = 2\n    return x\n"),
        ("x = 2\n    return x", "def f():\n    x = 2\n    return x\n"),
        ("return 2\n\nf()", "def f():\n    return 2\n\nf()\n"),
    ],
)
def test_lines_added_to_a_bare_one_are_indented_only_if_python_needs_it(user, tools, new, result):
    path = user.write("a.py", "def f():\n    return 1\n")
    assert tools.ok("edit_file", path="a.py", old_text="return 1", new_text=new) == "Edited a.py."
    assert path.read_text() == result


def test_a_return_outside_a_function_is_a_syntax_error(tools):
    assert "outside function" in tools.ok("write_file", path="a.py", content="return 1\n")
