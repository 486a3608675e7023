"""The entry point of the component. Its top level runs at build time, and its memory is saved."""

import importlib
import json
import tempfile
import traceback

from componentize_py_types import Err
from wit.exports.file_manager.tool_v0_1 import tool as contract
from wit.imports.file_manager.settings_v0_1 import settings
from wit.imports.file_manager.temporary_v0_1 import temporary

import file_manager
from file_manager.embedding import embed_modules


def load_definition() -> file_manager.Definition:
    with embed_modules():
        importlib.import_module("app")
    if len(file_manager.definitions) != 1:
        count = len(file_manager.definitions)
        raise RuntimeError(f"app.py has {count} functions with @tool; expected 1")
    return file_manager.definitions[0]


DEFINITION = load_definition()


def convert_content(value: object) -> contract.Content:
    if isinstance(value, str):
        return contract.Content_Text(value)
    if isinstance(value, file_manager.Media):
        return contract.Content_Media(contract.Media(value.mime_type, value.data))
    raise TypeError(f"the tool returned {type(value).__name__}; expected str, Media, list or dict")


def convert_result(result: object) -> contract.Reply:
    if isinstance(result, dict):
        text = json.dumps(result)
        return contract.Reply([contract.Content_Text(text)], text)
    values = result if isinstance(result, list) else [result]
    return contract.Reply([convert_content(value) for value in values], None)


def format_traceback(error: BaseException) -> str:
    """Omits the first frame, which is in this module."""
    frames = error.__traceback__.tb_next if error.__traceback__ else None
    try:
        return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    except OSError:
        # For a missing module, `format_exception` lists `sys.path`, which a call cannot access.
        return "".join(traceback.format_tb(frames)) + f"{type(error).__name__}: {error}"


@contract.guest
class Tool:
    def describe(self) -> contract.Manifest:
        output_schema = DEFINITION.output_schema
        return contract.Manifest(
            name=DEFINITION.name,
            version=DEFINITION.version,
            description=DEFINITION.description,
            input_schema=json.dumps(DEFINITION.input_schema),
            output_schema=None if output_schema is None else json.dumps(output_schema),
            needs=[
                contract.Need(contract.Right[right.upper()], list(globs))
                for right, globs in DEFINITION.needs.items()
            ],
        )

    def call(self, arguments: str) -> contract.Reply:
        file_manager.settings.update(json.loads(settings.get_json()))
        tempfile.tempdir = temporary.get_directory()
        try:
            return convert_result(DEFINITION.function(**json.loads(arguments)))
        except file_manager.ToolError as error:
            raise Err(str(error)) from None
        except (Exception, SystemExit) as error:
            raise Err(format_traceback(error)) from None
