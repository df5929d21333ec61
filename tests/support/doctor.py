import json

from click.testing import CliRunner

from toolwear_services.cli import main


def doctor(plant_file):
    """Its findings as one text for each subject, each finding led by its verdict."""
    result = CliRunner().invoke(
        main, ["doctor", str(plant_file), "--seconds", "1", "--json"], catch_exceptions=False
    )
    findings, texts = json.loads(result.stdout), {}
    assert result.exit_code == any(each["verdict"] == "problem" for each in findings)
    for each in findings:
        texts[each["subject"]] = texts.get(each["subject"], "") + f"{each['verdict']}: {each['text']}\n"
    return texts
