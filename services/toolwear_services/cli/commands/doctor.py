from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolwear_services.cli.options import json_option, plant_argument

if TYPE_CHECKING:
    from toolwear_services.cli.doctor.findings import Finding

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}
_TEXT_COLUMN = 34


@click.command()
@plant_argument
@click.option("--machine", "machines", multiple=True, help="Check only this machine. May be repeated.")
@click.option(
    "--seconds", default=10, type=click.IntRange(1, 600), show_default=True, help="Time to sample for."
)
@json_option
def command(plant_file: Path, machines: tuple[str, ...], seconds: int, as_json: bool) -> None:
    """Check the plant file, sensors, controllers, servers and models.

    Each problem is shown with its remedy, and nothing is changed. The exit status is 1 if there is a problem,
    and 0 if there are only warnings. To check signal levels, run it while the machine is cutting.
    """
    import msgspec

    from toolwear_services.cli.doctor.checks import run_checks

    click.echo(f"Checking the plant, and sampling its inputs for {seconds} s...", err=True)
    findings = run_checks(plant_file, machines, seconds)
    if as_json:
        click.echo(msgspec.json.encode(findings))
    else:
        _show(findings)
    if any(finding.verdict == "problem" for finding in findings):
        raise SystemExit(1)


def _show(findings: "list[Finding]") -> None:
    import shutil
    import textwrap
    from itertools import groupby

    width = max(shutil.get_terminal_size((120, 24)).columns - _TEXT_COLUMN, 40)
    for machine, own in groupby(findings, key=lambda finding: finding.machine):
        click.secho(_printable(machine or "Plant"), bold=True)
        for finding in own:
            lines = [
                line
                for paragraph in finding.text.split("\n")
                for line in textwrap.wrap(
                    _printable(paragraph), width, break_long_words=False, break_on_hyphens=False
                )
            ]
            verdict = click.style(f"{finding.verdict:<8}", fg=_COLOURS[finding.verdict])
            click.echo(
                f"  {verdict} {_printable(finding.subject):<22} " + f"\n{'':<{_TEXT_COLUMN}}".join(lines)
            )
    verdicts = [finding.verdict for finding in findings]
    click.echo(f"\n{verdicts.count('problem')} problem(s), {verdicts.count('warning')} warning(s).")


def _printable(text: str) -> str:
    """Keeps control characters in a controller's text from reaching the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
