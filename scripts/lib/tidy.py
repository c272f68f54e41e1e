"""Runs clang-tidy for scripts/lint: on each given source alone, or with --batches on all of them.

Most of clang-tidy's time goes to the libraries' headers, so --batches joins the sources of each
target into one file. They are pasted and not included, because some checks see only the main file.
A batch hides an include that a source lacks, and a using-declaration that only its neighbour needs.
A source whose text suggests either is therefore checked alone too.
"""

import functools
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/debug"
WORK = ROOT / "build/lint"

# What a header declares outside classes and functions, which is all that starts in column 0.
DECLARATION = re.compile(
    r"^(?:class|struct|enum class|enum|using|concept) (\w+)(?!\w|;)"
    r"|^(?!using |template |static_assert)[\w\[][^(={\n]* (\w+)(?:\(| =|\[|\{)",
    re.MULTILINE,
)
USING = re.compile(r"^(?:using [\w:]+::(\w+);|namespace (\w+) =)", re.MULTILINE)
# The header that a library's name needs, where it is not <x> for std::x.
LIBRARY_HEADERS = {
    "fmt": "fmt/core.h",
    "nlohmann": "nlohmann/json.hpp",
    "std::ranges": "bits/ranges_algo.h",
    "std::views": "ranges",
    "testing": "gtest/gtest.h",
}


@dataclass
class Source:
    path: Path
    compiled: Path  # The path, or for a test the copy that tests/CMakeLists.txt makes.
    flags: list[str]
    batch: str


def read_sources() -> list[Source]:
    """Returns every source of the debug build, with flags that need no precompiled header."""
    found = []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        command = re.sub(r"-Xclang -include-pch -Xclang \S+", "", entry["command"])
        words = shlex.split(command)
        flags, output = words[1 : words.index("-o")], words[words.index("-o") + 1]
        file = Path(entry["file"])
        if file.parent.name == "Unity":
            for member in re.findall(r'#include "(.+)"', file.read_text()):
                found.append((Path(member), flags, output.split(".dir/")[0]))
        elif file.suffix == ".cc" and file.name != "empty.cc":
            found.append((file, flags, output))

    copies = [str(file.relative_to(BUILD)) for file, _, _ in found if file.is_relative_to(BUILD)]
    subprocess.run(["ninja", "--quiet", "-C", BUILD, *copies], check=True)
    sources = []
    for file, flags, batch in found:
        path = ROOT / file.read_text().split('"')[1] if file.is_relative_to(BUILD) else file
        sources.append(Source(path.resolve(), file, [*flags, f"-iquote{path.parent}"], batch))
    return sources


def run_tidy(file: Path, flags: list[str]) -> str:
    """Returns the findings, which are empty if the file passes."""
    command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT}/.clang-tidy", str(file), "--"]
    result = subprocess.run(command + flags, cwd=BUILD, capture_output=True, text=True)
    if result.returncode == 0:
        return ""
    return f"{result.stdout}{result.stderr}clang-tidy ended with status {result.returncode}\n"


def check(batch: list[Source]) -> str:
    if len(batch) == 1:
        return run_tidy(batch[0].path, batch[0].flags)
    lines, places = [], []
    for source in batch:
        # Any change to a macro makes readability-duplicate-include forget what it has seen.
        text = ["#undef GPUTALLY_NEXT_SOURCE", *source.compiled.read_text().split("\n")]
        first = 0 if source.compiled.resolve() == source.path else -1  # A copy starts with #line.
        lines += text
        places += [f"{source.path}:{first + i}" for i in range(len(text))]
    file = WORK / f"{Path(batch[0].batch).name}.cc"
    file.write_text("\n".join(lines))
    findings = run_tidy(file, batch[0].flags)
    return re.sub(rf"{re.escape(str(file))}:(\d+)", lambda m: places[int(m[1]) - 1], findings)


def read_includes(sources: list[Source]) -> dict[Path, set[Path]]:
    """Returns the headers that each source reaches by itself."""
    database = WORK / "compile_commands.json"
    entries = [
        {"directory": str(BUILD), "file": str(s.path), "arguments": arguments}
        for s in sources
        for arguments in [["/usr/bin/clang++-22", *s.flags, "-c", str(s.path)]]
    ]
    database.write_text(json.dumps(entries))
    command = ["clang-scan-deps-22", "-format=experimental-full", "-compilation-database"]
    scan = json.loads(subprocess.check_output([*command, str(database)]))
    resolve = functools.cache(lambda name: Path(name).resolve())
    return {
        Path(unit["input-file"]): set(map(resolve, unit["file-deps"]))
        for translation in scan["translation-units"]
        for unit in translation["commands"]
    }


@functools.cache
def code_of(file: Path) -> str:
    """Returns the file without its comments and strings."""
    return re.sub(r'//.*|"(?:\\.|[^"\\\n])*"', "", file.read_text())


@functools.cache
def declared_by(file: Path) -> set[str]:
    if not file.is_relative_to(ROOT) or file.is_relative_to(ROOT / "build"):
        return set()
    return {a or b for a, b in DECLARATION.findall(code_of(file))}


def needs_own_check(source: Path, own: set[Path], borrowed: set[Path]) -> bool:
    """Whether the source has an unused `using`, or may use a header that it only borrows."""
    code = code_of(source)
    if any(len(re.findall(rf"\b{a or b}\b", code)) == 1 for a, b in USING.findall(code)):
        return True
    names = set(re.findall(r"(?<![.\w])(?<!->)\w+", code)).difference(*map(declared_by, own))
    needed = set(re.findall(r"\bstd::(\w+)", code)) - {"ranges"}
    needed |= {header for name, header in LIBRARY_HEADERS.items() if f"{name}::" in code}
    endings = tuple(f"/{header}" for header in needed)
    return any(names & declared_by(header) or str(header).endswith(endings) for header in borrowed)


def make_batches(sources: list[Source]) -> list[list[Source]]:
    batches: dict[str, list[Source]] = {}
    for source in sources:
        batches.setdefault(source.batch, []).append(source)
    includes = read_includes(sources)
    alone = []
    for batch in batches.values():
        reached = set().union(*(includes[source.path] for source in batch))
        headers = {file for file in reached if file.suffix != ".cc"}
        for source in batch if len(batch) > 1 else []:
            own = includes[source.path]
            if needs_own_check(source.path, own, headers - own):
                alone.append([source])
    return sorted(batches.values(), key=len, reverse=True) + alone


def main() -> int:
    in_batches = sys.argv[1] == "--batches"
    wanted = {Path(name).resolve() for name in sys.argv[2 if in_batches else 1 :]}
    WORK.mkdir(exist_ok=True)
    # Some sources are built twice; they are checked as the first target builds them.
    sources = list({s.path: s for s in reversed(read_sources()) if s.path in wanted}.values())[::-1]
    unbuilt = wanted - {source.path for source in sources}
    for path in sorted(unbuilt):
        print(f"{path}: no target of the debug preset compiles it")
    batches = make_batches(sources) if in_batches else [[source] for source in sources]
    failed = bool(unbuilt)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(check, batches):
            print(findings, end="", flush=True)
            failed |= bool(findings)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
