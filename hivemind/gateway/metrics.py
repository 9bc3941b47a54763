"""The figures in Prometheus's text format."""

from __future__ import annotations

from typing import Dict, Tuple

from hivemind.request import Json

# A value by the name of its series and the values of its labels.
Totals = Dict[Tuple[str, Tuple[str, ...]], float]

_BUCKET_SECONDS = ("0.1", "0.25", "0.5", "1", "2.5", "5", "10", "30", "60", "120", "300", "+Inf")

_METRICS = (
    ("machine_up", "gauge", "machine", "Whether the machine answers."),
    ("machine_in_flight", "gauge", "machine", "Requests on the machine, from any Hivemind program of this user."),
    ("model_loaded", "gauge", "machine model", "Whether the model is in memory."),
    ("model_tokens_per_second", "gauge", "machine model", "The learned speed of writing."),
    ("requests_in_flight", "gauge", "", "Requests that the gateway is serving."),
    ("requests_total", "counter", "dialect machine model status", "Requests that ended. Status 499: the client left."),
    ("failovers_total", "counter", "machine", "Requests that another machine took over from this one."),
    ("prompt_tokens_total", "counter", "machine model", "Tokens read."),
    ("answer_tokens_total", "counter", "machine model", "Tokens written."),
    ("first_token_seconds", "histogram", "le", "The wait for the first token of an answer."),
    ("request_seconds", "histogram", "le", "The time to the end of an answer."),
)
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def observe(totals: Totals, histogram: str, seconds: float) -> None:
    for bound in _BUCKET_SECONDS:
        totals[f"{histogram}_bucket", (bound,)] += seconds <= float(bound)
    totals[f"{histogram}_sum", ()] += seconds
    totals[f"{histogram}_count", ()] += 1


def render(fleet: Json, totals: Totals) -> str:
    """`fleet` is its overview."""
    samples = {**_of_machines(fleet), **totals}
    lines = []
    for name, kind, labels, meaning in _METRICS:
        lines += [f"# HELP hivemind_{name} {meaning}", f"# TYPE hivemind_{name} {kind}"]
        for (series, values), number in samples.items():
            if series in (name, f"{name}_bucket", f"{name}_sum", f"{name}_count"):
                pairs = ",".join(f'{key}="{value.translate(_ESCAPES)}"' for key, value in zip(labels.split(), values))
                lines.append(f"hivemind_{series}{{{pairs}}} {number}" if pairs else f"hivemind_{series} {number}")
    return "\n".join(lines) + "\n"


def _of_machines(fleet: Json) -> Totals:
    samples: Totals = {}
    for machine in fleet["machines"]:
        name = machine["name"]
        samples["machine_up", (name,)] = int(machine["online"])
        samples["machine_in_flight", (name,)] = machine["in_flight"]
        for model in machine["models"]:
            samples["model_loaded", (name, model)] = int(model in machine["loaded"])
        for model, speeds in machine["speeds"].items():
            samples["model_tokens_per_second", (name, model)] = speeds["write"]
    return samples
