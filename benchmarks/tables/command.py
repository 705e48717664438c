"""Measure and print the result tables of the manual. With --write, also update the documents."""

import argparse
import os
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import cv2

from benchmarks.tables import documents
from benchmarks.tables.cache import Cache
from benchmarks.tables.context import Context
from benchmarks.tables.merging import merge_tables
from benchmarks.tables.methods import load_model
from benchmarks.tables.published import ABLATIONS
from benchmarks.tables.registry import TABLES, Table
from benchmarks.tables.samples import Samples
from daaf.errors import DaafError, InputError
from daaf.models.registry import BUILTIN_MODELS


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _build_tables(_parse_arguments(arguments))
    except DaafError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0


def _parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python benchmarks/tables", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="the directory that contains the data sets")
    add("tables", nargs="*", choices=TABLES, metavar="TABLE", help="%(choices)s; default: all")
    add("--write", action="store_true", help="replace the tables in the documents")
    add("--ablations", type=Path, metavar="RUNS", help="directory with a run per ablation recipe")
    add(
        "--models",
        nargs="+",
        choices=[*BUILTIN_MODELS, *ABLATIONS],
        metavar="NAME",
        help="measure only these; --write keeps the other models' values",
    )
    add("--skip-missing", action="store_true", help="score the available pairs")
    add("--threads", type=int, metavar="N", help="threads for each model and the detector")
    default_cache = documents.ROOT / "out/tables"
    add("--cache", type=Path, default=default_cache, metavar="DIR", help="default: out/tables")
    options = parser.parse_intermixed_args(arguments)
    if options.write and options.skip_missing:
        parser.error("--write requires complete samples, so it excludes --skip-missing")
    return options


def _build_tables(options: argparse.Namespace) -> None:
    model_sources, samples = _resolve_model_sources(options), Samples(options.data)
    tables = _select_tables(options.tables, model_sources)
    # Measuring takes many minutes, so the inputs and the documents are validated first.
    sample_names = sorted({sample for table in tables.values() for sample in table.samples})
    _check_samples(samples, sample_names, options.skip_missing)
    if options.write:
        for name, table in tables.items():
            documents.split_document(table.document, name)

    if options.threads:
        cv2.setNumThreads(options.threads)
        os.environ["OMP_NUM_THREADS"] = str(options.threads)  # PyTorch reads it on import.
    models = {
        name: load_model(name, source, options.threads)
        for name, source in model_sources.items()
        if any(name in table.models for table in tables.values())
    }
    context = Context(samples, Cache(options.cache), models)

    for name, table in tables.items():
        text = table.build(context)
        if missing := _describe_missing(samples, table.samples):
            text += f"\n\nIncomplete sample: without {missing}."
        print(documents.add_markers(name, text), end="\n\n", flush=True)
        if options.write:
            _, old_text, _ = documents.split_document(table.document, name)
            merged_text = merge_tables(text, old_text, table.models, models)
            documents.replace_table(table.document, name, merged_text)


def _resolve_model_sources(options: argparse.Namespace) -> Mapping[str, str | Path]:
    """Return the argument of `daaf.Fuser` for each selected model."""
    sources: dict[str, str | Path] = {name: name for name in BUILTIN_MODELS}
    if options.ablations:
        sources |= {recipe: options.ablations / recipe for recipe in ABLATIONS}
    selected = options.models or sources
    return {name: source for name, source in sources.items() if name in selected}


def _select_tables(requested: Sequence[str], models: Collection[str]) -> dict[str, Table]:
    """Skip a table that has none of `models`, or raise if it was requested by name."""
    tables = {}
    for name in requested or TABLES:
        if any(model in models for model in TABLES[name].models):
            tables[name] = TABLES[name]
            continue
        required = ", ".join(TABLES[name].models)
        error = InputError(
            t"table {name} requires one of {required}; see --ablations and --models",
            code="no_table_models",
        )
        if requested:
            raise error
        print(f"Skipped: {error}", file=sys.stderr)
    return tables


def _describe_missing(samples: Samples, names: Iterable[str]) -> str:
    return " and ".join(filter(None, map(samples.describe_missing, names)))


def _check_samples(samples: Samples, names: Sequence[str], skip_missing: bool) -> None:
    directory = samples.data_directory
    if empty := ", ".join(name for name in names if not samples.list_available(name)):
        raise InputError(
            t"{directory} has no pair of: {empty}; docs/models.md describes the layout",
            code="no_pairs",
        )
    if (missing := _describe_missing(samples, names)) and not skip_missing:
        raise InputError(
            t"{directory} lacks {missing}; --skip-missing scores the rest", code="missing_image"
        )
