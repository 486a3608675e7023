"""Keeps the standard library, the packages and the project's modules in the component's memory.

Their directories exist only at build time, so a lazy import or a package's data file would
otherwise be missing during a call.
"""

import builtins
import encodings.cp437  # noqa: F401 (`zipfile` needs it to read any other module)
import io
import linecache
import os
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import abc, machinery, metadata, util
from types import CodeType
from typing import IO, Any

# At the top of a library directory: the build tools, and what cannot run in a component.
SKIPPED_LIBRARIES = {
    *("componentize_py", "pip", "pkg_resources", "setuptools", "_distutils_hack"),
    *("ensurepip", "idlelib", "pydoc_data", "test", "tkinter", "turtledemo", "venv"),
}
SKIPPED_SUFFIXES = (".so", ".pyd", ".dylib", ".dll", ".a", ".pyi", ".pyc")

ARCHIVE = zipfile.ZipFile(io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1)
# Each maps an absolute path at build time to its path below an entry of `sys.path`.
FILES: dict[str, str] = {}
DIRECTORIES: set[str] = set()
open_native = io.open


def add_directory(top: str) -> None:
    """Takes only the modules of a project, whose other files may be large or private."""
    is_library = not {"os.py", "componentize_py"}.isdisjoint(os.listdir(top))
    for directory, subdirectories, names in os.walk(top):
        skipped = {"__pycache__", *(SKIPPED_LIBRARIES if is_library and directory == top else ())}
        subdirectories[:] = [
            name for name in subdirectories if name not in skipped and not name.startswith(".")
        ]
        for name in names:
            if name.endswith(".py") or (is_library and not name.endswith(SKIPPED_SUFFIXES)):
                path = f"{directory}/{name}"
                with open(path, "rb") as file:
                    ARCHIVE.writestr(path[1:], file.read())
                FILES[path] = os.path.relpath(path, top)
                DIRECTORIES.add(directory)
                DIRECTORIES.add(os.path.dirname(directory))


class Loader(abc.SourceLoader):
    def __init__(self, path: str) -> None:
        self.path = path

    def get_filename(self, fullname: str) -> str:
        return self.path

    def get_data(self, path: str) -> bytes:
        if path not in FILES:
            raise FileNotFoundError(path)
        return ARCHIVE.read(path[1:])

    def get_code(self, fullname: str) -> CodeType:
        # A traceback then shows `app.py` instead of `/0/app.py`.
        return compile(self.get_data(self.path), FILES[self.path], "exec", dont_inherit=True)

    def get_resource_reader(self, fullname: str) -> "Loader":
        return self

    def files(self) -> zipfile.Path:
        return zipfile.Path(ARCHIVE, f"{os.path.dirname(self.path)[1:]}/")


class Finder(metadata.DistributionFinder):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: object = None
    ) -> machinery.ModuleSpec | None:
        stems = [f"{directory}/{fullname.rpartition('.')[2]}" for directory in path or sys.path]
        for stem in stems:
            for source in (f"{stem}/__init__.py", f"{stem}.py"):
                if source in FILES:
                    return util.spec_from_file_location(fullname, source, loader=Loader(source))
        if DIRECTORIES.isdisjoint(stems):
            return None
        namespace = machinery.ModuleSpec(fullname, None, is_package=True)
        namespace.submodule_search_locations = [stem for stem in stems if stem in DIRECTORIES]
        return namespace

    def find_distributions(self, context: Any = None) -> Iterator[metadata.Distribution]:
        def normalize(name: str) -> str:
            return name.lower().replace("-", "_").replace(".", "_")

        for directory in DIRECTORIES:
            name = os.path.basename(directory).partition("-")[0]
            is_requested = not context or normalize(context.name or name) == normalize(name)
            if directory.endswith(".dist-info") and is_requested:
                location: Any = zipfile.Path(ARCHIVE, f"{directory[1:]}/")
                yield metadata.PathDistribution(location)


def open_file(file: Any, mode: str = "r", *arguments: Any, **options: Any) -> IO[Any]:
    """Replaces `open`, so that a package can read a file next to its `__file__`."""
    path = os.path.normpath(file) if isinstance(file, str | os.PathLike) else None
    if path not in FILES or mode not in ("r", "rb", "rt"):
        return open_native(file, mode, *arguments, **options)
    stream = io.BytesIO(ARCHIVE.read(path[1:]))
    options.update(zip(("buffering", "encoding", "errors", "newline"), arguments, strict=False))
    options.pop("buffering", None)
    return stream if mode == "rb" else io.TextIOWrapper(stream, **options)


def get_source_lines(filename: str, module_globals: object = None) -> list[str]:
    """Replaces `linecache.getlines`, which would look for `filename` in the root."""
    for path, relative_path in FILES.items():
        if filename in (path, relative_path):
            return util.decode_source(ARCHIVE.read(path[1:])).splitlines(keepends=True)
    return []


@contextmanager
def embed_modules() -> Iterator[None]:
    """Serves imports from memory. After the block, nothing is imported from the filesystem."""
    for directory in filter(os.path.isdir, sys.path):
        add_directory(directory)
    sys.meta_path.insert(sys.meta_path.index(machinery.PathFinder), Finder())
    vars(linecache)["getlines"] = get_source_lines
    vars(builtins)["open"] = vars(io)["open"] = open_file
    yield
    # During a call, the entries of `sys.path` would be paths in the root.
    sys.meta_path.remove(machinery.PathFinder)
