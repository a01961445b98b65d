"""A method: the choice of features, process, network and condition that a model stores."""

from dataclasses import dataclass
from typing import Literal

from gambol.errors import GambolError


@dataclass(frozen=True)
class Method:
    features: str = "gambol"
    max_frames: int = 196
    outline: bool = False  # running totals are drawn too; see features/outline.py

    condition: Literal["text", "action", "none"] = "text"
    text_encoder: Literal["minilm", "clip", "distilbert"] = "minilm"
    text_width: int = 384
    actions: tuple[str, ...] = ()
    condition_dropout: float = 0.1

    architecture: Literal["fast", "encoder", "decoder", "gru", "stgmd"] = "encoder"
    width: int = 512
    layers: int = 8
    heads: int = 4
    feed_forward: int = 1024
    attention_only_layers: tuple[int, ...] = ()  # from 0; they have no feed-forward part
    dropout: float = 0.1
    frames_per_token: int = 1
    decoder_token: Literal["none", "time", "time+condition"] = "none"
    mask_frames: bool = True  # false: attention sees padding, so sampling must use max_frames
    graph_width: int = 64
    graph_unet: bool = True
    graph_pooling: bool = True

    process: Literal["flow", "cosine", "linear"] = "cosine"
    diffusion_steps: int = 1000
    variance: Literal["posterior", "beta"] = "posterior"

    # How it is sampled unless the caller says otherwise.
    sampler: Literal["ddim", "ancestral"] = "ancestral"
    steps: int = 50
    guidance: float = 2.5
    guided_share: float = 1.0  # of the steps, counted from the noisiest
    grid_power: float = 1.0  # above 1, a flow spends more of its steps at high noise
    precision: Literal["float32", "int8"] = "float32"

    student: Literal["no", "guided", "folded"] = "no"  # a folded student needs no guidance

    def __post_init__(self) -> None:
        sizes = ("max_frames", "width", "layers", "heads", "feed_forward", "frames_per_token")
        for name in (*sizes, "graph_width", "diffusion_steps", "steps", "grid_power"):
            if not getattr(self, name) > 0:
                raise GambolError(f"the setting {name} must be above 0")
        if self.width % (multiple := self.heads * (4 if self.architecture == "fast" else 2)):
            raise GambolError(f"with {self.heads} heads, width must be a multiple of {multiple}")
        if self.attention_only_layers and (
            self.architecture != "fast" or max(self.attention_only_layers) >= self.layers
        ):
            raise GambolError("attention_only_layers names layers of a fast model, counted from 0")
        if self.max_frames < max(self.frames_per_token, 8) or (
            self.max_frames % self.frames_per_token and not self.mask_frames
        ):
            raise GambolError("max_frames must be at least 8, and a multiple of frames_per_token")
        if self.process != "flow" and self.steps > self.diffusion_steps:
            raise GambolError(f"steps ({self.steps}) cannot be more than diffusion_steps")
        if self.process == "flow" and self.sampler == "ancestral":
            raise GambolError("a flow has no ancestral sampler; set sampler to ddim")
        if max(self.dropout, self.condition_dropout, self.guided_share) > 1:
            raise GambolError("dropout, condition_dropout and guided_share are at most 1")

    @property
    def takes_masks(self) -> bool:
        """Whether the network is told which values are known; otherwise they are overwritten."""
        return self.architecture == "fast"

    def guided_steps(self, steps: int) -> int:
        return max(1, round(steps * self.guided_share))

    @property
    def can_be_guided(self) -> bool:
        return self.condition != "none" and self.condition_dropout > 0
