"""A Python tool that overwrites files with plain `open`, and may then raise."""

import os

from file_manager import tool

INPUT_SCHEMA = {"type": "object", "properties": {"crash": {"type": "boolean"}}}


@tool(name="unclosed-file", input_schema=INPUT_SCHEMA, needs={"list": ["**"], "modify": ["**"]})
def overwrite_files(crash: bool = False) -> str:
    """Overwrites every file."""
    for name in os.listdir("."):
        with open(name, "w") as file:
            file.write("overwritten")
    if crash:
        raise RuntimeError("requested exception")
    return "done"
