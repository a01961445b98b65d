"""Reads a checkpoint folder of GuyTevet/motion-diffusion-model as one of our models."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.features import action_classes, layout_named
from gambol.features.statistics import find_statistics
from gambol.files import PathLike
from gambol.method import Method
from gambol.modelfile import ModelFile
from gambol.networks.torch_files import load_torch_file
from gambol.settings import updated
from gambol.tables import read_json

_DATASETS = {
    "humanml": ("humanml3d", ()),
    "kit": ("kit", ()),
    "humanact12": ("action", action_classes.HUMANACT12),
    "uestc": ("action", action_classes.UESTC),
}
_ARCHITECTURES = {"trans_enc": "encoder", "trans_dec": "decoder", "gru": "gru"}
_TEXT_ENCODERS = {"clip": ("clip", 512), "bert": ("distilbert", 768)}
_DIP_FIELDS = ("context_len", "pred_len", "multi_target_cond", "lambda_target_loc")
_OUR_NAMES = {
    "input_process.poseEmbedding": "motion_in",
    "output_process.poseFinal": "motion_out",
    "embed_timestep.time_embed": "time_in",
    "embed_text": "text_in",
    "embed_action.action_embedding": "action_in.weight",
    "seqTransEncoder.": "",
    "seqTransDecoder.": "",
    "self_attn": "attention",
    "multihead_attn": "cross_attention",
    "in_proj_": "qkv.",
    "out_proj": "mix",
    "linear1": "widen",
    "linear2": "narrow",
    "norm1": "norms.0",
    "norm2": "norms.1",
    "norm3": "norms.2",
}


def _choice(args: dict[str, Any], field: str, default: str, options: dict[str, Any]) -> Any:
    if (value := str(args.get(field, default))) not in options:
        raise GambolError(
            f"MDM models with {field} = {value!r} are not supported, only {', '.join(options)}"
        )
    return options[value]


def method_of(args: dict[str, Any]) -> Method:
    if dip := [field for field in _DIP_FIELDS if args.get(field)]:
        raise GambolError(f"this is a DiP model ({dip[0]} is set), which is not supported")
    features, actions = _choice(args, "dataset", "humanml", _DATASETS)
    encoder, text_width = _choice(args, "text_encoder_type", "clip", _TEXT_ENCODERS)
    architecture = _choice(args, "arch", "trans_enc", _ARCHITECTURES)
    if encoder == "distilbert" and architecture != "decoder":
        raise GambolError("MDM's bert text encoder works only with arch = trans_dec")
    unconstrained = args.get("unconstrained", args.get("cond_mode") == "no_cond")
    dropout, steps = args.get("cond_mask_prob", 0.1), args.get("diffusion_steps", 1000)
    # The decoder's token stopped holding the condition in the release that added text_encoder_type.
    token = "time" if "text_encoder_type" in args else "time+condition"
    values = {
        "features": features,
        "max_frames": action_classes.SAMPLE_FRAMES if actions else 196,
        "condition": "none" if unconstrained else "action" if actions else "text",
        "text_encoder": encoder,
        "text_width": text_width,
        "actions": actions,
        "condition_dropout": dropout,
        "architecture": architecture,
        "width": args.get("latent_dim", 512),
        "layers": args.get("layers", 8),
        "decoder_token": token if args.get("emb_trans_dec") else "none",
        "mask_frames": bool(args.get("mask_frames")),
        "process": _choice(
            args, "noise_schedule", "cosine", {"cosine": "cosine", "linear": "linear"}
        ),
        "diffusion_steps": steps,
        "variance": "posterior" if args.get("sigma_small", True) else "beta",
        "steps": steps,
        "guidance": 2.5 if dropout and not unconstrained else 1.0,
    }
    return updated(Method(), values)


def _weights(path: Path, use_average: bool) -> dict[str, Array]:
    state = load_torch_file(path)
    if "model" in state:
        state = state["model_avg" if use_average and "model_avg" in state else "model"]
    pattern, weights = re.compile("|".join(map(re.escape, _OUR_NAMES))), {}
    for key, tensor in state.items():
        if (
            not key.endswith(".pe")
            and not key.startswith(("clip_model.", "rot2xyz."))
            and hasattr(tensor, "numpy")
        ):
            weights[pattern.sub(lambda match: _OUR_NAMES[match[0]], key)] = tensor.float().numpy()
    if "action_in.weight" in weights:  # our row 0 is the null action
        weights["action_in.weight"] = np.pad(weights["action_in.weight"], ((1, 0), (0, 0)))
    return weights


def read_official(path: Path, statistics: PathLike | tuple[Array, Array] | None) -> ModelFile:
    """From a folder (its latest checkpoint), or from one model*.pt in it."""
    folder = path if path.is_dir() else path.parent
    args, checkpoints = read_json(folder / "args.json"), sorted(folder.glob("model*.pt"))
    if not isinstance(args, dict) or not checkpoints:
        raise GambolError(f"{folder} is not an MDM folder: it needs args.json and a model*.pt")
    method = method_of(args)
    width = layout_named(method.features).width
    if method.features == "action":
        mean, deviation = np.zeros(width, np.float32), np.ones(width, np.float32)
    elif isinstance(statistics, tuple) and not (folder / "Mean.npy").is_file():
        mean, deviation = statistics
    else:
        source = "HumanML3D" if method.features == "humanml3d" else "KIT-ML"
        origin = (
            f"the {source} dataset (github.com/EricGuo5513/HumanML3D); put them in "
            f"{folder} or give --statistics"
        )
        mean, deviation = find_statistics(
            [folder if isinstance(statistics, tuple) else Path(statistics or folder)],
            ("Mean.npy", "Std.npy"),
            width,
            origin,
        )
    return ModelFile(
        method,
        mean,
        deviation,
        _weights(checkpoints[-1] if path.is_dir() else path, bool(args.get("use_ema"))),
    )
