"""Times Stiletto beside its peers on GPU 0 and the CPU, family by family, and records the results.

    python bench/run.py                              # Every family that is built, into bench/results.json
    python bench/run.py blockwise-16 epilogues       # Some families; the file keeps its others
    python bench/run.py random --seed 0 --seed 1     # Two draws of random shapes
    python bench/run.py cpu                          # The CPU engine's families, which need no GPU
    python bench/run.py --quick                      # Two cases of each family, and three rounds

Families that race PyTorch need it, and the stiletto package: on PYTHONPATH, installed, or else in the build folder.
Exits with 1 if a result is wrong or missing. bench/report.py brings docs/performance.md up to date.
"""

import argparse
import contextlib
import datetime
import importlib
import os
import pkgutil
import signal
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import families
from suite import results as results_file
from suite.family import Family, Row, Settings
from suite.machine import card_name, cpu_name
from suite.processes import Worker, run_apart, start_server
from suite.results import Measurement, summarise
from suite.tables import case_table, summary_table


def tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def choose(names: list[str], settings: Settings) -> list[Family]:
    """A name chooses a family, or all that start with it and a hyphen, or all of a module."""
    known: list[tuple[str, Family]] = []
    modules = [module.name for module in pkgutil.iter_modules(families.__path__)]
    if names and set(names) <= set(modules):
        modules = names  # Some take seconds to import.
    for module in modules:
        try:
            known += [(module, family) for family in importlib.import_module(f"families.{module}").families(settings)]
        except Exception as error:  # Mostly a package that is not installed.
            tell(f"passing over {module}: {error!r}")

    chosen = {} if names else {family.name: family for _, family in known}
    for name in names:
        found = {each.name: each for module, each in known if name == module or f"{each.name}-".startswith(f"{name}-")}
        if not found:
            raise ValueError(f"no family is called {name}; choose from {', '.join(each.name for _, each in known)}")
        chosen |= found
    for family in list(chosen.values()):
        if missing := [program for program in family.programs if not program.exists()]:
            if names:
                raise ValueError(f"{family.name} needs {missing[0]}; build it, or see --build")
            tell(f"passing over {family.name}: {missing[0]} is not built")
            del chosen[family.name]
    return list(chosen.values())


def warm_up(chosen: list[Family], inductor_cache: Path, seconds: float) -> None:
    work = [work for family in chosen for work in family.warm_ups]
    cores = len(os.sched_getaffinity(0))
    idle = [Worker() for _ in range(cores)]  # A thread of the pool takes one for as long as it needs it.

    def run(work: Callable[[], object]) -> None:
        worker = idle.pop()
        try:
            worker.run(work, seconds)
        except ChildProcessError as error:
            tell(f"a warm-up failed: {error}")
        finally:
            idle.append(worker)

    if work:
        start = time.monotonic()
        try:
            with ThreadPoolExecutor(cores) as pool:
                list(pool.map(run, work))
        finally:
            for worker in idle:
                worker.close()
        # Inductor raced its kernels' variants on a shared GPU. It keeps them compiled, and races them again in quiet.
        for choice in inductor_cache.rglob("*.best_config"):
            choice.unlink()
        tell(f"{len(work)} warm-ups in {time.monotonic() - start:.1f} s")


def rows_so_far(family: Family, worker: Worker, seconds: float) -> Iterator[list[Row]]:
    """All of the family's rows, each time that more of them are known."""
    if callable(family.measure):
        try:
            yield run_apart(family.measure, seconds)
        except ChildProcessError as error:
            yield [Row("All", note=str(error))]
        return
    rows = {case: Row(case, note="not run") for case in family.measure}
    for case, measure in family.measure.items():
        try:
            rows[case] = worker.run(measure, seconds)
        except ChildProcessError as error:
            rows[case] = Row(case, note=str(error))
        yield list(rows.values())


def measurement_of(family: Family, rows: list[Row], card: str) -> Measurement:
    figures = family.figures(rows) if family.figures and all(row.ours for row in rows) else {}
    figures |= {label: fact for row in rows for label, fact in row.facts.items()}
    date = datetime.date.today().isoformat()
    return Measurement(family.title, date, card, family.unit, family.case_heading, summarise(rows), figures, rows)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("families", nargs="*", metavar="FAMILY", help="a family, the start of some, or a module of bench/families")
    add("--list", action="store_true", help="name the families, and measure nothing")
    add("--build", type=Path, default=Path(__file__).resolve().parent.parent / "build", help="where the programs are")
    add("--results", type=Path, help="saved after each case; a quick or CPU run is saved only if this is given")
    add("--quick", action="store_true")
    add("--device", choices=["cuda", "cpu"], default="cuda", help="cpu tries the suite out on tiny shapes")
    add("--seed", type=int, action="append", help="of the random shapes; may be repeated (default: 0)")
    add("--rounds", type=int, help="measurements of which the median counts (default: 9)")
    add("--timeout", type=float, default=300, help="seconds for each case, or family that runs as one")
    add("--warm-ups", choices=["first", "only", "none"], default="first", help="they fill the compilers' disk caches")
    add("--tuned", action="store_true", help="let the profiler use what `stiletto tune` stored")
    add("--full-verification", action="store_true", help="let the profiler check every row, and cuBLAS too")
    add("--flag", action="append", default=[], help="for the profiler: --flag=--use_pdl=false")
    return parser


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    settings = Settings(
        build=arguments.build.resolve(),
        device=arguments.device,
        quick=arguments.quick,
        rounds=arguments.rounds or (3 if arguments.quick else 9),
        seeds=arguments.seed or [0],
        tuned=arguments.tuned,
        full_verification=arguments.full_verification,
        profiler_flags=arguments.flag,
    )
    sys.path.append(str(settings.build / "python"))
    inductor_cache = settings.build / "bench" / "inductor-cache"
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(inductor_cache)
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # Its pool of compilers would start up beside the timed rounds.
    os.environ["PYTHONUNBUFFERED"] = "1"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the workers are stopped too.
    start_server()
    path = arguments.results or (results_file.COMMITTED if settings.on_gpu and not settings.quick else None)
    try:
        chosen = choose(arguments.families, settings)
        if arguments.list:
            print("\n".join(f"{family.name:<20} {family.title}" for family in chosen))
            return 0
        card = card_name() if settings.on_gpu and not all(family.on_cpu for family in chosen) else cpu_name()
        if path:
            results_file.merge_into(path, {})  # A file that cannot be used is better found before the work.
    except (OSError, ValueError) as error:
        parser.error(str(error))

    if arguments.warm_ups != "none":
        warm_up(chosen, inductor_cache, arguments.timeout)
    if arguments.warm_ups == "only":
        return 0
    results: results_file.Results = {}
    with contextlib.closing(Worker()) as worker:
        for family in chosen:
            start = time.monotonic()
            for rows in rows_so_far(family, worker, arguments.timeout):
                results[family.name] = measurement_of(family, rows, cpu_name() if family.on_cpu else card)
                if path and any(row.ours for row in rows):  # What measured nothing leaves earlier results alone.
                    results_file.merge_into(path, {family.name: results[family.name]})
            table = case_table([results[family.name]], with_notes=True)
            print(f"\n### {family.title} ({time.monotonic() - start:.1f} s)\n\n{table}", flush=True)
    print(f"\n{summary_table(results)}")
    return 0 if chosen and all(row.ours for each in results.values() for row in each.rows) else 1


if __name__ == "__main__":
    sys.exit(main())
