"""Material that fits no context."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind.cli import big_input
from hivemind.cli.attachments import Attachment
from hivemind.errors import HivemindError, UsageError
from hivemind.fleet import Fleet
from hivemind.jobs.passages import cut, divide, whole
from hivemind.request import Request, estimate_tokens
from support.fake import MEDIUM, Fail, Model, Say

NARROW = [Model(MEDIUM.name, context=2048)]
LOG = "".join(f"row{n}. {'ALARM' + str(n) if n % 700 == 0 else 'the pump is running'}\n" for n in range(1500))
ALARMS = "ALARM0 ALARM700 ALARM1400"


def find_alarms(chat):
    return " ".join(re.findall(r"ALARM\d+", chat.text)) or "NOTHING."


def rows_read(*machines):
    chats = [chat for machine in machines for chat in machine.chats if chat.outcome == "finished"]
    return {row for chat in chats for row in re.findall(r"row\d+\.", chat.text)}


def notes_for(user, *machines):
    request = Request([{"role": "user", "content": "unused"}])
    sources = [Attachment("pump.log", LOG)]
    request, has_gaps = big_input.read_in_parts(Fleet(user.configure(*machines)), request, "Alarms?", sources, False)
    return request.messages[-1]["content"], has_gaps


@given(st.text("ab1 .\n語", max_size=400), st.integers(1, 40))
def test_pieces_fit_and_add_up_to_the_text_with_the_right_line_numbers(text, tokens):
    pieces, position = list(cut(whole("x", text), tokens)), 0
    assert "".join(piece.text for piece in pieces) == text
    for piece in pieces:
        assert estimate_tokens(piece.text) <= tokens
        assert piece.first.number == text.count("\n", 0, position) + 1
        position += len(piece.text)
        assert piece.last.number == text.count("\n", 0, position - 1) + 1


def test_a_stack_trace_stays_with_its_entry():
    entry = "error: it broke\n" + "    at some.function\n" * 3
    assert all(piece.text.startswith("error") for piece in cut(whole("x", entry * 30), 150))


def test_small_files_share_a_part():
    assert [len(part) for part in divide([whole(f"f{n}", "word " * 20) for n in range(6)], 125)] == [3, 3]


def test_every_line_of_the_pipe_and_the_files_is_read_across_the_fleet(user):
    machines = [user.machine(models=NARROW, default=find_alarms, speed=50) for _ in range(2)]
    user.configure(*machines)
    user.write("more.log", "row9999. ALARM9999\r\n".encode("utf-16"))
    run = user.hm("-r", "interactive", "-f", "more.log", "Which alarms?", stdin=LOG)
    assert (run.status, run.out) == (0, f"ALARM9999 {ALARMS}\n")
    assert re.match(r"The input fits no context: reading it in \d+ parts .* 2 machines \(about ", run.err)
    assert len(rows_read(*machines)) == 1501
    assert all(machine.chats for machine in machines)
    assert user.hm("-c", "Again?").out.startswith("ALARM9999")  # from the notes


def test_notes_that_do_not_fit_are_combined_in_rounds(user):
    machine = user.machine(models=NARROW, default=lambda chat: f"{find_alarms(chat)} {'and so on ' * 60}")
    notes, has_gaps = notes_for(user, machine)
    assert any("Merge them" in chat.last for chat in machine.chats)
    assert (" ".join(re.findall(r"ALARM\d+", notes)), has_gaps) == (ALARMS, False)


def test_notes_that_never_shrink_end_the_run(user):
    with pytest.raises(HivemindError, match="narrower question"):
        notes_for(user, user.machine(models=NARROW, default="more " * 700))


@pytest.mark.parametrize("trouble", [Fail(400, "the input length exceeds the context length"), Say("a", cut=True)])
def test_a_part_with_more_in_it_than_it_seemed_is_divided_again(user, trouble):
    def answer(chat):
        return trouble if "ALARM700" in chat.last and len(chat.last) > 4000 else find_alarms(chat)

    notes, has_gaps = notes_for(user, user.machine(models=NARROW, default=answer))
    assert (" ".join(re.findall(r"ALARM\d+", notes)), has_gaps) == (ALARMS, False)


def test_notes_that_stop_short_make_the_answer_incomplete(user, capsys):
    machine = user.machine(models=NARROW, default=lambda chat: Say("a", cut="ALARM700" in chat.last))
    assert notes_for(user, machine)[1]
    assert "may miss something" in capsys.readouterr().err


def test_findings_are_not_dropped_by_a_merge_that_says_nothing(user):
    machine = user.machine(models=NARROW, default=lambda chat: "NOTHING" if "Merge" in chat.last else "alarm " * 120)
    with pytest.raises(HivemindError, match="too many to combine"):
        notes_for(user, machine)


def test_a_part_that_cannot_be_read_is_named(user):
    machine = user.machine(models=NARROW, default=lambda chat: Fail(400, "no") if "ALARM700" in chat.last else "Fine.")
    with pytest.raises(HivemindError, match="could not be read") as failure:
        notes_for(user, machine)
    first, last = map(int, re.search(r"pump.log lines (\d+)-(\d+)", str(failure.value)).groups())
    assert first <= 701 <= last


def test_past_the_limit_nothing_is_sent(user, monkeypatch):
    monkeypatch.setattr(big_input, "MAX_CHARACTERS", 1000)
    machine = user.machine()
    with pytest.raises(UsageError, match="over the limit"):
        notes_for(user, machine)
    assert not machine.chats
