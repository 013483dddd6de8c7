import re
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from tests.train.comparing import record, seeds, with_tests
from train.report.analysis.comparison import Comparison
from train.report.pages import charts
from train.report.pages.contents import _curves
from train.report.pages.styles import looks, pdf, svg


def curves_figure(world, styles):
    curves = {entry.label: charts.learning_curve(entry.runs) for entry in world.entries}
    return charts.curves_figure(world, curves, styles, "seconds")


def drawn(draw, runs):
    world = Comparison(runs).worlds[0]
    return draw(world, looks({entry.label: entry.family for entry in world.entries}))


def test_a_learning_curve_is_the_iqm_at_each_step_and_the_median_of_seconds():
    steps, seconds, returns = charts.learning_curve(seeds("a", 10, 5))
    assert (steps[0], steps[-1], seconds[-1]) == (100, 1000, 3)
    np.testing.assert_allclose(returns.value, np.linspace(0, 12, len(steps)))
    assert returns.low[-1] < 12 < returns.high[-1]


def test_a_chart_has_curves_of_one_kind_and_says_which(monkeypatch):
    monkeypatch.setattr("train.report.pages.contents.pdf", lambda figure: b"")  # They are slow.

    def shown(runs, tested):
        parts = list(_curves(Comparison(runs).worlds[0], looks({"a": "a", "b": "b"}), "w", tested))
        return parts and set(ElementTree.fromstring(parts[-1].charts[0].svg).itertext())

    tested = with_tests(seeds("a", 10, 2), [1, 7, 3])
    curve = charts.learning_curve([run.as_tested for run in tested])
    assert (curve.steps.tolist(), curve.values.value.tolist()) == ([0, 500, 1000], [1, 7, 3])
    assert not shown(tested, False)
    racers = seeds("a", 10, 2, scenario="animat", measures={"survival": 1})
    mixed = tested + seeds("b", 10, 2)
    assert shown(mixed, True) & {"a", "b", "return in tests during training"} == {
        "a",
        "return in tests during training",
    }
    assert shown(mixed, False) >= {"a", "b", "return in training"}
    assert "steps to food in training" in shown(racers, False)


@pytest.mark.parametrize("draw", [charts.scores_figure, curves_figure])
def test_long_names_neither_overlap_nor_leave_the_figure(draw):
    names = [f"$ppo^ (independent), learning_rate=0.00{n}, " + "gamma=0.9, " * 4 for n in range(9)]
    figure = drawn(draw, [record(name, 0, n) for n, name in enumerate(names)])
    FigureCanvasAgg(figure).draw()
    texts = [
        *figure.legends[0].get_texts(),
        *figure.axes[0].get_yticklabels() * (draw != curves_figure),
    ]
    boxes = [text.get_window_extent() for text in texts]
    assert len(boxes) >= 11
    for box in boxes:
        assert box.count_overlaps(boxes) == 1
        assert figure.bbox.count_contains(box.corners()) == 4


def test_sampled_and_greedy_marks_differ_in_shape_and_fill_and_have_no_outline_of_ink():
    axes = drawn(charts.scores_figure, seeds("a", 50, 2)).axes[0]
    sampled, greedy = (line for line in axes.lines if line.get_marker() in ("o", "D"))
    assert sampled.get_marker() != greedy.get_marker()
    assert sampled.get_mfc() == sampled.get_mec() == greedy.get_mec() != greedy.get_mfc()


def test_each_band_has_exactly_its_own_lines_colour_and_a_name_stays_text():
    names = [f"<b>{n} $x$" for n in range(9)]
    text = svg(drawn(curves_figure, [r for n, a in enumerate(names) for r in seeds(a, 9 * n, 2)]))
    bands = re.findall(r"fill: (#\w+); fill-opacity: 0.2", text)
    lines = re.findall(r"stroke: (#\w+); stroke-width: 1.5", text)
    assert len(set(bands)) == 9
    assert lines == bands * 2  # in the axes, and in the legend
    assert set(names) <= set(ElementTree.fromstring(text).itertext())


def test_in_grey_lines_still_differ_by_their_markers_and_dashes():
    styles = looks({f"ppo, gamma={n}": "ppo" for n in range(36)}).values()
    assert len({(look.line["marker"], look.line["ls"]) for look in styles}) == 36


def test_a_pdf_is_the_same_each_time_and_has_no_date_bitmap_or_type_3_font():
    one, other = (pdf(drawn(charts.scores_figure, seeds("a", 50, 2))) for _ in range(2))
    assert one == other
    assert b"/CIDFontType2" in one
    assert not re.search(rb"/Type3|/CreationDate|/Subtype /Image", one)


def test_nine_algorithms_each_keep_one_colour_and_their_forms_differ_in_dashes():
    styles = looks({f"{a} ({form})": a for form in ("shared", "independent") for a in "abcdefghi"})
    assert len({look.colour for look in styles.values()}) == 9
    for algorithm in "abcdefghi":
        shared, independent = (styles[f"{algorithm} ({f})"] for f in ("shared", "independent"))
        assert shared.colour == independent.colour
        assert shared.dashes != independent.dashes


@pytest.mark.parametrize(("count", "colours"), [(6, 6), (36, 9)])
def test_the_variants_of_one_algorithm_all_look_different(count, colours):
    styles = looks({f"ppo, gamma={n}": "ppo" for n in range(count)}).values()
    assert (len(set(styles)), len({look.colour for look in styles})) == (count, colours)
