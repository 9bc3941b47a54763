"""The parts of the line editor that need no terminal."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind.cli.keyboard.buffer import Buffer, lay_out
from hivemind.cli.keyboard.history import History
from hivemind.cli.keyboard.keys import Key, parse_keys
from hivemind.cli.keyboard.suggest import suggest
from hivemind.cli.output.screen import width


@pytest.mark.parametrize(
    ("burst", "keys"),
    [
        ("ls\r", [Key("text", "ls"), Key("enter")]),
        ("ls\r\n", [Key("text", "ls"), Key("enter")]),
        ("/he\t", [Key("text", "/he"), Key("tab")]),
        ("a\r\n\tb\r", [Key("text", "a\n\tb\n")]),
        ("\x1b[200~a\r\x03\x1b[201~\r", [Key("text", "a\n\x03"), Key("enter")]),
        ("\x1b[1;5D\x1b[15~\x1bOA\x1b\r\x1b", [Key("word-left"), Key("up"), Key("newline"), Key("escape")]),
    ],
)
def test_keys_and_pastes_are_told_apart(burst, keys):
    assert parse_keys(burst) == keys


@given(st.text("a \t\n/!世\x03\x1b[", max_size=20))
def test_a_bracketed_paste_is_only_ever_text(text):
    assert parse_keys(f"\x1b[200~{text}\x1b[201~") == [Key("text", text)]


@pytest.mark.parametrize(
    ("text", "keys", "result"),
    [
        ("one two", "cut-word-left home yank", "two|one "),
        ("see @src/a-b.py ", "cut-to-space", "see |"),
        ("one two", "word-left left cut-to-end", "one|"),
        ("one\ntwo", "left cut-to-start backspace", "one|o"),
        ("one two", "home word-right delete undo", "one| two"),
        ("cafe\u0301", "backspace", "caf|"),
    ],
)
def test_editing_keys(text, keys, result):
    buffer = Buffer(text)
    for key in keys.split():
        buffer.press(key)
    assert f"{buffer.text[: buffer.cursor]}|{buffer.text[buffer.cursor :]}" == result


texts = st.text("ab 世\n\t\x1b\u0301", max_size=60)


@given(texts, texts, st.integers(8, 20), st.integers(1, 6))
def test_the_rows_fit_the_screen_and_hold_the_cursor(before, after, columns, height):
    rows, row, column = lay_out(before, f"X{after}", columns, height)
    assert len(rows) <= height and all(width(text) < columns and "\x1b" not in text for text in rows)
    assert width(rows[row].partition("X")[0]) == column and "X" in rows[row]


def test_history_is_private_bounded_and_survives_damage(tmp_path):
    path = tmp_path / "history.jsonl"
    history = History(path)
    for entry in ("two\nlines", "two\nlines", " a secret"):
        history.add(entry)
    assert path.stat().st_mode & 0o077 == 0
    path.write_bytes(b'"old"\n' * 3000 + b'"cut sho\n[1]\n\xff\n' + path.read_bytes())
    assert History(path).entries[-2:] == ["old", "two\nlines"]
    assert len(path.read_bytes().splitlines()) == 1000


@pytest.mark.parametrize(
    ("text", "start", "words"),
    [
        ("/", 0, ["/m", "/quit"]),
        ("/m coder", 3, ["qwen-coder:7b"]),
        ("see @sr", 4, ["@src/"]),
        ("see @src/", 4, ['@"src/my notes.txt"', "@src/parser.py"]),
        ("see @pars", 4, ["@src/parser.py"]),
        ("!cat src/p", 5, ["src/parser.py"]),
        ("mail me@sr", 5, []),
    ],
)
def test_tab_offers(user, monkeypatch, text, start, words):
    for name in ("src/parser.py", "src/my notes.txt", "src/.hidden"):
        user.write(name, "")
    monkeypatch.chdir(user.project)
    commands = {"/m": lambda: ["phi4", "qwen-coder:7b"], "/quit": list}
    assert suggest(text, commands, lambda: ["src/parser.py"]) == (start, words)
