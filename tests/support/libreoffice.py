"""A shop whose exports LibreOffice has opened and saved, and the command that makes those files again:

    python -m tests.support.libreoffice

It needs `soffice`, from Debian's libreoffice-calc. The files in the repository are from version 7.4.7.
"""

import subprocess
import tempfile
from pathlib import Path

from tests.support.sheets import edited, load, load_jobs
from tests.support.shop import Shop, another_database
from toolwear.shop.register.exchange import export_queue, export_tools, export_types

FOLDER = Path(__file__).parents[1] / "integration" / "libreoffice"
# The filter's options for saving: separator, quote and encoding. 76 is UTF-8, and 1 is Windows-1252.
LOCALES = {"en-US": "44,34,76", "de-DE": "59,34,1"}
_TYPES = """tool_type,wear_limit_um,nominal_life_min,cost,change_min,stock,counted_only,pockets
Fräser ø12,300,120.5,1234.5,1.125,4,no,"3, 4"
=Tap M8,,45,12.5,,,yes,8
0815,,60,,,,,
"""
_TOOLS = """machine,pocket,tool,tool_type,sister_group,age_min
mill,3,007,Fräser ø12,Schlichten,35.5
mill,16 A,1E5,0815,,0
mill-2,8,123456789012345678,=Tap M8,,
mill,shelf,F-7,Fräser ø12,,20.1
"""
_JOBS = """machine,program,parts,start,minutes_per_part
mill,0012,1200,,2.5
mill,O2,5,2027-01-14 06:00,
"""
_EDITS = {"types": {4: {"stock": 9}}, "tools": {2: {"age_min": 40}}, "queue": {3: {"parts": 6}}}
_SETTINGS = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Setup/L10N">
<prop oor:name="ooSetupSystemLocale"><value>{}</value></prop></item>
</oor:items>"""


def exporting_shop(database):
    """The shop, and its three exports."""
    shop = Shop(database, types=(), timezone="Europe/Berlin")
    load(shop, _TYPES.encode())
    load(shop, _TOOLS.encode())
    load_jobs(shop, _JOBS.encode())
    exports = {"types": export_types, "tools": export_tools, "queue": export_queue}
    return shop, {name: export(shop.plant, database) for name, export in exports.items()}


def _save_with_libreoffice(scratch):
    _, exports = exporting_shop(another_database(scratch))
    for name, data in exports.items():
        (FOLDER / f"{name}.csv").write_bytes(edited(data, _EDITS[name]))
    for locale, options in LOCALES.items():
        (profile := scratch / locale / "user").mkdir(parents=True)
        (profile / "registrymodifications.xcu").write_text(_SETTINGS.format(locale))
        command = [
            *("soffice", "--headless", f"-env:UserInstallation={profile.parent.as_uri()}"),
            "--infilter=CSV:44,34,76,1,,0,false,true",  # with "Detect special numbers"
            *("--convert-to", f"csv:Text - txt - csv (StarCalc):{options}", "--outdir", FOLDER / locale),
        ]
        subprocess.run([*command, *(FOLDER / f"{name}.csv" for name in exports)], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        _save_with_libreoffice(Path(folder))
