"""Everything that a user's program may rely on, as one line of text for each promise.

`python -m tests.promises.surface` adds what is new to surface.txt, where each line then stays.
A field or method of a class is added only once the manual shows it.
"""

import dataclasses
import inspect
import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from pydantic import BaseModel

import betterworld
from betterworld import sklearn
from betterworld.cli import app
from betterworld.schemas.study import Study
from betterworld.schemas.sweep import Search, Sweep
from docs.build_artifacts import TABLES
from tests.operations.lending import applicants, write_study
from tests.pipeline import train

PROMISED = Path(__file__).with_name("surface.txt")
ROOT = Path(__file__).parents[2]


def surface():
    return {*python_names(), *commands(), *study_keys(), *table_columns(), *scores(), *exit_codes()}


def python_names():
    for module in betterworld, sklearn:
        for name in module.__all__:
            yield from described(f"{module.__name__}.{name}", getattr(module, name))


def described(name, value):
    yield f"python {name}"
    if inspect.isfunction(value):
        for place, parameter in enumerate(inspect.signature(value).parameters.values()):
            if parameter.name == "self":
                continue
            position = "by name" if parameter.kind == parameter.KEYWORD_ONLY else f"at {place}"
            yield f"python {name}({parameter.name}) {position}"
            if parameter.default is not parameter.empty:
                yield f"python {name}({parameter.name}) = {parameter.default!r}"
    elif inspect.isclass(value):
        if issubclass(value, BaseModel):
            yield from (f"python {name}.{field}" for field in value.model_fields)
        elif dataclasses.is_dataclass(value):
            public = (field for field in dataclasses.fields(value) if not field.metadata)
            yield from (f"python {name}.{field.name}" for field in public)
        elif issubclass(value, Exception):
            yield from (f"python {name} is a {base.__name__}" for base in value.__mro__[1:-3])
        for member, content in vars(value).items():
            built_by_users = member == "__init__" and hasattr(value, "fit")
            if (built_by_users or not member.startswith(("_", "set_", "model_"))) and (
                inspect.isfunction(content) or isinstance(content, property)
            ):
                yield from described(f"{name}.{member}", content)


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        yield from (f"command {name} argument {place}" for place in range(len(arguments)))
        for option in (p for p in command.params if p not in arguments):
            default = "" if option.required else f" = {option.default!r}"
            yield from (f"command {name} {flag}{default}" for flag in option.opts)


def study_keys():
    schema = Study.model_json_schema()

    def keys(path, node):
        node = schema["$defs"][node["$ref"].split("/")[-1]] if "$ref" in node else node
        for choice in node.get("oneOf") or node.get("anyOf") or ():
            yield from keys(path, choice)
        properties = node.get("properties", {})
        kind = f"[{properties['kind']['const']}]" if "kind" in properties else ""
        for key, inner in properties.items():
            name = f"{path}{kind}.{key}".lstrip(".")
            yield f"study {name}"
            if "default" in inner and "$ref" not in inner:
                yield f"study {name} = {json.dumps(inner['default'])}"
            yield from (f"study {name} may be {value}" for value in inner.get("enum", ()))
            yield from keys(name, inner)

    return keys("", schema)


def table_columns():
    for name, table in (TABLES | {"sweep": Sweep, "search": Search}).items():
        for column in table.to_schema().columns.values():
            yield f"table {name} {column.name} {column.dtype}"


def scores():
    """The columns that `score` gives, in their order, and what each option adds."""
    people = applicants(400)
    with TemporaryDirectory() as folder:
        study = write_study(Path(folder), people, more="[decision]\nshare = 0.5")
        scorer = betterworld.load(train(study, folder, audited=False).folder / "model")
    plain = scorer.score(people[:20])
    for place, (name, dtype) in enumerate(plain.schema.items()):
        yield f"score {name} {dtype} at {place}"
    for option, value in {"explain": True, "reasons": 2}.items():
        added = scorer.score(people[:20], **{option: value}).drop(plain.columns)
        yield from (f"score --{option} {name} {dtype}" for name, dtype in added.schema.items())


def exit_codes():
    """The code with which each public error ends a command."""
    for name in betterworld.__all__:
        if code := getattr(getattr(betterworld, name), "exit_code", None):
            yield f"exit {name} {code}"


def shown(lines, root=ROOT):
    """The lines, less those about a field or a method that the manual under `root` never shows."""
    pages = [root / "README.md", *root.glob("docs/**/*.md")]
    manual = "".join(page.read_text("utf-8") for page in pages if page.name != "development.md")
    for line in lines:
        member = re.match(r"python betterworld\.(?:sklearn\.)?[A-Z]\w+\.([a-z]\w*)", line)
        if not member or re.search(rf"([.`]|def ){member[1]}\b", manual):
            yield line


def promised():
    return set(PROMISED.read_text("utf-8").splitlines())


if __name__ == "__main__":
    lines = sorted({*promised(), *shown(surface())})
    PROMISED.write_text("".join(f"{line}\n" for line in lines), "utf-8")
