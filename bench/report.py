"""Writes the tables of docs/performance.md, its chart and the README's, from bench/results.json.

    python bench/report.py                 # After bench/run.py
    python bench/report.py other.json      # First takes over the families that were measured elsewhere
    python bench/report.py --check         # Changes nothing, and fails if the page or a chart is out of date

A table goes between `<!-- results: NAME ... -->` and `<!-- end of results -->`. The names are those of families, or
`summary`, or `others` for every family that has no place of its own. Random shapes show only in the summary.
"""

import argparse
import re
import sys
from pathlib import Path

from suite import results as results_file
from suite.chart import chart, headline_chart
from suite.results import Results
from suite.tables import case_table, summary_table

DOCS = Path(__file__).resolve().parent.parent / "docs"
SECTION = re.compile(r"<!-- results: ([\w -]+) -->\n.*?<!-- end of results -->", re.DOTALL)


def filled_in(page: str, results: Results) -> str:
    placed = {name for names in SECTION.findall(page) for name in names.split()}
    others = [each for name, each in results.items() if name not in placed and not name.startswith("random-")]

    def contents(names: list[str]) -> str:
        if names == ["summary"]:
            return summary_table(results)
        if names == ["others"]:
            return "\n\n".join(f"## {each.title}\n\n{case_table([each])}" for each in others)
        measured = [results[name] for name in names if name in results]
        return case_table(measured) if measured else "Not measured."

    def section(match: re.Match[str]) -> str:
        parts = [f"<!-- results: {match[1]} -->", contents(match[1].split()), "<!-- end of results -->"]
        return "\n\n".join(filter(None, parts))

    return SECTION.sub(section, page)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("files", nargs="*", type=Path, default=[], metavar="FILE", help="results of bench/run.py")
    choice.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    try:
        for other in [results_file.load(path) for path in arguments.files]:
            results_file.merge_into(results_file.COMMITTED, other)
        results = results_file.load(results_file.COMMITTED)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    page = DOCS / "performance.md"
    wanted = {
        page: filled_in(page.read_text(encoding="utf-8"), results),
        DOCS / "performance.svg": chart(results),
        DOCS / "headline.svg": headline_chart(results),
    }
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text(encoding="utf-8") != text]
    for path in stale:
        if arguments.check:
            print(f"{path} does not match the results; run bench/report.py", file=sys.stderr)
        else:
            path.write_text(wanted[path], encoding="utf-8")
    return 1 if stale and arguments.check else 0


if __name__ == "__main__":
    sys.exit(main())
