"""The networks, each defined once in torch."""

import torch

from gambol.arrays import Array
from gambol.errors import GambolError
from gambol.features import layout_named
from gambol.method import Method
from gambol.networks.base import Network
from gambol.networks.fast import FastTransformer


def build_network(method: Method, weights: dict[str, Array] | None = None) -> Network:
    layout = layout_named(method.features)
    network: Network
    if method.architecture == "fast":
        network = FastTransformer(method, layout)
    else:
        from gambol.networks.mdm import Mdm
        from gambol.networks.stgmd import Stgmd

        network = (Stgmd if method.architecture == "stgmd" else Mdm)(method, layout)
    if weights is not None:
        try:
            network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        except RuntimeError as error:
            reason = " ".join(str(error).split()[5:30])
            raise GambolError(f"the weights do not fit the network's settings: {reason}") from None
    return network
