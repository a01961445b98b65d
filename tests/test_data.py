import re
import shutil
from random import Random

import numpy as np
import pytest

from gambol import GambolError
from gambol.evaluation.behaviour import BEHAVIOURS, check_real_takes
from gambol.evaluation.checks import CHECKS
from gambol.features import NATIVE
from gambol.tables import read_prompts
from gambol.training.build import build_dataset
from gambol.training.caption_table import read_captions
from gambol.training.captioning.rules import take_events
from gambol.training.captioning.wording import _PHRASES, describe, random_caption, swap_sides
from gambol.training.dataset import Dataset
from gambol.training.sides import takes_usual_side

CLEAN = 'file,caption,start,end\nbvh/a.bvh,"walks, then stops",0.5,2\nb.bvh,waves,,\n'


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "My takes,,,\n,,,\n" + CLEAN + ",,,\n\n",
        "sep=;\nFile;Caption;Start;End\nbvh\\a.bvh;walks, then stops;0,5;2\nb.bvh;waves;;\n",
        " END \tcaption\tnotes\tfile\tstart\n2\twalks, then "
        "stops\tx\t./bvh/a.bvh\t0.5\nNA\t waves \t\tb.bvh\n",
        '"file", "caption", "start", "end"\n"bvh/a.bvh", "walks,\nthen stops", '
        '"0.5", "2"\n"b.bvh", "waves", "", ""',
    ],
)
def test_captions_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved.csv").write_bytes(text.encode())
    assert read_captions(tmp_path / "saved.csv") == read_captions(tmp_path / "clean.csv")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"file,caption\na.bvh,walks, then stops\n", "line 2 has more cells"),
        (b'file,caption\na.bvh,"walks\nb.bvh,runs\n', "quote"),
        (b"file,caption,start\na.bvh,walks,soon\n", "line 2: 'soon'"),
        (b"name,text\n", "columns file and caption"),
        ("file,caption\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_ambiguous_captions_name_their_cause(tmp_path, content, cause):
    (tmp_path / "captions.csv").write_bytes(content)
    with pytest.raises(GambolError, match=cause):
        read_captions(tmp_path / "captions.csv")


@pytest.mark.parametrize(
    "text",
    [
        "walks, then stops\nwaves",
        '\ufeff"walks, then stops",,\r\n,,\r\nwaves,,\r\n',
        "Prompt\nwalks, then stops\n\nwaves\n",
        "Shots\nid;prompt\n1;walks, then stops\n2;waves\n",
    ],
)
def test_prompt_lists(tmp_path, text):
    (tmp_path / "prompts.txt").write_bytes(text.encode())
    assert read_prompts(tmp_path / "prompts.txt") == ["walks, then stops", "waves"]


def test_a_table_with_no_prompt_column_is_not_read_as_prompts(tmp_path):
    (tmp_path / "shots.csv").write_text("id,description\n1,walks\n")
    with pytest.raises(GambolError, match="name one of them prompt"):
        read_prompts(tmp_path / "shots.csv")


def test_distilling_from_a_table_leaves_out_held_out_captions(tmp_path):
    (tmp_path / "captions.csv").write_text("caption,split\nwalks,train\nruns,Test\nsits,val\n")
    assert read_prompts(tmp_path / "captions.csv", only_training=True) == ["walks"]


def test_build_names_each_take_that_it_leaves_out(walk, run, tmp_path):
    walk.save("in/Good.BVH")
    walk.resampled(60).save("in/more/uncaptioned.glb")
    walk[:5].save("in/short.bvh")
    (tmp_path / "in/broken.bvh").write_text("HIERARCHY")
    (tmp_path / "in/Captions.csv").write_text(
        "file,caption\ngood,walks\nshort.bvh,a\nbroken.bvh,b\ngone.bvh,c\n"
    )
    printed = run("data", "build", "in", "-o", "set")
    for note in ("short.bvh: it lasts", "broken.bvh: not a BVH", "gone.bvh: there is no such file"):
        assert f"left out {note}" in printed
    dataset = Dataset.load("set")
    assert [(take.name, take.stop - take.start) for take in dataset.takes] == [
        ("Good.BVH", 80),
        ("more/uncaptioned.glb", 80),
    ]
    assert any(item.source == "rule" and item.spans[0][0] >= 80 for item in dataset.items)


def test_a_failed_rebuild_leaves_the_set_as_it_was(takes, training_set, tmp_path, monkeypatch):
    folder = shutil.copytree(training_set, tmp_path / "set")
    monkeypatch.setattr("gambol.training.dataset.write_bytes", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        build_dataset([takes], folder, rule_captions=False)
    assert Dataset.load(folder).items == Dataset.load(training_set).items


def test_rule_captions_use_only_training_takes(training_set):
    dataset = Dataset.load(training_set)
    splits = np.concatenate([[take.split] * (take.stop - take.start) for take in dataset.takes])
    assert set(splits) == {"train", "val"}
    assert all(
        (splits[start:stop] == item.split).all()
        for item in dataset.items
        for start, stop in item.spans
    )


def test_mirrored_captions_swap_sides_and_directions():
    caption = "stands upright, turns Left, circles counter-clockwise then clockwise, right-hand jab"
    assert (
        swap_sides(caption)
        == "stands upright, turns right, circles clockwise then counterclockwise, left-hand jab"
    )


def test_mirrored_action_classes_swap_sides():
    assert [swap_sides(name) for name in ("kick_left", "left kick", "upright")] == [
        "kick_right",
        "right kick",
        "upright",
    ]


def test_rule_captions_are_plain_sentences_and_none_is_a_check_prompt():
    rng = Random(0)
    captions = {random_caption(rng).rstrip(".") for _ in range(20_000)}
    assert not [caption for caption in captions if not re.fullmatch(r"[a-z0-9 ,'°-]+", caption)]
    assert not [caption for caption in captions if re.search(r"\ba [aei]", caption)]
    lists = [entry["prompts"] for entry in BEHAVIOURS["single"].values()]
    assert not captions & set().union(
        *lists, *BEHAVIOURS["amounts"].values(), *BEHAVIOURS["pairs"].values()
    )
    assert set(BEHAVIOURS["single"]) == set(CHECKS)


@pytest.mark.parametrize(
    ("count", "said"), [(2, r"twice|two|2|couple|pair"), (3, r"thrice|three|3|a few")]
)
def test_repeated_events_are_counted_in_words(count, said):
    rng = Random(0)
    for label in ("jump_up", "punch_left", "squat", "stand_turn_left") * 50:
        assert re.search(said, describe([(label, False)] * count, rng))


def test_phrases_name_a_side_only_through_the_event():
    """Mirroring would make "spins right around" into "spins left around"."""
    entries = _PHRASES["events"].values()
    wordings = str([[entry["say"], entry.get("counted")] for entry in entries])
    wordings += str([_PHRASES[part] for part in ("subjects", "grammar", "counts", "turns")])
    assert swap_sides(wordings) == wordings


def test_a_motion_or_else_its_mirror_takes_the_usual_side():
    standing = np.zeros((40, NATIVE.width), np.float32)
    turning, striking = standing.copy(), standing.copy()
    turning[:, NATIVE.slices["turn"]] = np.pi / 40
    striking[20, NATIVE.channels("positions", joints=["RightHand"])] = 0.3
    assert takes_usual_side(standing) is None
    assert takes_usual_side(striking + NATIVE.mirror(striking)) is None
    for motion in (turning, striking):
        assert [takes_usual_side(one) for one in (motion, NATIVE.mirror(motion))] == [True, False]


def test_a_dance_is_believed_only_when_a_caption_says_so(walk):
    features = np.tile(NATIVE.encode(walk.resampled(20)), (3, 1))

    def labels(*captions):
        events = take_events(features, list(captions), np.zeros(len(features), bool))
        return {event.label for event in events}

    features = NATIVE.retime(features, len(features) // 2)
    assert "dance" in labels("a salsa") - labels("a stroll") - labels()


def test_real_takes_pass_their_own_checks_and_fail_the_others(accad, tmp_path):
    results = check_real_takes(build_dataset([accad], tmp_path, rule_captions=False))
    assert len(results) >= 15
    assert np.mean([result["own"] for result in results.values()]) > 0.8
    assert np.mean([result["others"] for result in results.values()]) < 0.1


@pytest.mark.parametrize("word", ["text", "caption", "stop, text"])
def test_a_prompt_that_looks_like_a_header_loses_no_lines(tmp_path, word):
    (tmp_path / "prompts.txt").write_text(f"walk\n{word}\njump\n")
    assert read_prompts(tmp_path / "prompts.txt") == ["walk", word, "jump"]
