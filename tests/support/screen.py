"""What a terminal shows for the bytes that it was sent, and a user who types at one."""

import re
import unicodedata

from support.user import eventually


def shown(raw, columns=100):
    """The lines on a screen of endless height, and the cursor's row and column."""
    rows, row, column = [[]], 0, 0
    for count, command, character in re.findall(r"\x1b\[([\d;?]*)([A-Za-z])|(.)", raw, re.DOTALL):
        if command in ("A", "C"):
            row, column = (row - int(count), column) if command == "A" else (row, column + int(count))
        elif command in ("J", "K"):
            del rows[row][column:]
            del rows[row + 1 if command == "J" else len(rows) :]
        elif character in ("\r", "\n"):
            row, column = row + (character == "\n"), 0
        elif character:
            cells = [character] + [""] * (unicodedata.east_asian_width(character) in "WF")
            if column + len(cells) > columns:
                row, column = row + 1, 0
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row] += " " * (column - len(rows[row]))
            rows[row][column : column + len(cells)] = cells
            column += len(cells)
        rows += [[] for _ in range(row + 1 - len(rows))]
    return ["".join(cells).rstrip() for cells in rows], (row, column)


def at_prompt(terminal, label="You:"):
    """Wait until the cursor stands after this label on an otherwise empty line, with all that was sent consumed."""

    def ready():
        terminal.read(0.005)
        return label in terminal.text[terminal.position :] and terminal.text.rstrip(" ").endswith(label)

    eventually(ready, lambda: f"{label!r} at the end of {terminal.text!r}")
    terminal.position = len(terminal.text)


def enter(terminal, *entries, label="You:"):
    for entry in entries:
        at_prompt(terminal, label)
        terminal.press(f"{entry}\r")
        terminal.expect("\n")


def leave(terminal):
    at_prompt(terminal)
    terminal.press("\x04")
    assert terminal.wait() == 0
