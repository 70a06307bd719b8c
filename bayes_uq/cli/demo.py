"""`bayes-uq demo`: the worked examples."""

import typer

from bayes_uq.cli import options

STUDIES = ("sine", "sine_gp", "two_classes", "growth")


def command(output: options.Folder = None) -> None:
    """Run the worked examples, and say where their reports are."""
    from bayes_uq.cli import arrhenius
    from bayes_uq.cli.running import run_study
    from bayes_uq.cli.terminal import say, show
    from bayes_uq.document import Findings, Heading
    from bayes_uq.studies import EXAMPLES, load_study

    folder, runs, passed = options.results_folder(output, "demo"), [], True
    for name in STUDIES:
        study = load_study(EXAMPLES / f"{name}.toml")
        result, written = run_study(study, study.model(), folder / name, with_report=True)
        runs.append(written)
        passed &= result.first.passed
        show(Findings(study.title, [sentence for said in result.findings().values() for sentence in said]))
    runs.append(arrhenius.demo(folder / "arrhenius"))
    for note in (note for written in runs for note in written.notes):
        say(note)
    show(Heading("Open these reports in a browser"))
    for written in runs:
        say(written.paths[0].resolve())
    if not passed:
        raise typer.Exit(options.REFERENCE_FAILED)
