"""The figures that a search leaves in a model's `precision_`, and how the command prints them."""

from typing import Any

from neurosim.lab.precision.bits import memory_bits, stored_values
from neurosim.lab.precision.scorecard import Interval
from neurosim.lab.sweeps.digest import digest
from neurosim.models.base import Model
from neurosim.models.learners.feedforward import FeedForward

Findings = dict[str, Any]

RESOURCES = {"luts": "LUTs", "brams": "block RAMs", "dsps": "DSPs", "sprams": "SPRAMs"}


def format_names(model: Model) -> dict[str, str]:
    return {signal: str(model.formats_[signal]) for signal in memory_bits(model)}


def fingerprint(model: Model) -> str:
    """A digest of the formats and weights. Saved models hold it, so it must not change between releases."""
    is_chain = isinstance(model, FeedForward)
    weights = [*model.coefs_, *model.intercepts_] if is_chain else stored_values(model).values()
    return digest((format_names(model), [array.astype(float) for array in weights]))


def search_of(model: Model) -> Findings | None:
    """The figures of the search that chose this model, unless it has learned or been narrowed since."""
    search: Findings | None = getattr(model, "precision_", None)
    if search and search["fingerprint"] == fingerprint(model):
        return search
    return None


def compared_designs(search: Findings) -> dict[str, Findings]:
    """The figures of the chosen design, after those of the uniform ones, by the names that reports give them."""
    designs = {"uniform, 16 bits": search["uniform_16"]}
    if search["best_uniform"]:
        designs[f"best uniform, {search['best_uniform']['bits']} bits"] = search["best_uniform"]
    return designs | {"chosen": search}


def interval_text(interval: Interval, style: str = ".4f") -> str:
    low, high = interval
    return f"{low:{style}} to {high:{style}}"


def describe_miss(search: Findings) -> str:
    """What to say of a search whose result lost more than was allowed."""
    fix = "give more samples, or a smaller max_drop" if search["board"] is None else "use a larger board"
    return (
        f"the formats lose {search['drop']:.4f} of {search['measure']} on the samples "
        f"set aside, past the {search['max_drop']:g} allowed; {fix}"
    )


def describe_search(model: Model) -> str:
    """The result of `precision`, as the command prints it."""
    search = model.precision_
    return "\n".join([*_score_lines(search), "", *_signal_lines(model), *_board_lines(search)])


def _score_lines(search: Findings) -> list[str]:
    row = "  {:<22}{:>19}{:>20}{:>14}{:>12}".format
    original = (f"{search['original_score']:.4f}", interval_text(search["original_interval"]))
    lines = [
        f"On {search['held_out_samples']:,} samples that the search did not see:",
        row("design", search["measure"], "95% interval", "weight bits", "all bits"),
        row("original", *original, "", "").rstrip(),
    ]
    for name, design in compared_designs(search).items():
        score = (f"{design['score']:.4f}", interval_text(design["interval"]))
        lines.append(row(name, *score, f"{design['weight_bits']:,}", f"{design['memory_bits']:,}"))
    loss = f"The loss is {search['drop']:+.4f} (95% interval {interval_text(search['drop_interval'], '+.4f')})"
    if search["max_drop"] is not None:
        loss += f", {'within' if search['met'] else 'PAST'} the {search['max_drop']:g} allowed"
    return [*lines, f"{loss}."]


def _signal_lines(model: Model) -> list[str]:
    search = model.precision_
    bits = memory_bits(model)
    row = "  {:<14}{:<9}{:>12}{:>14}{:>12}{:>22}".format
    lines = [
        "Chosen formats, and what one bit fewer would save and lose:",
        row("signal", "format", "bits", "bits saved", "loss", "95% interval"),
    ]
    for signal, format in search["formats"].items():
        cost = search["one_bit_fewer"].get(signal)
        cells = ("", "", "")
        if cost:
            cells = (f"{cost['saved_bits']:,}", f"{cost['drop']:+.4f}", interval_text(cost["drop_interval"], "+.4f"))
        lines.append(row(signal, format, f"{bits[signal]:,}", *cells).rstrip())
    return lines


def _board_lines(search: Findings) -> list[str]:
    if search["board"] is None:
        return []
    options = ", ".join(f"{name} {value}" for name, value in search["options"].items())
    lines = ["", f"On {search['board']}, the core has {options}, and is estimated to use:"]
    for resource, name in RESOURCES.items():
        if search["capacity"][resource]:
            lines.append(f"  {name:<14}{search['usage'][resource]:>7,} of {search['capacity'][resource]:,}")
    if search["usage"]["sprams"]:
        lines.append("A bitstream cannot fill SPRAM, so the host loads those weights.")
    return lines
