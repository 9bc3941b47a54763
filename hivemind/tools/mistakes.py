"""What small models get wrong in the text that they write."""

from __future__ import annotations

import json
import re
import sys
import warnings

from hivemind.tools.table import ToolError

_MAX_PARSED_CHARS = 1_000_000
_MAX_COMMENT_CHARS = 160

# Dots at the start make a comment too, unless they are JavaScript's `...rest`.
_COMMENT = re.compile(
    r"(?:#|//|\{?/\*|<!--|--|;|%|\"\"\"|[\[(]?(?:\.\.\.|…)(?![\w.]+\W*$)|[\[(<](?=rest |remain))", re.IGNORECASE
)
_ONLY_DOTS = re.compile(r"(?:#|//|\{?/\*|<!--) ?(?:\.\.\.|…) ?(?:\*/\}?|-->)?")
_PART = r"(?:code|file|content|implementation|function|method|class|import|line|logic|test|setting|component|section)"
_STANDS_FOR_MORE = re.compile(
    rf"""(?:\.\.\.|…).*\b(?:rest|existing|previous|remain\w*|other|same|unchanged|omitted|original)\b
    | ^\W*(?:(?:the|keep|your|all)\ )?(?:rest|remain\w*|existing|previous|other|unchanged|original)\b.*(?:\.\.\.|…)
    | ^\W*(?:the\ )?(?:rest|remainder)\ of\ (?:\w+\ ){{0,2}}{_PART}\w*(?:\ (?:goes\ )?here|\ as\ before)?\W*$
    | ^\W*(?:keep\ |your\ )?(?:the\ )?(?:existing|previous|original)\ code(?:\ goes)?(?:\ here)?\W*$
    | \b(?:rest|everything\ else|(?:other|remaining|existing|previous)\ {_PART}\w*)\b.*
      \b(?:unchanged|the\ same|as\ before|as\ is|omitted)\W*$
    | \b(?:omitted|truncated)\ for\ brevity | ^\W*(?:unchanged|same\ as\ before)\W*$""",
    re.IGNORECASE | re.VERBOSE,
)


def refuse_placeholders(old: str, new: str) -> None:
    """Refuse a new text that drops lines and has a comment such as "... rest unchanged ..." in their place."""
    had, has = ({line.strip() for line in text.split("\n")} - {""} for text in (old, new))
    if not had - has:
        return
    for line in sorted(has - had):
        is_comment = len(line) <= _MAX_COMMENT_CHARS and _COMMENT.match(line)
        if is_comment and (_STANDS_FOR_MORE.search(line) or (len(has) < len(had) and _ONLY_DOTS.fullmatch(line))):
            raise ToolError(
                f'Nothing was changed: "{line}" is a placeholder, and the lines that it stands for would be lost. '
                "Use edit_file on just the lines that change."
            )


def refuse_line_numbers(old: str, new: str) -> None:
    """Refuse a file written back with the numbers that read_file put before its lines."""
    had = set(old.split("\n"))
    copied = [line for line, rest in re.findall(r"(?m)^(\d+\|(.+))$", new) if rest in had and line not in had]
    if len(copied) > 1 and 2 * len(copied) >= len(had):
        raise ToolError(f'Nothing was changed: line numbers, as in "{copied[0][:60]}", are no part of the file.')


def syntax_warning(name: str, old: str, new: str) -> str:
    """A sentence if the new text is broken. Not if the old one was too: it may be a dialect, or a newer Python."""
    problem = _syntax_error(name, new)
    if not problem or (old.strip() and _syntax_error(name, old)):
        return ""
    return f" But it now has a syntax error{problem}. Fix that next."


def _syntax_error(name: str, text: str) -> str:
    if len(text) > _MAX_PARSED_CHARS:
        return ""
    try:
        if name.endswith((".py", ".pyi")):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                compile(text.lstrip("\ufeff"), "", "exec", dont_inherit=True)  # parsing alone lets a stray return by
        elif name.endswith(".json") and text.strip():
            json.loads(text.lstrip("\ufeff"))
    except SyntaxError as error:
        return f" for Python {sys.version_info[0]}.{sys.version_info[1]}{_at(text, error.lineno or 1, error.msg)}"
    except json.JSONDecodeError as error:
        return _at(text, error.lineno, error.msg)
    except (ValueError, RecursionError, MemoryError):  # nested too deeply to tell
        pass
    return ""


def _at(text: str, number: int, message: str) -> str:
    line = "".join(text.split("\n")[number - 1 : number]).strip()[:_MAX_COMMENT_CHARS]
    return f" on line {number} ({message})" + (f": `{line}`" if line else "")
