import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind.cli.output.highlight import highlight
from hivemind.cli.output.markdown import Markdown, code_blocks
from hivemind.cli.output.screen import width


class Screen(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True, scope="module")
def colour_terminal():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TERM", "xterm")
        patch.delenv("NO_COLOR", raising=False)
        yield


def rendered(*pieces, end=True):
    screen = Screen()
    markdown = Markdown(screen)
    for piece in pieces:
        markdown.add(piece)
    if end:
        markdown.end()
    return screen.getvalue()


def plain(*pieces, **settings):
    return re.sub(r"\x1b\[[\d;]*m", "", rendered(*pieces, **settings))


def test_marks_become_styles():
    assert rendered("**b** *i* `c`") == "\x1b[1mb\x1b[0m \x1b[3mi\x1b[0m \x1b[36mc\x1b[0m\n"
    assert plain(*"**.env**, **/usr/bin** 这是**重点**吗") == ".env, /usr/bin 这是重点吗\n"
    source = "## Steps\r\n\r\n\r\n1. one\n   - two\n> see [the page](https://example.org/a)\n"
    assert plain(source) == "Steps\n\n1. one\n   • two\n│ see the page (https://example.org/a)\n"


@pytest.mark.parametrize(
    "line",
    [
        "def f(*args, **kwargs): return __name__",
        "a*b*c and 2 ** 8 and x * y * z",
        "rm *.tmp *.bak, then ls src/**/*.py",
        "ignore **/build,**/dist and **/*.py",
        "int *p, *q;",
        "cd ~/a ~/b and rows[i](x) [1, 2]",
        "an `unclosed span and **another",
        r"C:\*\temp\*",
        "#include <stdio.h>",
    ],
)
def test_code_outside_backticks_keeps_every_character(line):
    assert plain(*line) == f"{line}\n"


def test_a_code_block_can_be_copied_as_it_was_written():
    code = "# not a heading\n\tx = '**y**'  # `z`\n\n\n```\n" + "long " * 60
    assert plain(f"````python\n{code}\n````\n").split("\n")[1:-2] == code.split("\n")
    assert code_blocks(f"Try:\n````python\n{code}\n````\nor\n  ```\n  ls\n  ```") == [code, "ls"]


def test_text_appears_before_its_line_ends():
    assert plain("The quick bro", end=False) == "The quick"
    assert plain("The **quick bro", end=False) == "The"
    assert len(plain("The **quick " + "brown " * 100, end=False)) > 500


@pytest.mark.parametrize("word", ["lorem ", "漢字"])
def test_long_lines_wrap_under_their_bullet(word):
    lines = plain("- " + word * 60).splitlines()
    assert len(lines) > 2 and all(70 < width(line) <= 80 for line in lines[:-1])
    assert all(re.match(r"  \w", line) for line in lines[1:])


def test_a_command_is_never_broken_across_lines():
    command = "find . -name a" + " -o -name b" * 12
    assert plain(*command) == f"{command}\n" and command in plain(*f"Run `{command}` there.")


def test_a_table_is_aligned_or_if_too_wide_becomes_a_list():
    table = "| name | n |\n|---|--:|\n| `世界` | 1 |\n| b | 200 |\n"
    assert plain(table) == "name    n\n────  ───\n世界    1\nb     200\n"
    wide = plain(table.replace("| b |", f"| {'bee ' * 20}|") + "After.")
    assert wide == f"• name: 世界\n  • n: 1\n• name:{' bee' * 18}\n  bee bee\n  • n: 200\nAfter.\n"


def test_no_color_leaves_no_escape_code_and_keeps_code_apart(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert rendered("# Run `ls` **now**") == "Run `ls` now\n"


PARTS = [*"*`~#>-|[]()\n\n\r\t  1.a世\x1b\x07\x9b\u202e", "**", "```", "word", "](https://a.b)", "|---|\n", "x" * 90]
documents = st.lists(st.sampled_from(PARTS), max_size=40).map("".join)


@given(documents, st.integers(1, 7))
def test_how_the_text_was_cut_into_tokens_makes_no_difference(text, size):
    assert plain(*(text[at : at + size] for at in range(0, len(text), size))) == plain(text)


@given(documents)
def test_no_word_is_lost_and_no_control_gets_through(text):
    out = plain(text)
    assert out.count("世") == text.count("世")
    assert not set(out) & set("\x1b\x07\r\x9b\u202e")


@given(st.text("def #\"'\\/-1x ", max_size=30), st.sampled_from(["python", "js", "sql", "diff", "other"]))
def test_highlighting_changes_no_character(line, language):
    assert "".join(text for text, _ in highlight(line, language)) == line
