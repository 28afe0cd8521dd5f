"""Apache Spark out of the pyspark distribution, and Debian's Java."""

import sys
import tarfile
import tempfile
from pathlib import Path

from tests.lab.cache import artefact, digest
from tests.lab.commands import run
from tests.lab.fetch.debs import real_packages
from tests.lab.fetch.repositories import repository

VERSION = "4.3.0"
JAVA = "openjdk-17-jre-headless"
# Their places in the source distribution, and in an installed Spark.
PARTS = {"deps/bin": "bin", "deps/jars": "jars", "lib": "python/lib"}


def distribution(version: str = VERSION) -> Path:
    """A folder with `spark.tar`, which unpacks to a SPARK_HOME."""

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            run(sys.executable, "-m", "pip", "download", "--no-deps", f"pyspark=={version}", "--dest", scratch)
            run("tar", "--extract", "--strip-components=1", "--file", *Path(scratch).glob("*.tar.gz"), cwd=scratch)
            run("chmod", "-R", "a+rX", scratch)
            run("chmod", "-R", "a+x", Path(scratch, "deps/bin"))
            # Spark's scripts take a folder without this file for a source tree.
            Path(scratch, "RELEASE").write_text(f"Spark {version}\n")
            with tarfile.open(folder / "spark.tar", "w") as archive:
                for source, name in {**PARTS, "RELEASE": "RELEASE"}.items():
                    archive.add(Path(scratch, source), name)

    return artefact(f"spark-{version}", (version, digest(__file__)), build)


def spark() -> dict[str, Path]:
    java = real_packages("java", "debian12", (JAVA,))
    return {"spark": distribution(), "apt/java": repository("java", "debian12", [java])}
