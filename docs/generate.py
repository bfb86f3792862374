"""Write docs/reference from the source, all but the table of checks. `make docs` runs this.

Options come from the commands' declarations, columns from the docstrings that follow a record's
fields, and each topic from the `##` sections of some modules' docstrings.
"""

import ast
import inspect
import itertools
import re
from collections import defaultdict
from pathlib import Path

import typer.main

from ckptbench.cli.commands import app
from ckptbench.model.finding import Finding
from ckptbench.results import capacity_tables, inspect_tables, size_tables, tables, verdict_tables
from ckptbench.results.cells import columns
from ckptbench.results.row_limit_table import RowLimitRow

REFERENCE = Path(__file__).parent / "reference"
SOURCE = Path(__file__).parents[1] / "bench" / "ckptbench"

TOPICS = {
    "inputs": ("What you can type or load",
               "analysis/forecast/quantities engine/planning model/thread_list"),
    "results": ("The results folder", "results support/masking"),
    "apps": ("What an app is given", "worker/app kit"),
    "stand-ins": ("Stand-ins for models and tools", "worker/stand_ins worker/pilot"),
    "sandbox": ("The sandbox", "worker/sandbox"),
    "recordings": ("Recordings", "worker/replay results/recording_folder"),
    "profiles": ("Profiles", "results/profile_file worker/stand_ins/values/choices "
                 "engine/reading/learning analysis/agreement"),
    "method": ("How figures are measured",
               "engine/measuring worker/counting worker/verification worker/fast_path engine/load"),
    "forecasts": ("Forecasts", "engine/sizing analysis/forecast analysis/forecast/row_limit"),
    "audits": ("Audits and cleanups",
               "analysis/store/accounting analysis/store backends/sql_cleanup"),
    "comparisons": ("Comparisons", "engine/environments analysis/comparison engine/checking"),
    "servers": ("Servers and clusters",
                "backends/postgres/urls backends/mongodb/servers engine/cluster"),
}  # fmt: skip
"""Each page's title, and the modules whose docstrings it shows."""

FILES = {
    "Several commands": {"findings": Finding, "caveats": Finding, "row_limits": RowLimitRow},
    "`run`": {"summary": tables.SummaryRow} | tables.TABLES,
    "`size`": {
        "sizing": size_tables.SizingRow,
        "advice": size_tables.AdviceRow,
        "course": size_tables.CourseRow,
        "retention": tables.RetentionRow,
        "run/more_growth": tables.GrowthRow,
        "run/large_inputs": size_tables.LargeInputRow,
    },
    "`inspect`": {name: row for name, row in inspect_tables.TABLES.items() if row is not Finding},
    "`capacity`": {
        "capacity": capacity_tables.CapacityRow,
        "remedies": capacity_tables.RemedyRow,
        "turns": capacity_tables.OfferedTurnRow,
    },
    "`compare`, `check` and `bisect`": {
        "compare": verdict_tables.CompareRow,
        "checks": verdict_tables.CheckRow,
        "bisect": verdict_tables.BisectRow,
    },
}
ABOUT = {
    "findings": "All that the report says in words.",
    "caveats": "The findings that must be read before any figure.",
    "run/more_growth": "The growth of the further threads that `size` grew.",
    "deletions": "What each of the usual cleanups would free.",
}
"""For the files that their record's own docstring does not describe."""
KEYS = {
    "case_id": tables.CaseColumns,
    **dict.fromkeys(("table", "namespace", "channel"), tables.ChannelRow),
}
"""The columns that many records share, and the one that describes each for all."""

OPTIONS = """# Commands and options

`make docs` writes this page from the commands' declarations. A LIST is separated by commas, and
several lists are crossed into a grid of cases. [Inputs](inputs.md) says how counts, sizes, times
and files are written. A command exits with 0 when it is done, with 1 if a case or a gate failed,
and with 2 for bad input."""

COLUMNS = """# Files and columns

`make docs` writes this page from the records that the CSVs are made of. A figure that does not
apply is empty, and never 0. [The results folder](results.md) describes the other files, and
[Method](method.md) says how the figures are taken."""


def table(titles, rows):
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def parameter_row(parameter):
    is_option = parameter.param_type_name == "option"
    typed = [*parameter.opts[:1] * is_option, *filter(None, [parameter.metavar])]
    text = re.sub(r"\[default: (.*)\]$", r"Default: \1.", parameter.help or "")
    return f"`{' '.join(typed)}`", text.replace("[required]", "It is required.").replace("*", r"\*")


def options_page():
    commands = typer.main.get_command(app).commands
    takers = defaultdict(list)
    for name, command in commands.items():
        for parameter in command.params:
            if parameter.param_type_name == "option":
                takers[parameter_row(parameter)].append(name)
    shared = {row: names for row, names in takers.items() if len(names) > 1}
    blocks = [OPTIONS]
    for name, command in commands.items():
        own = [row for row in map(parameter_row, command.params) if row not in shared]
        blocks += [f"## `{name}`", command.help]
        blocks += [table(["Argument or option", "Meaning"], own)] if own else []
        if len(own) < len(command.params):
            blocks.append("It also takes [shared options](#shared-options).")
    with_options = [name for name in commands if any(name in names for names in takers.values())]
    rows = [(*row, command_names(names, with_options)) for row, names in shared.items()]
    blocks += ["## Shared options", table(["Option", "Meaning", "Commands"], rows)]
    return "\n\n".join(blocks) + "\n"


def command_names(names, every):
    others = [name for name in every if name not in names]
    if len(others) >= len(names):
        return ", ".join(names)
    return f"All but {', '.join(others)}" if others else "All"


def descriptions(record):
    """The docstring that follows each of the record's own fields."""
    (definition,) = ast.parse(inspect.getsource(record)).body
    return {
        field.target.id: " ".join(after.value.value.split())
        for field, after in itertools.pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def column_rows(record, names):
    described = {key: descriptions(owner)[key] for key, owner in KEYS.items()}
    described |= descriptions(record)
    for name in names:
        if name in described:
            yield f"`{name}`", described[name]
        elif (low := name.replace("_high", "_low")) in described:
            yield f"`{name}`", f"The high end that goes with `{low}`."
        else:
            raise SystemExit(f"{record.__name__}.{name} needs a docstring on the line after it.")


def record_blocks(record, shown, about=None):
    """`shown` has the words for each record whose columns stand higher on the page."""
    blocks = [about or record.__doc__.splitlines()[0]]
    if record in shown:
        return [f"{blocks[0]} It has {shown[record]}."]
    names, base = columns(record), record.__base__
    if base in shown:
        blocks[0] += f" It has {shown[base]}, and these."
        names = [name for name in names if name not in columns(base)]
    return [*blocks, table(["Column", "Meaning"], column_rows(record, names))]


def columns_page():
    blocks = [COLUMNS, "## The case columns", *record_blocks(tables.CaseColumns, {})]
    shown = {tables.CaseColumns: "[the case columns](#the-case-columns)"}
    for commands, files in FILES.items():
        blocks.append(f"## {commands}")
        for name, record in files.items():
            blocks += [f"### {name}.csv", *record_blocks(record, shown, ABOUT.get(name))]
            shown.setdefault(record, f"the columns of {name}.csv above")
    return "\n\n".join(blocks) + "\n"


def module_file(module):
    return (
        SOURCE / module / "__init__.py" if (SOURCE / module).is_dir() else SOURCE / f"{module}.py"
    )


def sections(file):
    _, mark, rest = (ast.get_docstring(ast.parse(file.read_bytes())) or "").partition("\n## ")
    return (mark + rest).strip()


def topic_page(title, modules):
    files = {module: module_file(module) for module in modules.split()}
    links = ", ".join(
        f"[{module}](../../{file.relative_to(SOURCE.parents[1])})" for module, file in files.items()
    )
    origin = f"`make docs` writes this page from the docstrings of {links}."
    return "\n\n".join([f"# {title}", *map(sections, files.values()), "---", origin]) + "\n"


def index_page(topics):
    lines = [
        "- [Commands and options](options.md)",
        "- [Files and columns](columns.md)",
        "- [Checks by release](checks.md)",
    ]
    for name, text in topics.items():
        title, *headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        lines.append(f"- [{title}]({name}): {' · '.join(headings)}")
    return "\n".join(["# Reference\n\nThese pages are generated from the source.\n", *lines, ""])


def pages():
    topics = {f"{name}.md": topic_page(*topic) for name, topic in TOPICS.items()}
    declared = {"options.md": options_page(), "columns.md": columns_page()}
    return {"README.md": index_page(topics), **declared, **topics}


if __name__ == "__main__":
    for name, text in pages().items():
        (REFERENCE / name).write_text(text, encoding="utf-8")
