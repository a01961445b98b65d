"""Commands that build training sets, and train, distil, evaluate and pack models."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gambol.cli import options as o

app = typer.Typer()
data = typer.Typer(help="Training sets.", no_args_is_help=True)
app.add_typer(data, name="data")

TrainingSet = Annotated[
    Path, Argument(metavar="SET", help="A training set from `gambol data build`.")
]
Model = Annotated[
    str, Argument(help="default, teacher, a run folder, a model file or an MDM folder.")
]


@data.command()
def build(
    folders: Annotated[
        list[Path], Argument(help="Takes with a captions.csv, or a research dataset.")
    ],
    output: o.Output,
    features: Annotated[str, Option(help="For takes: gambol, humanml3d or action.")] = "gambol",
    captions: Annotated[
        list[Path] | None, Option(help="One more captions file. Repeatable.")
    ] = None,
    rule_captions: Annotated[
        bool, Option(help="Add machine-made captions, derived by rule.")
    ] = True,
    seed: Annotated[int, Option(help="Another seed draws other rule captions.")] = 0,
    bones: o.Bones = None,
    unit: o.Unit = None,
    up: o.Up = None,
    source_fps: o.SourceFps = None,
) -> None:
    """Make a training set."""
    from gambol.formats import ReadOptions
    from gambol.training.build import build_dataset
    from gambol.training.dataset import RULE_SOURCE, SPLITS

    reading = ReadOptions(unit, up, source_fps, o.read_bones(bones))
    dataset = build_dataset(
        folders,
        output,
        features=features,
        more_captions=captions or (),
        rule_captions=rule_captions,
        seed=seed,
        options=reading,
    )
    for note in dataset.notes:
        typer.echo(note, err=True)
    ruled = sum(item.source == RULE_SOURCE for item in dataset.items)
    minutes = len(dataset.features) / dataset.layout.fps / 60
    splits = Counter(take.split for take in dataset.takes)
    typer.echo(
        f"{output}: {len(dataset.takes)} takes, {minutes:.1f} minutes, "
        f"{len(dataset.items) - ruled} given captions or labels, {ruled} rule captions"
    )
    typer.echo("Takes by split: " + ", ".join(f"{splits[name]} {name}" for name in SPLITS))
    if dataset.actions:
        typer.echo("Action classes: " + ", ".join(dataset.actions))


@app.command()
def train(
    dataset: TrainingSet,
    output: o.Output,
    preset: Annotated[str | None, Option(help="fast (the default), mdm or stgmd.")] = None,
    minutes: o.Minutes = None,
    start_from: Annotated[str | None, Option("--from", help="A model to go on from.")] = None,
    config: o.Config = None,
    settings: o.Settings = None,
) -> None:
    """Train a model. Running it again resumes."""
    from gambol.training.train import train

    chosen = o.parse_settings(settings)
    train(
        dataset,
        output,
        preset=preset,
        minutes=minutes,
        start_from=start_from,
        config=config,
        settings=chosen,
    )
    typer.echo(f"{output}: use it with --model")


@app.command()
def distill(
    model: Model,
    dataset: Annotated[Path, Option("--data", help="A training set, or a text file of prompts.")],
    output: o.Output,
    steps: Annotated[
        int | None, Option(help="The student's steps: 4, or 3 for a fast model.")
    ] = None,
    minutes: o.Minutes = None,
    statistics: o.Statistics = None,
    config: o.Config = None,
    settings: o.Settings = None,
) -> None:
    """Distil a model to a few steps with TACD. Running it again resumes."""
    from gambol.training.distill import distill

    chosen = o.parse_settings(settings) | ({} if steps is None else {"steps": steps})
    distill(
        model,
        dataset,
        output,
        minutes=minutes,
        statistics=statistics,
        config=config,
        settings=chosen,
    )
    typer.echo(f"{output}: use it with --model")


@app.command()
def evaluate(
    model: Model,
    dataset: Annotated[Path, Option("--data", help="A training set.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write the JSON here.")
    ] = None,
    split: Annotated[
        str | None, Option(help="The first of test, val and train that has 4 takes, if left out.")
    ] = None,
    source: Annotated[str | None, Option(help="Use only captions with this source.")] = None,
    repetitions: Annotated[int | None, Option(help="3, or 20 with a published evaluator.")] = None,
    samples: Annotated[int, Option(help="Clips generated in each repetition, at most.")] = 1000,
    steps: o.Steps = None,
    guidance: o.Guidance = None,
    evaluator: Annotated[Path | None, Option(help="A published evaluator's checkpoint.")] = None,
    glove: Annotated[Path | None, Option(help="The GloVe folder of Guo's evaluator.")] = None,
    statistics: Annotated[
        Path | None, Option(help="Folder with that evaluator's t2m_mean.npy or kit_mean.npy.")
    ] = None,
    smpl: Annotated[
        Path | None, Option(help="The neutral SMPL model, for published action evaluators.")
    ] = None,
    behaviours: Annotated[
        bool | None, Option(help="Run the behaviour checks; by default, for few-step text models.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print only the JSON.")] = False,
) -> None:
    """Measure a model against real takes."""
    from gambol.evaluation.protocol import Protocol, evaluate
    from gambol.evaluation.report import print_report
    from gambol.files import write_bytes

    protocol = Protocol(
        split=split,
        source=source,
        repetitions=repetitions,
        samples=samples,
        steps=steps,
        guidance=guidance,
        evaluator=evaluator,
        glove=glove,
        statistics=statistics,
        smpl=smpl,
        behaviours=behaviours,
    )
    results = evaluate(model, dataset, protocol)
    if not as_json:
        print_report(results)
    if output:
        write_bytes(output, json.dumps(results, indent=2).encode())
    if as_json or not output:
        typer.echo(json.dumps(results))


@app.command()
def pack(
    model: Model,
    output: o.Output,
    weights: Annotated[bool, Option(help="Keep float16 weights to train from.")] = True,
    statistics: o.Statistics = None,
    settings: o.Settings = None,
) -> None:
    """Write a model as one small file that runs without torch. --set changes how it samples."""
    from gambol.training.pack import pack

    pack(model, output, weights=weights, statistics=statistics, settings=o.parse_settings(settings))
    typer.echo(f"{output}: {output.stat().st_size / 1e6:.1f} MB")
