"""ONNX Runtime sessions."""

import os

import onnxruntime

from gambol.errors import GambolError

onnxruntime.disable_telemetry_events()  # for a program that imported it before gambol


def open_session(graph: str | bytes, threads: int = 0) -> onnxruntime.InferenceSession:
    """`threads` of 0 means one for each core, or OMP_NUM_THREADS, which torch and NumPy obey."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or (int(limit) if limit.isdecimal() else 0)
    options.log_severity_level = 3
    # Several sessions take turns, and one that spins after its turn starves the next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        name = graph if isinstance(graph, str) else "the model's graph"
        raise GambolError(f"cannot load {name}: {error}") from None
