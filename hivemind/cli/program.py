"""What `hm` and `hmc` share: the common arguments, piped input, and how a run ends."""

from __future__ import annotations

import argparse
import os
import sys
import threading
from typing import Callable, NoReturn, Sequence

from hivemind import __version__
from hivemind.cli.output.screen import put, say
from hivemind.cli.output.view import emit
from hivemind.errors import Cancelled, HivemindError, UsageError, did_you_mean
from hivemind.request import ROUTES
from hivemind.storage import decode, is_binary
from hivemind.system.console import make_stdin_wait, prepare_streams, stdin_is_keyboard

MAX_INPUT_BYTES = 64 * 2**20
SHELLS = ("bash", "zsh", "fish")
EFFORTS: dict[str, bool | str] = {"on": True, "off": False, "low": "low", "medium": "medium", "high": "high"}

_SILENT_PIPE_SECONDS = 3
_CLOSED_PIPE = 141  # as a shell reports a program that SIGPIPE ended


class Parser(argparse.ArgumentParser):
    """The common options. Every other word is the prompt, which `parse` gives as one string, `prompt`."""

    def __init__(self, prog: str, description: str, epilog: str | None = None) -> None:
        usage = "%(prog)s [OPTION...] [PROMPT...]"
        super().__init__(prog, usage, description, epilog, formatter_class=_formatter, allow_abbrev=False)
        add = self.add_argument
        add("-r", "--route", choices=ROUTES, type=_route, metavar="ROUTE", help="quick, interactive or quality")
        add("-m", "--model", help="this model, on whichever machine has it")
        add("--think", choices=EFFORTS, metavar="EFFORT", help="on, off, low, medium or high, for models that think")
        add("--config", metavar="PATH", help="the config file")
        add("--json", action="store_true", help="print events, one JSON object a line")
        add("--completion", choices=SHELLS, metavar="SHELL", help="print the completion script for bash, zsh or fish")
        add("--version", action="version", version=f"%(prog)s {__version__}")

    def parse(self, argv: Sequence[str]) -> argparse.Namespace:
        end = argv.index("--") if "--" in argv else len(argv)
        args, words = self.parse_known_args(argv[:end])
        for word in words:
            if word.startswith("-") and word.lstrip("-")[:1].isalpha() and " " not in word:
                self._refuse(word.partition("=")[0])
        # A byte that the locale cannot decode arrives as a lone surrogate, which no server takes.
        args.prompt = " ".join([*words, *argv[end + 1 :]]).encode(errors="replace").decode()
        args.think = EFFORTS.get(args.think)
        return args

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")

    def _refuse(self, option: str) -> NoReturn:
        hint = did_you_mean(option, self._option_string_actions)
        hint = hint if hint.endswith("?") else f" See {self.prog} --help."
        raise UsageError(f"Unknown option {option}.{hint} If it is part of the prompt, put -- before the prompt.")


def run(parser: Parser, work: Callable[[argparse.Namespace], int], argv: Sequence[str] | None = None) -> int:
    """Do the work with the parsed arguments. Returns the exit status, having told the user of any failure."""
    argv = sys.argv[1:] if argv is None else argv
    as_json = "--json" in argv  # until the arguments are understood
    prepare_streams()
    try:
        try:
            args = parser.parse(argv)
            as_json = args.json
            status = _print_completion(parser, args.completion) if args.completion else work(args)
            sys.stdout.flush()
            return status
        except BrokenPipeError:
            raise
        except (HivemindError, OSError, KeyboardInterrupt) as error:
            failure = as_failure(error)
            report(failure, as_json)
            return failure.exit_status
    except OSError as error:
        # Nobody is listening. Python would try to flush once more as it exits, and complain.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return _CLOSED_PIPE if isinstance(error, BrokenPipeError) else 1


def as_failure(error: BaseException) -> HivemindError:
    if isinstance(error, OSError):
        return HivemindError(
            f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
        )
    return error if isinstance(error, HivemindError) else Cancelled("Stopped.")


def report(failure: HivemindError, as_json: bool = False) -> None:
    if as_json:
        emit("error", message=str(failure))
    say(str(failure), "dim" if isinstance(failure, Cancelled) else "red")
    sys.stdout.flush()


def read_piped() -> str:
    """The text on stdin, however long it takes to come. Empty if stdin is the keyboard."""
    if sys.stdin is None or stdin_is_keyboard():
        return ""
    make_stdin_wait()
    hint = "Waiting for piped input. If there is none, close it: add < " + os.devnull
    reminder = threading.Timer(_SILENT_PIPE_SECONDS, say, (hint, "dim"))
    reminder.daemon = True
    reminder.start()
    try:
        data = sys.stdin.buffer.read(1)
    finally:
        reminder.cancel()
    return as_text(data + sys.stdin.buffer.read(MAX_INPUT_BYTES), "The piped input") if data else ""


def as_text(data: bytes, name: str) -> str:
    """Input as a model should get it, whichever system saved it."""
    if len(data) > MAX_INPUT_BYTES:
        raise UsageError(f"{name} is over the limit of {MAX_INPUT_BYTES >> 20} MiB. Send a part of it.")
    text = decode(data)
    if is_binary(text):
        raise UsageError(f"{name} is binary, not text. Convert it to text, or attach it by name if it is an image.")
    return text.replace("\r\n", "\n")


def join_prompt(prompt: str, material: str) -> str:
    """The question goes last: small models follow it better, and a second one about the same text finds it cached."""
    return "\n\n".join(part.strip("\n") for part in (material, prompt) if part.strip())


def _route(word: str) -> str:
    if word not in ROUTES:
        raise UsageError(f'There is no route "{word}".{did_you_mean(word, ROUTES)}')
    return word


def _formatter(prog: str) -> argparse.HelpFormatter:
    """With no width given, argparse imports shutil and its compression modules for every argument added."""
    return argparse.RawDescriptionHelpFormatter(prog, max_help_position=28, width=100)


def _print_completion(parser: Parser, shell: str) -> int:
    from hivemind.cli.completion import completion_script

    put(completion_script(parser, shell))
    return 0
