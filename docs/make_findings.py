"""Remake the pictures of the published results, in docs/pictures. Run `make baselines` first."""

import shutil
import sys
import tempfile
from itertools import islice
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from forage_ma.flags import Arguments, Parser, command
from forage_ma.render import palette
from forage_ma.render.frames import write_gif
from train import crossplay, load_policy
from train.evaluation.episodes import episode_scenes
from train.report.analysis.records import find_runs, read_runs
from train.report.pages.charts import learning_curve

RESULTS, OUT = Path("results"), Path(__file__).with_name("pictures")
# The colour is the way of learning, and a table is dashed.
_LEARNERS = {
    "qlearning": ("values, table", palette.VERMILLION, "--"),
    "dqn": ("values, network", palette.VERMILLION, "-"),
    "actor_critic": ("policy gradient, table", palette.BLUE, "--"),
    "ppo": ("policy gradient, network", palette.BLUE, "-"),
    "recurrent_ppo": ("policy gradient, network with memory", palette.GREEN, "-"),
}


def tabular_or_deep() -> Figure:
    figure = Figure((10, 5.6), 120, layout="constrained")
    rows = figure.subplots(2, 2, sharex="col", sharey="row")
    for scenario, (by_steps, by_seconds) in zip(("regrow", "scatter"), rows, strict=True):
        for name, (_, colour, dashes) in _LEARNERS.items():
            folder = RESULTS / "baselines" / "runs" / scenario / f"{name}-shared"
            runs, _ = read_runs(find_runs([folder]))
            steps, seconds, (value, low, high) = learning_curve(runs)
            for axes, x in (by_steps, steps), (by_seconds, seconds):
                axes.fill_between(x, low, high, color=colour, alpha=0.15, lw=0)
                axes.plot(x, value, color=colour, ls=dashes, lw=1.6)
        by_steps.set_ylabel(f"{scenario}: return per forager")
        for axes in by_steps, by_seconds:
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(color=palette.GRID, lw=0.6)
    by_steps.set(xlabel="steps of training", xlim=0)
    by_steps.xaxis.set_major_formatter(EngFormatter(sep=""))
    by_seconds.set(xlabel="seconds of training on one core (log scale)", xscale="log")
    by_seconds.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
    keys = [
        Line2D([], [], color=colour, ls=dashes, label=f"{name}: {words}")
        for name, (words, colour, dashes) in _LEARNERS.items()
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    return figure


def save_crossplay(picture: str, *arguments: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        if crossplay.main([*arguments, "--out", out]) == 0:
            shutil.copyfile(Path(out, picture), OUT / picture)


@command
def main(arguments: Arguments) -> None:
    Parser("python docs/make_findings.py", __doc__).read(arguments)
    tabular_or_deep().savefig(OUT / "tabular-or-deep.png")
    hunters = [f"{RESULTS}/hunt/runs/hunt/mappo-shared/seed-{seed}" for seed in range(1000, 1005)]
    scenes = list(islice(episode_scenes(load_policy(hunters[0])), 81))
    captions = (f"hunt: 4 foragers share one MAPPO policy   step {scene.time}" for scene in scenes)
    write_gif(scenes, OUT / "hunt.gif", captions=captions, fps=4, size=(400, 400))
    save_crossplay("crossplay.png", *hunters)
    save_crossplay("schelling.png", "steward", "nearest_food", "--scenario=commons", "--seats=all")


if __name__ == "__main__":
    sys.exit(main())
