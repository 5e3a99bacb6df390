"""What a figure must be quoted with."""

from poseda.catalog import BACKBONES, METHODS
from poseda.runs.run import REFIT, Summary


def caption_of(summary: Summary, result: str = "") -> str:
    """The data, protocol, window and method of a run, and which of its models is shown."""
    method, backbone = METHODS.title(summary.value("method")), BACKBONES.title(summary.value("backbone"))
    sentences = [f"Data: {summary.conditions}.", f"Method: {method}, on {backbone}."]
    if result == REFIT:
        sentences.append("Model: refit, which has seen all of the target, so it is not scored.")
    elif result:
        sentences.append(f"Model: {result}.")
    if summary.synthetic and "synthetic" not in summary.data_title.casefold():
        sentences.append("Synthetic data was used.")
    return " ".join(sentences)
