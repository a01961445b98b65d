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
_COUNTS = {
    1: [""] * 7 + [" once", " one time", " a single time"],
    2: [" twice", " twice", " two times", " twice in a row", " 2 times"],
    3: [" three times", " three times", " 3 times", " three times in a row", " a few times"],
}
_OFTEN = [" repeatedly", " several times", " again and again", " over and over", " many times"]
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
        if re.fullmatch(r"[^aeiou]*[aeiou][bgmnpt]|sidestep|squat|begin", verb)
        else verb
    )
    if form == "present":
        special = {"have": "has", "hurry": "hurries"}
        return special.get(verb, verb + ("es" if verb.endswith(("o", "ch", "sh")) else "s"))
    if form == "ing":
        return "lying" if verb == "lie" else stem.removesuffix("e") + "ing"
    if form == "past":
        return _PAST.get(verb, "hurried" if verb == "hurry" else stem.removesuffix("e") + "ed")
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
    side = label.rpartition("_")[2]
    way = (
        "clockwise"
        if side == "right"
        else rng.choice(["counterclockwise", "anticlockwise", "counter-clockwise"])
    )
    phrase = phrase.replace("{side}", side).replace("{way}", way)
    if count > 1 or (count and label.startswith(("jump", "kick", "punch"))):
        phrase += rng.choice(_COUNTS.get(count, _OFTEN))
    return phrase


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
