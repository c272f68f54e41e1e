"""config_schema.py REFERENCE SCHEMA: puts the keys of the configuration reference in the schema.

The program writes that reference from its table of keys. Values are left for it to judge.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any


def section(keys: list[str]) -> dict[str, Any]:
    """Admits each key however it is split: `web: {config.file: x}`, `web.config: {file: x}`."""
    properties: dict[str, Any] = {}
    for key in keys:
        for dot in re.finditer(r"\.", key):
            head = key[: dot.end()]
            below = [other.removeprefix(head) for other in keys if other.startswith(head)]
            properties[head.removesuffix(".")] = section(below)
        properties[key] = {}
    return {"type": ["object", "null"], "additionalProperties": False, "properties": properties}


def main(reference: Path, schema_file: Path) -> None:
    keys = re.findall(r"^\| `([a-z0-9_.]+)`<br>`--", reference.read_text(), re.MULTILINE)
    if not keys:
        sys.exit(f"{reference} has no table of keys")
    schema = json.loads(schema_file.read_text())
    comment = {"$comment": "Written by packaging/kubernetes/generate."}
    schema["properties"]["config"] = comment | section(keys) | {"type": "object"}
    schema_file.write_text(json.dumps(schema, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
