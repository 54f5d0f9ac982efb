"""The flags in docs/cli.md are the program's. Run this file to write them again."""

from pathlib import Path

from shrinkset.cli.app import build_app

PAGE = Path(__file__).resolve().parents[2] / "docs/cli.md"
START = "## Flags\n"


def reference():
    app, sections = build_app(), {}
    for command in ("shrink", "fit", "compare", "coverage"):
        groups = {}
        defaults = {"default_parameter": app.default_parameter}
        for argument in app[command].assemble_argument_collection(**defaults):
            flag = argument.parameter
            if flag.help and argument.name.startswith("--") and not argument.children:
                usage = " ".join(
                    filter(None, [", ".join(argument.names), flag.metavar])
                )
                line = f"- `{usage}`: {flag.help}"
                groups.setdefault(flag.group[0].name, []).append(line)
        for title, lines in groups.items():
            sections.setdefault((title, "\n".join(lines)), []).append(f"`{command}`")
    ordered = sorted(sections.items(), key=lambda item: len(item[1]) > 1)
    return START + "".join(
        f"\n### {', '.join(commands)}: {title[0].lower()}{title[1:]}\n\n{lines}\n"
        for (title, lines), commands in ordered
    )


def fresh_page():
    return PAGE.read_text("utf-8").partition(START)[0] + reference()


def test_the_page_lists_todays_flags():
    assert "`--se COLUMN`" in reference()
    assert PAGE.read_text("utf-8") == fresh_page(), f"Run: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(fresh_page(), "utf-8")
