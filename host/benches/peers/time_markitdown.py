"""Converts each path on stdin with markitdown, and prints the duration and the text as JSON."""

import json
import sys
import time

from markitdown import MarkItDown

converter = MarkItDown()
for line in sys.stdin:
    start_time = time.perf_counter()
    text = converter.convert(line.rstrip("\n")).markdown
    print(json.dumps({"seconds": time.perf_counter() - start_time, "text": text}), flush=True)
