import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor, QFontMetrics
from PySide6.QtWidgets import QDialogButtonBox

from poseda.figures.curves import NEW_MODEL
from poseda.learn.curves import RETRAINING_STAGE, SOURCE_STAGE, SOURCE_VALIDATION, TARGET_WATCHED, Point
from poseda.runs.run import ADAPTED, SOURCE_ONLY
from poseda_gui.views.bars import Bar, Bars, Legend
from poseda_gui.views.figure import shortened
from poseda_gui.views.saving import FigureDialog, SaveButton

LONG_NAMES = [f"box_{posture}_pick-up_two-handed_{height}" for posture in ("bend", "stand") for height in range(13)]


@pytest.fixture
def window(user, stored_run):
    user.open(stored_run)
    return user.window


def ask(user, button):
    user.click(button)
    return next(dialog for dialog in button.findChildren(FigureDialog) if dialog.isVisible())


def save(user, dialog, path):
    dialog.kind.setCurrentText(path.suffix[1:].upper())
    return user.save_as(path, dialog.buttons.button(QDialogButtonBox.StandardButton.Save).click)


def words(path):
    return " ".join(text.text or "" for text in ElementTree.parse(path).findall(".//{*}text"))


def test_every_figure_is_saved_with_named_axes_and_its_conditions(user, window, tmp_path):
    axes = {
        window.playback: ["height (m)", "time (mm:ss)"],
        window.training: ["training step"],
        window.explore: ["principal component 1", "predicted action"],
        window.gap: [
            "principal component 1",
            "recall of windows (%)",
            "distance from the sources",
            "from the side (cm)",
        ],
    }
    for page, wanted in axes.items():
        window.show_page(page)
        user.wait()
        found = []
        for button in filter(SaveButton.isVisible, page.findChildren(SaveButton)):
            text = words(save(user, ask(user, button), tmp_path / "figure.svg"))
            conditions = () if button is window.gap.people.saver else ("held-out", "2 s windows", "Self-training")
            assert all(fact in text for fact in ("Synthetic demo", *conditions))
            found += {name for name in wanted if name in text}
        assert sorted(found) == sorted(wanted)


def test_the_dialog_sets_size_and_caption_and_stays_open_if_the_labels_do_not_fit(user, window, tmp_path):
    dialog = ask(user, window.explore.confusion_panel.saver)
    dialog.unit.setCurrentText("in")
    assert dialog.sides[0].value() == 6.3
    dialog.captioned.setChecked(False)
    for side in dialog.sides:
        side.setValue(1)
    save(user, dialog, tmp_path / "a.svg")
    assert dialog.isVisible() and "do not fit on 1 × 1 in" in dialog.status.text() and not (tmp_path / "a.svg").exists()
    for side, inches in zip(dialog.sides, (4, 3), strict=True):
        side.setValue(inches)
    path = save(user, dialog, tmp_path / "a.svg")
    assert re.search(r'width="288pt" height="216pt"', path.read_text(encoding="utf-8"))
    assert "jumping jacks" in words(path) and "Synthetic" not in words(path)


def test_a_saved_timeline_is_of_the_time_in_view_and_has_no_playhead_or_theme(user, window, tmp_path):
    window.show_page(window.playback)
    window.playback.player.timeline.show_span(4, 6)
    user.session.clock.seek(5)
    first = save(user, ask(user, window.playback.card.saver), tmp_path / "a.svg")
    user.session.clock.seek(8)
    window.set_theme("dark")
    second = save(user, ask(user, window.playback.card.saver), tmp_path / "b.svg")
    assert first.read_bytes() == second.read_bytes()
    assert re.findall(r"\d\d:\d\d", words(first)) == [f"00:{second:02}" for second in range(4, 11)]
    assert all(lane in words(first) for lane in ("labels", SOURCE_ONLY, "predicted: adapted"))


def test_painted_bars_are_to_scale(qtbot):
    bars, shares = Bars(), {"#ff0000": 1.0, "#00ff00": 0.25, "#0000ff": 0.0}
    qtbot.addWidget(bars)
    bars.resize(548, 72)
    bars.show_bars([Bar("a", share, colour, "") for colour, share in shares.items()])
    image = bars.grab().toImage()
    lengths = [
        sum(image.pixelColor(x, 24 * row + 12) == QColor(colour) for x in range(image.width()))
        for row, colour in enumerate(shares)
    ]
    assert lengths == [400, 100, 0]


@pytest.mark.parametrize(
    "names",
    [LONG_NAMES, [f"averyverylongwordwithoutanybreaks{end}" for end in "ABC"], ["2026-03-02 left", "2026-03-02 right"]],
)
def test_shortened_names_fit_and_can_be_told_apart(qtbot, qapp, names):
    metrics = QFontMetrics(qapp.font())
    short = shortened([*names, "other"], metrics, 90)
    assert len(set(short)) == len(names) + 1 and max(map(metrics.horizontalAdvance, short)) <= 90
    assert [shown[-1] for shown in short] == [name[-1] for name in [*names, "other"]] and short[-1] == "other"


def test_a_crowded_legend_scrolls_to_every_name(qtbot):
    legend = Legend(most_lines=3)
    qtbot.addWidget(legend)
    legend.resize(400, 10)
    legend.show()
    legend.show_entries(dict.fromkeys(LONG_NAMES, "#123456"))
    assert legend.height() == 48
    legend.verticalScrollBar().setValue(10**6)
    with qtbot.waitSignal(legend.clicked) as click:
        last = QPoint(round(legend.places[LONG_NAMES[-1]].center().x()), 40)
        qtbot.mouseClick(legend.viewport(), Qt.MouseButton.LeftButton, pos=last)
    assert click.args == [LONG_NAMES[-1]]


def test_curves_grow_in_their_legends_styles_and_a_new_model_starts_apart(window):
    curves, names = window.training.curves, (SOURCE_VALIDATION, TARGET_WATCHED)
    steps = [(SOURCE_STAGE, 5), (SOURCE_STAGE, 10), (RETRAINING_STAGE, 15), (RETRAINING_STAGE, 20)]
    points = [Point(stage, step, name, 0.5) for stage, step in steps for name in names]
    for count in (2, 4, 6, 8):
        curves.show_histories({"run": points[:count]}, 20)
        assert (NEW_MODEL in curves.legend.entries) == (count > 4)
    for (_, stage, name), line in curves.lines.items():
        pen = line.opts["pen"]
        assert (pen.color().name(), pen.style()) == (curves.legend.entries[name], curves.legend.strokes[name])
        assert line.getData()[0].tolist() == [step for named, step in steps if named == stage]


def test_the_confusion_follows_the_result_shown(user, window):
    view, table = window.explore.confusion, user.session.run.windows
    user.session.judge_by_timeline(False)
    for result, right in ((ADAPTED, 215), (SOURCE_ONLY, 175)):
        user.session.show_result(result)
        assert np.trace(view.counts) == right
    true, predicted = np.unravel_index((view.counts * (1 - np.eye(8))).argmax(), (8, 8))
    user.click(view, view.cell_box(true, predicted).center().toPoint())
    rows = user.session.selection
    assert len(rows) == view.counts[true, predicted] > 0
    assert set(table.label[rows]) == {true} and set(table.predicted(SOURCE_ONLY)[rows]) == {predicted}
