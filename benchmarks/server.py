"""A request against the warm API call, and 8 clients at once. All on loopback.

python benchmarks/server.py [--seconds 60]
"""

import argparse
import hashlib
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import psutil
from common import median_seconds, print_table

import gambol

PROMPT, SECONDS, CLIENTS = "a person walks forward and jumps", 6, 8


def ask(client, seed):
    response = client.post(
        "/api/clip", json={"blocks": [{"prompt": PROMPT, "seconds": SECONDS, "seed": seed}]}
    )
    return hashlib.sha256(response.raise_for_status().content).digest()


def latency(client):
    skeleton = client.get("/capabilities").json()["models"][0]["canonical_skeleton"]
    segment = {"type": "text", "prompt": PROMPT, "duration_frames": 30 * SECONDS}
    request = {
        "protocol_version": "1.0",
        "model": "gambol",
        "skeleton": skeleton,
        "segments": [segment],
    }
    jobs = {
        "Warm API call": partial(gambol.load().generate, PROMPT, seconds=SECONDS),
        "The page's request, GLB returned": partial(ask, client, 0),
        "MMCP request": lambda: client.post("/generate", json=request).raise_for_status(),
    }
    times = {name: 1000 * median_seconds(job, 50) for name, job in jobs.items()}
    print_table(
        ["Call", "ms", "Over the API's"],
        [(n, t, t / times["Warm API call"]) for n, t in times.items()],
    )


def load_test(url, server, seconds):
    with httpx.Client(base_url=url) as client:
        expected = [ask(client, seed) for seed in range(CLIENTS)]
    deadline = time.monotonic() + seconds

    def keep_asking(seed):
        right = []
        with httpx.Client(base_url=url) as client:
            while time.monotonic() < deadline:
                right.append(ask(client, seed) == expected[seed])
        return right

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients, memory = pool.map(keep_asking, range(CLIENTS)), []
        for _ in range(4):
            time.sleep(seconds / 4)
            memory.append(round(server.memory_info().rss / 1e6))
        replies = [right for client in clients for right in client]
    print(
        f"{CLIENTS} clients, {seconds} s: {len(replies)} replies, no errors, "
        f"{replies.count(False)} wrong clips"
    )
    print(f"The server's memory at each quarter, MB: {memory}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    arguments = parser.parse_args()
    command = [sys.executable, "-m", "gambol", "studio", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            with httpx.Client(base_url=address) as one_client:
                latency(one_client)
            load_test(address, psutil.Process(process.pid), arguments.seconds)
        finally:
            process.terminate()
