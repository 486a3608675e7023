from file_manager import ToolError, tool

INPUT_SCHEMA = {
    "type": "object",
    "properties": {
        "filename": {"type": "string", "description": "The file to count.", "x-path": True},
    },
    "required": ["filename"],
}


@tool(name="my-tool", input_schema=INPUT_SCHEMA, needs={"read": ["**"]})
def count_words(filename: str) -> str:
    """Count the words in a text file."""
    try:
        with open(filename, encoding="utf-8", errors="replace") as file:
            word_count = sum(len(line.split()) for line in file)
    except OSError as error:
        raise ToolError(f"{filename}: {error.strerror}") from error
    return f"{word_count} words"
