"""Run from bench/, with `python -m unittest tests/suite_test.py`."""

import os
import subprocess
import sys
import tempfile
import time
import unittest
import xml.dom.minidom
from functools import partial
from pathlib import Path

from report import filled_in
from run import rows_so_far
from suite import results as results_file
from suite.chart import chart
from suite.family import Family, Row
from suite.processes import Worker, run_apart
from suite.results import Measurement, summarise
from suite.tables import summary_table

BENCH = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("STILETTO_BUILD", BENCH.parent / "build"))


def measurement(title: str, rows: list[Row], date: str = "2026-01-01") -> Measurement:
    return Measurement(title, date, "a card", "µs", "Case", summarise(rows), {}, rows)


def script(name: str, *words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, "-B", BENCH / name, *map(str, words)], capture_output=True, text=True)


class Suite(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name) / "results.json"

    def test_the_page_and_the_chart_match_the_results(self) -> None:
        run = script("report.py", "--check")
        self.assertEqual(run.returncode, 0, run.stderr)

    def test_a_speedup_is_over_the_best_peer(self) -> None:
        rows = [Row("a", 1, {"x": 8, "y": 9}, {"z": 2}, {"w": 0.1}), Row("b", 2, {"x": 1}), Row("c", None, {"x": 1})]
        summary = summarise(rows)
        self.assertEqual((summary.cases, summary.compared, summary.worst), (3, 2, 0.5))
        self.assertAlmostEqual(summary.speedup, 2)
        self.assertAlmostEqual(summary.with_estimates, 1)

    def test_merging_replaces_only_the_new_families(self) -> None:
        old, new = measurement("A", [Row("a", 1.5)]), measurement("A", [Row("b", 2.5)], "2026-02-02")
        results_file.merge_into(self.path, {"a": old, "b": old})
        results_file.merge_into(self.path, {"a": new, "c": new})
        self.assertEqual(list(results_file.load(self.path).items()), [("a", new), ("b", old), ("c", new)])

    def test_another_file_is_not_overwritten(self) -> None:
        self.path.write_text('{"format_version": 99}')
        run = script("run.py", "unaligned", "--device=cpu", "--build", BUILD, "--results", self.path)
        self.assertIn("is not a results file", run.stderr)
        self.assertEqual(self.path.read_text(), '{"format_version": 99}')

    def test_reports_show_failures_and_families_without_a_place(self) -> None:
        results = {"a": measurement("x < y", [Row("a|b", 2, {"peer": 3}), Row("c", note="wrong result")])}
        page = filled_in("Before.\n<!-- results: others -->\nstale\n<!-- end of results -->\nAfter.\n", results)
        for text in [
            "Before.",
            "## x < y",
            "| a\\|b | 2.00 | 3.00 | 1.50 |",
            "| c | failed |",
            "wrong result",
            "After.",
        ]:
            self.assertIn(text, page)
        self.assertNotIn("stale", page)
        self.assertEqual(len(xml.dom.minidom.parseString(chart(results)).getElementsByTagName("circle")), 1)

    def test_a_crash_or_a_hang_stays_in_its_process(self) -> None:
        self.assertEqual(run_apart(partial(abs, -3), 60), 3)
        self.assertRaisesRegex(ChildProcessError, "status 7", run_apart, partial(os._exit, 7), 60)
        self.assertRaisesRegex(ChildProcessError, "stopped", run_apart, partial(time.sleep, 60), 0.1)

    def test_a_failed_case_costs_only_its_row(self) -> None:
        cases = {"a": partial(Row, "a", 1), "b": partial(os._exit, 7), "c": partial(Row, "c", 3)}
        worker = Worker()
        self.addCleanup(worker.close)
        steps = list(rows_so_far(Family("f", "F", cases), worker, 60))
        self.assertEqual([[row.ours for row in rows] for rows in steps], [[1, None, None]] * 2 + [[1, None, 3]])
        self.assertIn("status 7", steps[-1][1].note)

    def test_the_summary_names_a_machine_that_differs(self) -> None:
        results = {name: measurement(name, [Row("a", 1, estimates={"peer": 2})]) for name in "abc"}
        results["c"].card = "a CPU"
        table = summary_table(results)
        self.assertIn("| a | 1 | 2.00 | 2.00 |  |\n", table)
        self.assertIn("| c | 1 | 2.00 | 2.00 | a CPU on 2026-01-01 |\n", table)
        self.assertIn("unless stated: a card", table)

    def test_a_run_on_the_cpu_records_each_family(self) -> None:
        words = ["--device=cpu", "--quick", "--build", BUILD, "--results", self.path]
        run = script("run.py", "fp8", "random", "--seed=1", "--seed=2", *words)
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        self.assertEqual(list(results_file.load(self.path)), ["fp8", "random-1", "random-2"])
