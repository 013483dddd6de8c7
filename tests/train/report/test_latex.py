import re
import shutil
import string
import subprocess

import pytest

from tests.train.comparing import seeds
from train.report.analysis.comparison import Comparison
from train.report.pages.latex import latex
from train.report.pages.tables import headline_table

NAMES = r"[a]_b & 50% #1", r"*\input{x} $y^2$ ~", "α=0.1 λ Ünï 学", "a--b <c> |d|"


def table(names, scenarios=("regrow",)):
    runs = [
        run
        for scenario in scenarios
        for n, name in enumerate(names)
        for run in seeds(name, 40 - 30 * n, scenario=scenario)
    ]
    return latex(headline_table(Comparison(runs)), "A caption.")


def test_labels_are_escaped_and_only_the_clear_leader_is_bold():
    text = table(NAMES)
    rows = text.partition("\\midrule\n")[2].splitlines()[:8:2]
    assert [row.rpartition(" & ")[0] for row in rows] == [
        r"{[}a]\_b \& 50\% \#1",
        r"{*}\textbackslash{}input\{x\} \$y\textasciicircum{}2\$ \textasciitilde{}",
        r"$\alpha$=0.1 $\lambda$ Ünï 学",
        r"a-{}-b \textless{}c\textgreater{} \textbar{}d\textbar{}",
    ]
    assert re.findall(r"\\textbf\{\\boldmath (.*?)\}", text) == ["0.45"]
    assert r"& $-$0.15 {\scriptsize ($-$0.18 to $-$0.13)} \\" in rows[2]


@pytest.mark.heavy
@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")),
    reason="needs pdflatex with booktabs, and pdftotext",
)
@pytest.mark.parametrize("scenarios", [["regrow"], ["regrow", "famine"]])
def test_pdflatex_sets_every_label_as_text(tmp_path, scenarios):
    (tmp_path / "table.tex").write_text(
        table([*NAMES, " ".join(string.punctuation)], scenarios), "utf-8"
    )
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    )
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "errors": "replace"}
    made = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], **options)
    assert made.returncode == 0, made.stdout
    text = subprocess.run(["pdftotext", "paper.pdf", "-"], **options).stdout
    for words in "& 50% #1", r"\input{x}", "α=0.1 λ", "U+5B66", "a--b <c> |d|":
        assert words in text
