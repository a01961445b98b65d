"""Turns a sequence of events into a sentence, in varied wording."""

import re
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from itertools import groupby
from random import Random
from typing import Any

_PHRASES = tomllib.loads(files(__package__).joinpath("phrases.toml").read_text("utf-8"))
_SUBJECTS = _PHRASES["subjects"]
_LINKS = _PHRASES["grammar"]["links"]
_COUNTS = {int(count): wordings for count, wordings in _PHRASES["counts"].items()}
_SELF = {"their": "themselves", "his": "himself", "her": "herself"}
_PAST = _PHRASES["past"]
_CHOICE = re.compile(r"\(([^()]*)\)")
_SIDED = re.compile(
    r"(?<![a-z])(?:left|right)(?=[^a-z]|$|ward|hand)|\b(?:counter|anti)?[- ]?clock[- ]?wise", re.I
)


def event_entry(label: str) -> dict[str, Any] | None:
    """The label's entry in phrases.toml."""
    entry: dict[str, Any] | None = _PHRASES["events"].get(re.sub("_(left|right)$", "", label))
    return entry


def swap_sides(caption: str) -> str:
    """The caption of the mirrored motion."""

    def swapped(match: re.Match[str]) -> str:
        word = match[0].lower()
        if word in ("left", "right"):
            return "right" if word == "left" else "left"
        if word.startswith(("counter", "anti")):
            return "clockwise"
        return word[: word.index("c")] + "counterclockwise"

    return _SIDED.sub(swapped, caption)


def _conjugate(verb: str, form: str) -> str:
    stem = (
        verb + verb[-1]
        if re.fullmatch(r"[^aeiou]*[aeiou][bdgmnpt]|sidestep|squat|begin|propel|spar", verb)
        else verb
    )
    if form == "present":
        if verb == "have":
            return "has"
        if re.search("(o|ch|sh|ss|x|[^aeiou]y)$", verb):
            return re.sub("y$", "i", verb) + "es"
        return verb + "s"
    if form == "ing":
        return "lying" if verb == "lie" else re.sub("(?<!e)e$", "", stem) + "ing"
    if form == "past":
        return _PAST.get(verb, re.sub("(?<=[^aeiou])y$", "i", stem.removesuffix("e")) + "ed")
    return verb


def _clause(label: str, count: int, previous: str, rng: Random) -> str:
    if label == "stand" and previous.startswith(("walk", "run", "side", "march")):
        label = "stop"
    entry = event_entry(label)
    assert entry is not None
    gait, _, rest = label.partition("_")
    turns = _PHRASES["turns"].get(rest.partition("_")[0], [""])
    # After "walks", a turn need not say again that it is walked.
    phrase = "{turn}" if turns[0] and previous.startswith(gait) else rng.choice(entry["say"])
    phrase = phrase.replace("{turn}", rng.choice(turns))
    if count > 1 or (count and "counted" in entry):
        counts = _COUNTS[min(count, max(_COUNTS))]
        if "counted" in entry and "many" in counts and rng.random() < 0.3:
            phrase = rng.choice(entry["counted"]).replace("{count}", rng.choice(counts["many"]))
        else:
            phrase += " " + rng.choice(counts["times"])
    side = label.rpartition("_")[2]
    way = (
        "clockwise"
        if side == "right"
        else rng.choice(["counterclockwise", "anticlockwise", "counter-clockwise"])
    )
    return phrase.replace("{side}", side).replace("{way}", way)


def _chosen(text: str, rng: Random) -> str:
    while (picked := _CHOICE.sub(lambda options: rng.choice(options[1].split("|")), text)) != text:
        text = picked
    return text


def describe(labels: Sequence[tuple[str, bool]], rng: Random) -> str:
    """A sentence for (label, ongoing) events in order. Repeats of an event are counted."""
    clauses, previous = [], ""
    for (label, ongoing), repeats in groupby(labels):
        clauses.append(_clause(label, 0 if ongoing else len(list(repeats)), previous, rng))
        previous = label
    form = rng.choices(["present", "is", "past", "ing", "base"], [66, 9, 8, 8, 9])[0]

    def conjugated(clause: str, form: str) -> str:
        return re.sub(r"(\w+)\*", lambda verb: _conjugate(verb[1], form), clause)

    text, style = clauses[0], rng.random()
    if len(clauses) == 2 and style < 0.12:
        text += " before " + conjugated(clauses[1], "ing")
    elif len(clauses) == 2 and style < 0.17:
        text = f"{clauses[1]} after {conjugated(text, 'ing')}"
    else:
        text = ("first " if len(clauses) > 1 and style > 0.93 else "") + text
        text += "".join(rng.choice(_LINKS) + clause for clause in clauses[1:])
    text = _chosen(
        text + (f" {rng.choice(_PHRASES['grammar']['settings'])}" if rng.random() < 0.12 else ""),
        rng,
    )

    their = rng.choices(list(_SUBJECTS), [6, 3, 2])[0]
    subject = {"is": "{} is", "base": "", "ing": rng.choice(["", "{}"])}.get(form, "{}")
    text = conjugated(text, "ing" if form == "is" else form).replace("{their}", their)
    text = text.replace("{self}", _SELF[their])
    words = f"{subject.format(_chosen(rng.choice(_SUBJECTS[their]), rng))} {text}".split()
    sentence = re.sub(r"\ba (?=[aeiou])(?!u-|one)", "an ", " ".join(words).replace(" ,", ","))
    return sentence + rng.choice(["", "."])


def random_caption(rng: Random) -> str:
    """A sentence about one or two events, in the proportions of phrases.toml."""
    events = _PHRASES["events"]
    labels = rng.choices(
        list(events), [entry.get("weight", 1) for entry in events.values()], k=rng.choice([1, 1, 2])
    )
    sided = [
        label
        + rng.choice(["_left", "_right"])
        * bool(re.search(r"\{(side|turn|way)", str(events[label])))
        for label in labels
    ]
    return describe([(label, False) for label in sided], rng)
