"""`spa serve` under one client and under sixteen: python benchmarks/serving.py BUNDLE LINES [OPTION...]"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import Request, urlopen

ALONE, TOGETHER, CLIENTS = 48, 192, 16  # sentences, a request each


def main(bundle: str, lines: str, *options: str) -> None:
    command = [sys.executable, "-m", "spa_nmt", "serve", "-m", bundle, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        address = next(line for line in server.stderr if line.startswith("Listening")).split()[-1]
        target = json.load(urlopen(f"{address}/languages"))[0]["targets"][0]

        def ask(line: str) -> dict:
            body = json.dumps({"q": line, "target": target}).encode()
            return json.load(
                urlopen(Request(f"{address}/translate", body, {"Content-Type": "application/json"}))
            )

        def timed(clients: int, texts: list[str]) -> tuple[list[dict], float]:
            started = time.perf_counter()
            with ThreadPoolExecutor(clients) as pool:
                return list(pool.map(ask, texts)), len(texts) / (time.perf_counter() - started)

        try:
            ask("A sentence to warm up with.")
            texts = Path(lines).read_text().splitlines()[:ALONE]
            # The same sentences for both. A repeat is further from its twin than any batch reaches.
            (alone, one), (together, many) = (
                timed(1, texts),
                timed(CLIENTS, texts * (TOGETHER // ALONE)),
            )
        finally:
            server.terminate()
    same = sum(reply == alone[place % ALONE] for place, reply in enumerate(together))
    print(
        f"Sentences a second: {one:.1f} with one client, {many:.1f} with {CLIENTS}: {many / one:.2f} times."
    )
    print(f"No request failed, and {same} of {TOGETHER} replies equal the lone client's.")


if __name__ == "__main__":
    main(*sys.argv[1:])
