"""Print the JSON Schema of an operation's configs, for an editor.

examples:
  kernelmatrix schema > schema.json
  kernelmatrix schema --operation my_op.py > my_op.schema.json
"""

import argparse
import json

from kernelmatrix._base.errors import Exit, UsageError
from kernelmatrix._model.request import Request
from kernelmatrix._ops import load_operations
from kernelmatrix._space.schema import config_schema
from kernelmatrix._suites.commands.description import SCHEMA


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--operation", metavar="NAME|FILE.py", default="pool")
    parser.add_argument("--suite", action="store_true", help="that of the files which `test --suite` takes")


def run(options: argparse.Namespace) -> Exit:
    if options.suite:
        print(json.dumps(SCHEMA, indent=2), file=options.stdout)
        return Exit.PASSED
    operation, *others = load_operations(Request(operation=[options.operation]))
    if others:
        raise UsageError(
            f"{options.operation} holds several operations, and each has its own schema. Name one's file."
        )
    print(json.dumps(config_schema(operation), indent=2), file=options.stdout)
    return Exit.PASSED
