"""`gambol train`: starts or resumes a run folder."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from gambol.errors import GambolError
from gambol.files import PathLike
from gambol.method import Method
from gambol.modelfile import RUN_MODEL_NAME, ModelFile
from gambol.networks import build_network
from gambol.networks.fast import FastTransformer
from gambol.settings import updated
from gambol.text import text_encoder
from gambol.training.batches import Batches
from gambol.training.config import Training, chosen_values, preset_values
from gambol.training.dataset import Dataset
from gambol.training.denoising import Denoising
from gambol.training.loop import Trainer, read_checkpoint


def train(data, output, minutes, settings):
    dataset, folder = Dataset.load(data), Path(output)
    checkpoint = read_checkpoint(folder)
    values = (checkpoint["settings"] if checkpoint else preset_values("fast")) | settings
    method, training = updated(Method(), values), updated(Training(), values)
    model = ModelFile(method, dataset.mean, dataset.deviation)
    if checkpoint:
        model.mean, model.deviation = (t.numpy() for t in checkpoint["statistics"])
    torch.manual_seed(training.seed)
    network = build_network(method)
    batches = Batches(dataset, "train", model, training)
    if not checkpoint:
        network.learn_tokens(batches.tokens_by_frequency())
    validation = Batches(dataset, "val", model, replace(training, mask_share=0.0, batch_size=16))
    trainer = Trainer(folder, model, network, Denoising(model, training, batches, validation), training)
    if checkpoint:
        trainer.restore(checkpoint)
    trainer.run(minutes)
