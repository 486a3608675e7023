"""Builds app.py in the current directory into a component that is named after that directory."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

SDK_DIRECTORY = Path(__file__).resolve().parent
VENV_DIRECTORY = SDK_DIRECTORY / ".venv"
BIN_DIRECTORY = VENV_DIRECTORY / ("Scripts" if os.name == "nt" else "bin")
COMPILER_REQUIREMENT = "componentize-py==0.26.0"


def find_wit_directory() -> Path:
    for directory in [SDK_DIRECTORY, *SDK_DIRECTORY.parents]:
        if (directory / "wit").is_dir():
            return directory / "wit"
    raise FileNotFoundError(f"no wit directory in {SDK_DIRECTORY} or its ancestors")


def run_program(name: str, *arguments: str) -> None:
    """Runs a program of the virtual environment, and exits with its code if it fails."""
    environment = {**os.environ, "VIRTUAL_ENV": str(VENV_DIRECTORY)}
    exit_code = subprocess.run([BIN_DIRECTORY / name, *arguments], env=environment).returncode
    if exit_code != 0:
        sys.exit(exit_code)


def install_requirements() -> None:
    if not BIN_DIRECTORY.exists():
        venv.create(VENV_DIRECTORY, with_pip=True)
    requirements = [COMPILER_REQUIREMENT]
    if Path("requirements.txt").exists():
        requirements += ["--requirement", "requirements.txt"]
    options = ["--quiet", "--disable-pip-version-check"]
    run_program("python", "-m", "pip", *options, "install", *requirements)


def uses_other_package(package: Path) -> bool:
    return any("use file-manager:" in path.read_text("utf-8") for path in package.glob("*.wit"))


def build_component() -> None:
    packages = sorted({path.parent for path in find_wit_directory().rglob("*.wit")})
    # A package must follow those that it uses.
    packages.sort(key=uses_other_package)
    options = ["--world", "local:tool/tool"]
    for path in [*packages, SDK_DIRECTORY / "world.wit"]:
        options += ["--wit-path", str(path)]
    options += ["componentize", "file_manager.component", "--output", f"{Path.cwd().name}.wasm"]
    for path in dict.fromkeys([Path.cwd().resolve(), SDK_DIRECTORY]):
        options += ["--python-path", str(path)]
    run_program("componentize-py", *options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", action="store_true", help="run the unit tests instead")
    is_test = parser.parse_args().test
    if not Path("app.py").exists():
        parser.error(f"{Path.cwd()} has no app.py; run this in the project's directory")
    install_requirements()
    if is_test:
        run_program("python", "-m", "unittest")
    else:
        build_component()


if __name__ == "__main__":
    main()
