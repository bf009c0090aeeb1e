"""Java and jars: from this machine where it has them, and fetched where it does not."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from remit.local import programs
from remit.local.folders import cache_home

OLDEST_JAVA = 17
PROJECT = """\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>remit</groupId><artifactId>jars</artifactId><version>1</version>
  <dependencies>{}</dependencies>
</project>
"""
DEPENDENCY = (
    "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
)


@cache
def java_home() -> Path:
    if java := shutil.which("java"):
        shown = subprocess.run(
            [java, "-XshowSettings:properties", "-version"], capture_output=True, text=True
        )
        properties = dict(re.findall(r"(java\.[\w.]+) = (.+)", shown.stderr))
        if float(properties.get("java.specification.version", 0)) >= OLDEST_JAVA:
            return Path(properties["java.home"])
    return programs.install("java", ["openjdk 25.*"]) / "lib/jvm"


def install_jars(name: str, coordinates: list[str]) -> Path:
    """A folder with these `group:artifact:version` from Maven Central and all that they need."""

    def fetch(folder: Path) -> None:
        maven = shutil.which("mvn") or programs.install("maven", ["maven 3.*"]) / "bin/mvn"
        dependencies = "".join(DEPENDENCY.format(*each.split(":")) for each in coordinates)
        (folder / "pom.xml").write_text(PROJECT.format(dependencies))
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=."]
        # Maven's own place is under the account's home, which a service's account may lack.
        downloads = f"-Dmaven.repo.local={cache_home() / 'downloads' / 'maven'}"
        programs.run_tool(
            "fetch its jars",
            [maven, "--batch-mode", "--quiet", "--strict-checksums", downloads, *goal],
            folder=folder,
            environment={**os.environ, "JAVA_HOME": str(java_home())},
        )

    return programs.install_once(name, coordinates, fetch)
