from PySide6.QtCore import Qt

from poseda.io.lab.load import load_lab
from poseda_gui.opening.names_dialog import ACTION, FILE, PERSON, REMARK, NamesDialog
from tests.lab.test_folders import folder_of
from tests.lab.test_label_files import BOUTS, TIER, eaf
from tests.support import write

NAMES = ["P1/walk_1.csv", "P2/walk_1.csv", "P7/dig.csv", "P7/yard.csv"]


def opened(user, path):
    dialog = NamesDialog(user.session, path, user.window)
    dialog.show()
    user.wait()
    return dialog


def click_cell(user, table, row, column):
    user.click(table.viewport(), table.visualItemRect(table.item(row, column)).center())


def filing(dataset):
    return [(recording.subject, *recording.actions) for recording in dataset.recordings]


def test_answers_and_corrections_reach_the_window_and_the_command_line(user, tmp_path):
    lab = folder_of(tmp_path / "lab", NAMES)
    dialog = opened(user, lab)
    table = dialog.table
    assert [table.item(0, place).text() for place in (FILE, PERSON, ACTION)] == ["P1/walk_1.csv", "P1", "walk"]
    assert table.item(2, REMARK).text() == "Is it “dig”?" and "'yard' in P7/yard.csv" in dialog.questions.text()
    click_cell(user, table, 2, FILE)
    user.click(dialog.accept_names)
    click_cell(user, table, 3, FILE)
    user.click(dialog.refuse_names)
    click_cell(user, table, 1, FILE)
    user.qtbot.keyClicks(dialog.text, "Anna")
    user.click(dialog.set_person)
    click_cell(user, table, 0, ACTION)
    user.qtbot.keyClick(table, Qt.Key.Key_F2)
    editor = table.indexWidget(table.currentIndex())
    user.qtbot.keyClicks(editor, "=stroll")
    user.qtbot.keyClick(editor, Qt.Key.Key_Return)
    user.wait(lambda: table.item(0, ACTION).text() == "=stroll")
    user.click(dialog.save)
    user.wait()
    for dataset in (user.session.lab, load_lab(lab)):
        assert filing(dataset) == [("P1", "=stroll"), ("Anna", "walk"), ("P7", "dig"), ("P7",)]
        assert dataset.questions == ()


def test_a_tier_is_chosen_and_its_labels_cannot_be_typed_over(user, tmp_path):
    lab = folder_of(tmp_path / "lab", ["P1/take.csv"])
    write(lab / "P1/take.eaf", eaf({"legs": TIER, "hands": [(0, 3000, "carry")]}))
    dialog = opened(user, lab)
    assert not dialog.table.item(0, ACTION).flags() & Qt.ItemFlag.ItemIsEditable
    user.choose(dialog.tier, "legs")
    user.click(dialog.save)
    user.wait()
    assert user.session.lab.recordings[0].segments == BOUTS


def test_a_table_that_cannot_be_written_keeps_the_dialog_open(user, tmp_path):
    lab = folder_of(tmp_path / "lab", NAMES)
    dialog = opened(user, lab)
    (lab / "poseda-names.csv").mkdir()
    user.click(dialog.accept_names)
    user.click(dialog.save)
    assert dialog.isVisible() and "poseda-names.csv" in dialog.problem.text()
    assert dialog.table.item(3, ACTION).text() == "yard"
