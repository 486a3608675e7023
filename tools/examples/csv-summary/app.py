"""A tool that uses plain `open`, may read CSV files only, and returns structured output."""

import csv
import math
from dataclasses import dataclass

from file_manager import ToolError, tool

INPUT_SCHEMA = {
    "type": "object",
    "properties": {
        "filename": {"type": "string", "description": "A .csv file with a header.", "x-path": True},
        "encoding": {
            "type": "string",
            "enum": ["utf-8-sig", "utf-16", "cp1252"],
            "description": "Default utf-8-sig, which is UTF-8 with or without a BOM.",
        },
    },
    "required": ["filename"],
}

COLUMN_SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "filled": {"type": "integer", "description": "Cells that are not empty."},
        "min": {"type": "number"},
        "max": {"type": "number"},
        "mean": {"type": "number"},
    },
    "required": ["name", "filled"],
}

OUTPUT_SCHEMA = {
    "type": "object",
    "properties": {
        "rows": {"type": "integer"},
        "columns": {"type": "array", "items": COLUMN_SCHEMA},
    },
    "required": ["rows", "columns"],
}


@dataclass
class Column:
    name: str
    filled_count: int = 0
    is_numeric: bool = True
    minimum: float = math.inf
    maximum: float = -math.inf
    total: float = 0.0

    def add_cell(self, cell: str) -> None:
        if not cell.strip():
            return
        self.filled_count += 1
        try:
            number = float(cell)
        except ValueError:
            self.is_numeric = False
            return
        self.minimum = min(self.minimum, number)
        self.maximum = max(self.maximum, number)
        self.total += number

    def build_summary(self) -> dict[str, object]:
        summary: dict[str, object] = {"name": self.name, "filled": self.filled_count}
        if self.filled_count and self.is_numeric and math.isfinite(self.total):
            mean = self.total / self.filled_count
            summary |= {"min": self.minimum, "max": self.maximum, "mean": mean}
        return summary


def detect_delimiter(header: str) -> str:
    """Returns the delimiter that splits `header` into the most fields."""

    def count_fields(delimiter: str) -> int:
        return len(next(csv.reader([header], delimiter=delimiter)))

    return max(",;\t", key=count_fields)


def summarize_file(filename: str, encoding: str) -> dict[str, object]:
    with open(filename, newline="", encoding=encoding) as file:
        header = next((line for line in file if line.strip()), "")
        delimiter = detect_delimiter(header)
        file.seek(0)
        rows = (row for row in csv.reader(file, delimiter=delimiter) if any(map(str.strip, row)))
        columns = [Column(name.strip()) for name in next(rows, [])]
        row_count = 0
        for row in rows:
            row_count += 1
            for column, cell in zip(columns, row, strict=False):
                column.add_cell(cell)
    return {"rows": row_count, "columns": [column.build_summary() for column in columns]}


@tool(
    name="csv-summary",
    input_schema=INPUT_SCHEMA,
    output_schema=OUTPUT_SCHEMA,
    needs={"read": ["**/*.csv"]},
)
def summarize_csv(filename: str, encoding: str = "utf-8-sig") -> dict[str, object]:
    """Count the rows of a CSV file, and give the range and mean of its numbers."""
    try:
        return summarize_file(filename, encoding)
    except OSError as error:
        raise ToolError(f"{filename}: {error.strerror}") from error
    except UnicodeError as error:
        raise ToolError(f"{filename} is in another encoding. Set encoding.") from error
    except csv.Error as error:
        raise ToolError(f"{filename}: {error}") from error
