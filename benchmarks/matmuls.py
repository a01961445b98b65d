"""Where a warm clip's time goes, and how near its matrix products come to this CPU's peak.

python benchmarks/matmuls.py [--model NAME]
"""

import argparse
import json
import math
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import median_seconds, print_table
from onnx import TensorProto, helper, numpy_helper
from speed import new_clip

import gambol
from gambol.runtime import onnxruntime, open_session  # imported with its telemetry off

CLIPS, PEAK_SIZE = 100, 2048
Session = onnxruntime.InferenceSession


def peak_operations_per_second():
    """One large int8 product in the same runtime."""
    shape = [PEAK_SIZE] * 2
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["a", "b"], ["c"])],
        "peak",
        [helper.make_tensor_value_info("a", TensorProto.UINT8, shape)],
        [helper.make_tensor_value_info("c", TensorProto.INT32, shape)],
        [numpy_helper.from_array(np.ones(shape, np.int8), "b")],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])
    session, inputs = open_session(model.SerializeToString()), {"a": np.ones(shape, np.uint8)}
    return 2 * PEAK_SIZE**3 / median_seconds(lambda: session.run(None, inputs), 30)


def seconds_by_graph(name):
    """Each graph's time for a clip, by its first input, and the rest; without the profiler."""
    job, spent, run = new_clip(gambol.load(name)), Counter(), Session.run

    def timed(session, outputs, inputs):
        started = time.perf_counter()
        results = run(session, outputs, inputs)
        spent[next(iter(inputs))] += (time.perf_counter() - started) / CLIPS
        return results

    job()
    with patch.object(Session, "run", timed):
        started = time.perf_counter()
        for _ in range(CLIPS):
            job()
    return spent, (time.perf_counter() - started) / CLIPS


def matrix_products(name, folder):
    """Seconds and operations for a clip, from the runtime's profiler."""
    sessions = []

    def profiled(graph, options, **more):
        options.enable_profiling = True
        options.profile_file_prefix = str(Path(folder, str(len(sessions))))
        sessions.append(Session(graph, options, **more))
        return sessions[-1]

    gambol.text._open.cache_clear()
    with patch("onnxruntime.InferenceSession", profiled):
        job = new_clip(gambol.load(name))
        for _ in range(CLIPS):
            job()
    seconds = operations = 0
    for session in sessions:
        for event in json.loads(Path(session.end_profiling()).read_text()):
            if "MatMul" in (node := event.get("args", {})).get("op_name", ""):
                [left], [result] = (
                    node[f"{end}put_type_shape"][0].values() for end in ("in", "out")
                )
                seconds += event["dur"] / 1e6 / CLIPS
                operations += 2 * left[-1] * math.prod(result) / CLIPS
    return seconds, operations


def main(name):
    (spent, total), peak = seconds_by_graph(name), peak_operations_per_second()
    with tempfile.TemporaryDirectory() as folder:
        seconds, operations = matrix_products(name, folder)
    parts = {
        "Text encoder": spent["input_ids"],
        "Embedding the condition": spent["vectors"],
        "Denoising": spent["noisy"],
        "Noise, decoding, clean-up and the rest": total - spent.total(),
        "Matrix products, within the first three": seconds,
    }
    print_table(
        ["Part", "ms", "Share"], [(part, 1000 * s, f"{s / total:.0%}") for part, s in parts.items()]
    )
    print(f"They run at {operations / seconds / 1e9:.0f} GOP/s; the peak is {peak / 1e9:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", dest="name", default="default")
    main(**vars(parser.parse_args()))
