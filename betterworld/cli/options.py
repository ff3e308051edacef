"""The arguments and options that several commands share."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from betterworld.schemas.study.data import Dialect

StudyFile = Annotated[str, Argument(metavar="STUDY", help="The study file.")]
Out = Annotated[str, Option(metavar="STORE", help="A folder, or s3://bucket/prefix.")]
StoreOrRun = Annotated[str, Argument(metavar="STORE", help="A store, or one run.")]
Input = Annotated[str, Argument(metavar="INPUT", help="A file, a folder or a glob.")]
Later = Annotated[str, Argument(metavar="TABLE", help="Later rows, with or without outcomes.")]
Results = Annotated[
    str, Option(metavar="FOLDER", help="Gets the report and its tables, and keeps a history.")
]
Dask = Annotated[
    str | None,
    Option(
        metavar="ADDRESS_OR_COUNT", help="A Dask scheduler's address, or a number of local workers."
    ),
]
AllowChanged = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Accept that it is unlike training's. May be repeated."),
]
Reasons = Annotated[
    int, Option(metavar="N", min=0, help="Also list the N things that cost each person most.")
]


@dataclass
class DialectOptions:
    """The options that say how a table is saved, for commands that have no study file to say it."""

    encoding: Annotated[str | None, Option(help="The text's encoding, such as cp1252.")] = None
    separator: Annotated[str | None, Option(help="The character between fields.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None
    date_format: Annotated[str | None, Option(help="How dates are written, such as %d/%m/%Y.")] = (
        None
    )
    column_names: Annotated[
        str | None, Option(help="Names for a table with no header, with commas between them.")
    ] = None
    missing: Annotated[
        list[str] | None, Option(help="A value that means no value. May be repeated.")
    ] = None
    sheet: Annotated[str | None, Option(help="The workbook's sheet to read.")] = None

    def parsed(self) -> "Dialect":
        """Validate these options into a `Dialect` (file format settings) with only those given."""
        from betterworld.schemas.study.data import Dialect
        from betterworld.schemas.study.loading import parse

        keys = {key: value for key, value in asdict(self).items() if value}
        if self.separator == r"\t":
            keys["separator"] = "\t"
        if self.column_names:
            keys["column_names"] = [name.strip() for name in self.column_names.split(",")]
        return parse(Dialect, keys)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that Typer shows each field of a dataclass parameter as its own option.

    So a group of options, such as `DialectOptions`, is declared once for all its commands.
    """
    groups: dict[str, Any] = {}
    shown: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            shown += signature(groups[name]).parameters.values()
        else:
            shown.append(parameter)

    @wraps(command)
    def with_groups(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    by_name = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in shown]
    with_groups.__signature__ = Signature(by_name)  # type: ignore[attr-defined]
    return with_groups
