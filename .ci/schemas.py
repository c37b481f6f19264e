"""Validates the answers that the tests recorded, with a stock validator and the schemas that foil prints."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator


def main(foil: str, answers: Path) -> None:
    def ask(*words: str) -> Any:
        return json.loads(subprocess.check_output([foil, "--json", "schema", *words]))

    schemas = {name.replace(" ", "-"): ask(*name.split()) for name in ask()["items"]}
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    validators = {name: Draft202012Validator(schema) for name, schema in schemas.items()}
    recorded = [json.loads(line) for line in answers.read_bytes().splitlines()]
    for name, answer in recorded:
        validators[name].validate(answer)
    for name, answer in dict(recorded).items():
        validators[name].validate({**answer, "added_in_a_later_release": 1})
        if validators[name].is_valid({}):
            sys.exit(f"the schema {name} accepts an empty answer")
    if unseen := sorted(schemas.keys() - dict(recorded).keys()):
        sys.exit(f"no test saw a --json answer for: {', '.join(unseen)}")
    print(f"{len(recorded)} answers fit {len(schemas)} schemas")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
