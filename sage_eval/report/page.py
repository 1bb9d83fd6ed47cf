"""Put a study's tables and figures on one page that needs no other file."""

import base64
from functools import cached_property
from pathlib import Path

from matplotlib.figure import Figure

from sage_core.errors import InputError
from sage_eval.files import write_whole, writing
from sage_eval.pages.drawing import plain_text, saved
from sage_eval.pages.page import framed, render
from sage_eval.pages.table import Table
from sage_eval.report import change_tables, figures, tables
from sage_eval.report.headline import headline
from sage_eval.report.summary import summarise
from sage_eval.report.trouble_notes import add_trouble, with_trouble
from sage_eval.study.results import SCORES, Results
from sage_eval.study.troubles import CLIPPING_HINT
from sage_eval.study.verdict_output import all_met, conclusion, verdict_table

REPORT_FILE = "report.html"
_MOST_PAGES = 4
_TABLES = (
    tables.scores,
    tables.measures,
    tables.aggregates,
    tables.condition_effects,
    tables.agent_differences,
    change_tables.adaptations,
    change_tables.detections,
    tables.payoffs,
    tables.normalised,
    tables.costs,
)


class Report:
    """The report on the study in `folder`, by one of SCORES or by a measure.

    A notebook shows it as a page. `skipped` of its `trials` were not needed for the `verdicts`.

    Its tables are `scores`, `measures`, `aggregates`, `condition_effects`, `agent_differences`,
    `adaptations`, `detections`, `payoffs`, `normalised`, `costs`, `troubles` and `requirements`. A
    table's `records()` suit `pandas.DataFrame`. Its figures are Matplotlib's.
    """

    def __init__(self, folder: Path | str, score: str = "mean_return") -> None:
        self.folder = Path(folder)
        with Results(folder) as results:
            self._study = summarise(results, score)
            self.verdicts = results.verdicts()
        arms = self._study.arms.values()
        self.trials = len(arms) * len(results.manifest.seeds)
        self.skipped = self.trials - sum(len(arm.seeds) for arm in arms)
        self.done, self.failed = sum(arm.done for arm in arms), self._study.count("failed")
        self.trouble = self._study.trouble.total
        self.unscored = self._study.trouble.unscored.total()
        is_scored = any(arm.by_seed(self._study.score) for arm in arms)
        if not is_scored and any(arm.by_seed(SCORES[0]) for arm in arms):
            raise InputError(f"{folder}: no trial has a {score}")

    @cached_property
    def headline(self) -> str:
        """Who won, if the trials show it. It is empty if there is nothing to compare."""
        return headline(self._study)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """By name. One that does not apply to this study has no rows."""
        study, made = self._study, {}
        for make in _TABLES:
            reference = study.conditions[0] if make is tables.condition_effects else None
            made[make.__name__] = with_trouble(make(study), study, reference)
        return made | {
            "troubles": tables.troubles(study),
            "requirements": verdict_table(self.verdicts),
        }

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """By name. Conditions beyond a figure's twelve go on in `curves-2` and so on."""
        study, size, made = self._study, figures.PANELS_A_FIGURE, {}
        with plain_text():
            for page, start in enumerate(range(0, len(study.conditions), size)[:_MOST_PAGES]):
                suffix = f"-{page + 1}" if page else ""
                conditions = study.conditions[start : start + size]
                made[f"curves{suffix}"] = figures.learning_curves(study, conditions)
                made[f"scores{suffix}"] = figures.scores(study, conditions)
                for kind in ("curves", "scores"):
                    add_trouble(made[kind + suffix], study, conditions)
            if len(study.conditions) > 1 and self.tables["aggregates"].rows:
                made["aggregates"] = figures.aggregates(study, self.tables["aggregates"])
                add_trouble(made["aggregates"], study, study.conditions)
            if swept := figures.sweeps(study):
                made["sweeps"] = swept
                add_trouble(swept, study, study.conditions)
        return made

    def html(self) -> str:
        """The whole page, which needs no other file."""
        study = self._study
        logs = {cause: log for arm in study.arms.values() for cause, log in arm.logs.items() if log}
        files = [each for arm in study.arms.values() for each in arm.files.items()]
        read = {(name, state) for name, states in files for state in states}
        return render(
            "report/report.html",
            report=self,
            study=study,
            manifest=study.results.manifest,
            tables=self.tables,
            images={name: base64.b64encode(png).decode() for name, png in self._pngs.items()},
            plotted=_MOST_PAGES * figures.PANELS_A_FIGURE,
            logs=list(logs.items())[:20],
            code=sorted(read | {p for arm in study.arms.values() for p in arm.arm.code.items()}),
            clipping_hint=CLIPPING_HINT,
            conclusion=conclusion(self.verdicts),
            all_met=all_met(self.verdicts),
        )

    def write(self) -> Path:
        """Write report.html, and each figure as PNG and PDF in figures/ beside it."""
        path, folder = self.folder / REPORT_FILE, self.folder / "figures"
        for name, figure in self.figures.items():
            write_whole(folder / f"{name}.png", self._pngs[name])
            write_whole(folder / f"{name}.pdf", saved(figure, "pdf"))
        with writing(folder):
            self._remove_old_figures(folder)
        write_whole(path, self.html().encode())
        return path

    def _repr_html_(self) -> str:
        return framed(self.html())

    @cached_property
    def _pngs(self) -> dict[str, bytes]:
        return {name: saved(figure, "png") for name, figure in self.figures.items()}

    def _remove_old_figures(self, folder: Path) -> None:
        """Those of an earlier form of the study, which this report would not overwrite."""
        pages = [f"{kind}-{n + 1}" for kind in ("curves", "scores") for n in range(1, _MOST_PAGES)]
        for name in {"aggregates", "sweeps", *pages} - self.figures.keys():
            for suffix in ("png", "pdf"):
                (folder / f"{name}.{suffix}").unlink(missing_ok=True)
