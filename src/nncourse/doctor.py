"""`nncourse doctor`: try an installation the way a notebook will use it."""

import json
import subprocess
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import cast

import click

VERSIONS_FILE = "grader-versions.json"
_SECONDS = 300  # a first import on a slow laptop, under a virus scanner, can take minutes

_TRIALS = {
    "The course's libraries load": """
import matplotlib.pyplot as plt, numpy, pandas, scipy
from sklearn.neural_network import MLPRegressor
from nncourse import checks, datasets, plots, versions
""",
    "A network trains": "model = MLPRegressor(max_iter=5).fit([[0.0], [1.0]], [0.0, 1.0])",
    "A figure is drawn": "plt.plot(model.loss_curve_); plots.show('A loss curve.')",
    "A check runs": "checks.check('Trial')(lambda work: work.value('model').model('MLPRegressor'))",
}


@click.command()
def doctor() -> None:
    """Say whether this installation works, and matches the grader's libraries.

    Run it in the handout's folder, which holds the grader's versions. Exits with 1 on a fault.
    """
    trials = dict(_TRIALS)
    if wanted := _grader_versions():
        trials["The libraries are the grader's versions"] = (
            f"wrong = versions.differences({wanted!r}); assert not wrong, '; '.join(wrong)"
        )
    for title, fault in _run(trials):
        click.echo(f"{'FAILED' if fault else 'ok':7}{title}")
        if fault:
            raise click.ClickException(
                f"{fault}\nRepeat the set-up in the handout's README.txt. "
                "If that does not help, send your instructor everything printed above."
            )
    if wanted:
        click.echo("Your installation works and matches the grader's.")
    else:
        click.echo(
            f"Your installation works. Its versions were not compared: there is no {VERSIONS_FILE} "
            "here. Run this in the handout's folder to compare them."
        )


# A handout has none of the instructor's commands, so this is its whole `nncourse`.
student_commands = click.Group("nncourse", [doctor], help="Tools for the course's students.")


def _grader_versions() -> dict[str, str]:
    for folder in Path.cwd(), *Path.cwd().parents:
        if (path := folder / VERSIONS_FILE).is_file():
            try:
                return dict(json.loads(path.read_bytes()))
            except (ValueError, TypeError) as error:
                raise click.ClickException(f"{path} is damaged. Unzip a new copy.") from error
    return {}


def _run(trials: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield (title, fault). Trials run in Jupyter's kernel, which may be another Python."""
    missing = [name for name in ("jupyterlab", "jupyter_client") if not find_spec(name)]
    yield "JupyterLab is installed", f"There is no {missing[0]}." if missing else ""

    from jupyter_client import BlockingKernelClient, run_kernel

    title = "A notebook's kernel starts"
    try:
        with run_kernel(kernel_name="python3", stderr=subprocess.DEVNULL) as client:
            kernel = cast(BlockingKernelClient, client)
            yield title, ""
            for title, code in trials.items():
                reply = kernel.execute_interactive(
                    code, timeout=_SECONDS, store_history=False, output_hook=lambda message: None
                )["content"]
                yield title, "" if reply["status"] == "ok" else reply["evalue"] or reply["ename"]
    except (OSError, RuntimeError, KeyError) as error:
        yield title, f"{error}\n`jupyter kernelspec list` shows where the kernel python3 is set up."
