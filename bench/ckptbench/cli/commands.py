"""Build the command line from the commands' declarations."""

import inspect
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import ckptbench
from ckptbench.cli.help import GroupedHelp, option_groups
from ckptbench.commands import command_named
from ckptbench.commands.command import Argument, Command
from ckptbench.model.option import Option, flag, switch

if TYPE_CHECKING:
    from ckptbench.report.record.result import Recorded
    from ckptbench.report.result import Result

app = typer.Typer(
    help="Measure how LangGraph checkpoint storage grows, and what a restore costs.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 80},
)


def _finish(result: "Result | Recorded") -> None:
    from ckptbench.report.terminal import show

    report = result.folder / "report.html"
    show(result.page(), footer=f"Report: {report}" if hasattr(result, "write_report") else "")
    raise typer.Exit(int(result.failed))


def _list_cases(scenarios: list[str], options: dict[str, Any]) -> None:
    from ckptbench.commands.run.pipeline import dry_run
    from ckptbench.support.progress import printable

    print(*map(printable, dry_run(*scenarios, **options)), sep="\n")


def _callback(command: Command) -> Callable[..., None]:
    def call(**given: Any) -> None:
        arguments: list[str] = []
        for number, argument in enumerate(command.arguments):
            typed = given.pop(f"argument_{number}")
            arguments += (typed or []) if argument.many else [typed]
        options = {name: value for name, value in given.items() if value is not False}
        if options.pop("dry_run", False):
            _list_cases(arguments, options)
        else:
            _finish(getattr(ckptbench, command.name)(*arguments, **options))

    options, groups = command.options.declared(), option_groups(command)
    if command.name == "run":
        options["dry_run"] = switch("List the cases and stop.")
    parameters = [
        *(_argument(f"argument_{n}", argument) for n, argument in enumerate(command.arguments)),
        *(
            _option(name, options[name], groups.get(name))
            for name in dict.fromkeys([*groups, *options])
            if name not in command.without
        ),
    ]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def _argument(name: str, argument: Argument) -> inspect.Parameter:
    metavar = argument.metavar.strip("[].")  # Typer marks one that repeats.
    about = typer.Argument(metavar=metavar, help=argument.help, show_default=False)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if argument.many else inspect.Parameter.empty,
        annotation=Annotated[list[str] | None if argument.many else str, about],
    )


def _option(name: str, option: Option, group: str | None) -> inspect.Parameter:
    kind = (list[str] if option.repeats else str) | None if option.metavar else bool
    about = typer.Option(
        flag(name), help=option.full_help, metavar=option.metavar or None, rich_help_panel=group
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if option.metavar else False,
        annotation=Annotated[kind, about],
    )


for _command in map(command_named, ckptbench.COMMANDS):
    _summary = _command.help.partition("\n")[0]  # Left to itself, typer cuts it short.
    app.command(_command.name, cls=GroupedHelp, help=_command.help, short_help=_summary)(
        _callback(_command)
    )


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
) -> None:
    """Redraw the plots and report of a results folder."""
    from ckptbench.commands.loading import load

    result = load(folder)
    result.write_report()
    _finish(result)


@app.command("list")
def list_() -> None:
    """Show the built-in scenarios and their parameters."""
    from ckptbench.engine.planning.sources import describe_built_in

    for name, summary, parameters in describe_built_in():
        print(f"{name} --set {parameters}")
        print(textwrap.indent(textwrap.fill(summary, 78), "  "))
