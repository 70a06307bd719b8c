"""`bayes-uq demo`: the worked examples."""

import typer

from bayes_uq.cli import options

STUDIES = ("sine", "two_classes")


def command(output: options.Folder = None) -> None:
    """Run the worked examples, and say where their reports are."""
    from bayes_uq.cli import arrhenius
    from bayes_uq.cli.running import run_study
    from bayes_uq.cli.terminal import heading, say
    from bayes_uq.studies import EXAMPLES, load_study

    folder, pages, passed = options.results_folder(output, "demo"), [], True
    for name in STUDIES:
        study = load_study(EXAMPLES / f"{name}.toml")
        result, _, written = run_study(study, study.model(), folder / name, with_report=True)
        pages.append(written[0])
        passed &= result.fits["nuts"].passed
        heading(study.title)
        for sentences in result.findings().values():
            for sentence in sentences:
                say(sentence, bullet="* ")
    pages.append(arrhenius.demo(folder / "arrhenius"))
    heading("Open these reports in a browser")
    for page in pages:
        say(page.resolve())
    if not passed:
        raise typer.Exit(options.REFERENCE_FAILED)
