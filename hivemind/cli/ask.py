"""From the command line, the pipe and the attachments to one request, and then to its answer."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from hivemind.cli.attachments import Attachment, read_attachment, user_message
from hivemind.cli.conversation import Conversation, load_conversation, save_conversation
from hivemind.cli.output.screen import put
from hivemind.cli.output.view import emit, exit_status, open_view
from hivemind.cli.program import join_prompt, read_piped
from hivemind.errors import HivemindError, TooLong, UsageError
from hivemind.fleet import Fleet
from hivemind.request import Json, Request, assistant_message
from hivemind.shape import parse_json


def ask(fleet: Fleet, args: Namespace) -> int:
    material = read_piped()
    if args.setup and not (args.prompt or material or args.file):
        return 0
    files = [read_attachment(name) for name in args.file]
    request, _ = _request(fleet, args, material, files)
    view = open_view(args.json)
    view.shows_thinking = bool(args.think)
    request, has_gaps = request._replace(retractable=view.retractable), False
    try:
        done = view.show(fleet.chat(request))
    except TooLong:
        sources = [source for source in (*files, Attachment("input", material)) if source.text.strip()]
        if not sources:
            raise
        from hivemind.cli.big_input import read_in_parts

        request, has_gaps = read_in_parts(fleet, request, args.prompt, sources, args.json)
        done = view.show(fleet.chat(request))
    if not done.reply.text.strip() and not done.reply.cut:
        raise HivemindError(f"{done.routed.model} gave an empty answer. Try again, or use another model.")
    messages = [*request.messages, assistant_message(done.reply.text)]
    save_conversation(Conversation(messages, request.route, request.model))
    return 1 if has_gaps else exit_status(done)


def explain(fleet: Fleet, args: Namespace) -> int:
    request, why = _request(fleet, args, read_piped(), [read_attachment(name) for name in args.file])
    plan = fleet.plan(request)
    best = plan.candidates[0]
    if args.json:
        ranked = [
            {"machine": it.machine.name, "seconds": round(it.seconds, 2), "reason": it.reason} for it in plan.candidates
        ]
        emit("route", route=plan.route, machine=best.machine.name, model=best.model, reason=why, machines=ranked)
    else:
        from hivemind.cli.status import explanation

        put(explanation(plan, why))
    return 0


def _request(fleet: Fleet, args: Namespace, material: str, files: list[Attachment]) -> tuple[Request, str]:
    """The request, and the reason for its route."""
    message = user_message(join_prompt(args.prompt, material), files)
    if not message["content"] and not message.get("images"):
        raise UsageError('The prompt is empty. Try: hm "how do I list open ports?", or hm -i to chat.')
    earlier = load_conversation() if args.resume else Conversation()
    messages = [*earlier.messages, message]
    if args.system:
        messages = [{"role": "system", "content": args.system}, *(it for it in messages if it["role"] != "system")]
    model = args.model or (None if args.route else earlier.model)
    request = Request(messages, args.route or "interactive", model, format=read_schema(args.schema), think=args.think)
    if args.route or model:
        return request, "chosen with -r" if args.route else "the model was chosen with -m"
    verdict = fleet.triage(args.prompt.strip() or message["content"], earlier.route)
    request = fleet.roomy_enough(request._replace(route=verdict.route))
    return request, verdict.reason if request.route == verdict.route else f"too long for {verdict.route}"


def read_schema(name: str | None) -> Json | None:
    if name is None:
        return None
    try:
        schema = parse_json(Path(name).expanduser().read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read the schema {name}: {error.strerror}.") from None
    except ValueError as mistake:
        raise UsageError(f"{name}: {mistake}") from None
    if not isinstance(schema, dict) or not schema:
        raise UsageError(f'{name} is not a JSON schema. One looks like {{"type": "object", "properties": ...}}.')
    return schema
