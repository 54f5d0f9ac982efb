"""The flags in docs/cli.md are the program's. Run this file to write them again."""

from pathlib import Path

from shrinkset.cli.app import build_app

PAGE = Path(__file__).resolve().parents[2] / "docs/cli.md"
START = "## Flags\n"


def reference():
    """Each flag once, under all the commands that share it."""
    app, users = build_app(), {}
    for command in ("shrink", "fit", "compare", "coverage"):
        defaults = {"default_parameter": app.default_parameter}
        for argument in app[command].assemble_argument_collection(**defaults):
            flag = argument.parameter
            if flag.help and argument.name.startswith("--") and not argument.children:
                usage = " ".join(
                    filter(None, [", ".join(argument.names), flag.metavar])
                )
                line = f"- `{usage}`: {flag.help}\n"
                users.setdefault(line, {})[f"`{command}`"] = flag.group[0].name
    sections = {}
    for line, titles in sorted(users.items(), key=lambda item: len(item[1])):
        title = next(iter(titles.values()))
        heading = f"{', '.join(titles)}: {title[0].lower()}{title[1:]}"
        sections.setdefault(heading, []).append(line)
    return START + "".join(
        f"\n### {heading}\n\n{''.join(lines)}" for heading, lines in sections.items()
    )


def fresh_page():
    return PAGE.read_text("utf-8").partition(START)[0] + reference()


def test_the_page_lists_todays_flags():
    assert "`--se COLUMN`" in reference()
    assert PAGE.read_text("utf-8") == fresh_page(), f"Run: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(fresh_page(), "utf-8")
