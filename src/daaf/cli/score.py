"""`daaf score`: computes fusion metrics, and writes tables and reports."""

from pathlib import Path

import click
from click import argument, option

from daaf.cli.options import PATH_TYPE, add_flag
from daaf.cli.table import print_table
from daaf.cli.terminal import show_progress_bar
from daaf.errors import InputError


@click.command
@argument("infrared", type=PATH_TYPE, metavar="IR", help="The clean infrared image or directory.")
@argument("visible", type=PATH_TYPE, metavar="VI", help="The visible image or directory.")
@argument(
    "fused",
    type=PATH_TYPE,
    nargs=-1,
    metavar="[FUSED]...",
    help="Each method's result or directory of results.",
)
@option(
    "--baseline",
    "baselines",
    multiple=True,
    metavar="NAME",
    help="Also score the sources' mean or max; may be repeated.",
)
@add_flag("--all", "All 17 metrics, instead of the paper's six.", "all_metrics")
@option("--metrics", metavar="A,B,...", help="These columns only, such as Qabf,hot,burnt.")
@add_flag("--stats", "Show 95% intervals, and test against each column's best.")
@option(
    "--crop",
    metavar="ANCHOR",
    help="The position of results that are slightly smaller than the inputs: top-left or centre.",
)
@option(
    "--degraded",
    type=PATH_TYPE,
    multiple=True,
    metavar="PATH",
    help="Results from degraded input; once for each FUSED, in order.",
)
@option(
    "--degraded-ir",
    "degraded_infrared",
    type=PATH_TYPE,
    metavar="PATH",
    help="The degraded infrared input, for baselines.",
)
@option(
    "--degraded-vi",
    "degraded_visible",
    type=PATH_TYPE,
    metavar="PATH",
    help="The degraded visible input, for baselines.",
)
@option("--csv", type=PATH_TYPE, metavar="FILE", help="Write a row for each method and image.")
@option(
    "--summary", type=PATH_TYPE, metavar="FILE.csv", help="Write each mean, interval and p-value."
)
@option("--markdown", type=PATH_TYPE, metavar="FILE.md", help="Write the table as Markdown.")
@option("--latex", type=PATH_TYPE, metavar="FILE.tex", help="Write the table as LaTeX.")
@option(
    "--report",
    type=PATH_TYPE,
    metavar="FILE.html",
    help="Write an HTML report with plots and images.",
)
@add_flag("--overwrite", "Replace existing outputs.")
def command(
    infrared: Path,
    visible: Path,
    fused: tuple[Path, ...],
    baselines: tuple[str, ...],
    all_metrics: bool,
    metrics: str | None,
    stats: bool,
    crop: str | None,
    degraded: tuple[Path, ...],
    degraded_infrared: Path | None,
    degraded_visible: Path | None,
    csv: Path | None,
    summary: Path | None,
    markdown: Path | None,
    latex: Path | None,
    report: Path | None,
    overwrite: bool,
) -> None:
    """Score and rank the results of any fusion methods."""
    from daaf.evaluation import ALL_METRICS, PAPER_METRICS, tables, write_report
    from daaf.evaluation.comparison import Comparison
    from daaf.io.text_files import check_output_paths, write_text

    if all_metrics and metrics is not None:
        raise InputError(t"give --all or --metrics, not both", code="conflicting_options")
    comparison = Comparison(
        infrared,
        visible,
        fused,
        degraded,
        baselines=baselines,
        degraded_infrared=degraded_infrared,
        degraded_visible=degraded_visible,
        crop=crop,
    )
    output_paths = {
        "--csv": csv,
        "--summary": summary,
        "--markdown": markdown,
        "--latex": latex,
        "--report": report,
    }
    check_output_paths(output_paths.items(), comparison.input_paths, overwrite)
    if metrics is None:
        metric_names = comparison.add_thermal_metrics(ALL_METRICS if all_metrics else PAPER_METRICS)
    else:
        metric_names = metrics.replace(",", " ").split()
    with show_progress_bar("pairs") as progress:
        scores = comparison.compute_scores(metric_names, progress if infrared.is_dir() else None)
    if csv:
        scores.write_csv(csv)
    if summary:
        scores.write_summary(summary)
    if markdown:
        write_text(markdown, tables.markdown_table(scores, stats))
    if latex:
        write_text(latex, tables.latex_table(scores, stats))
    if report:
        write_report(scores, report, stats)
    rows = [["method", "rank", *(metric.heading for metric in scores.metrics)]]
    for method, rank, cells in tables.build_table_rows(scores, stats):
        # Cells without the significance mark are padded, so that the digits align.
        values = (
            text + " " * (stats and not text.endswith(tables.SIGNIFICANCE_MARK))
            for text, _ in cells
        )
        rows.append([method, str(rank), *values])
    print_table(rows, tables.build_table_notes(scores, stats), scores.errors)
