from PySide6.QtCore import Qt

from poseda.io.lab.load import load_lab
from poseda_gui.opening.names_dialog import ACTION, COMPLETE, FILE, GROUP, PERSON, REMARK, SESSION, NamesDialog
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
    user.click(table.viewport(), table.visualRect(table.model().index(row, column)).center())


def cells(dialog, row, *columns):
    return [dialog.files.index(row, column).data() for column in columns]


def filing(dataset):
    return [(recording.subject, *recording.actions) for recording in dataset.recordings]


def test_answers_and_corrections_reach_the_window_and_the_command_line(user, tmp_path):
    lab = folder_of(tmp_path / "lab", NAMES)
    dialog = opened(user, lab)
    table = dialog.table
    assert cells(dialog, 0, FILE, PERSON, ACTION) == ["P1/walk_1.csv", "P1", "walk"]
    assert (
        cells(dialog, 2, ACTION, REMARK) == ["", "perhaps “dig”"]
        and "“dig”, “yard”" in dialog.which_names.currentText()
    )
    user.choose(dialog.which_names, "only “dig” (1 file)")
    user.click(dialog.accept_names)
    click_cell(user, table, 3, FILE)
    user.click(dialog.refuse_names)
    click_cell(user, table, 1, FILE)
    user.qtbot.keyClicks(dialog.text, "Anna")
    user.click(dialog.setters[PERSON])
    user.click(dialog.setters[GROUP])
    click_cell(user, table, 0, ACTION)
    user.qtbot.keyClick(table, Qt.Key.Key_F2)
    editor = table.indexWidget(table.currentIndex())
    user.qtbot.keyClicks(editor, "=stroll")
    user.qtbot.keyClick(editor, Qt.Key.Key_Return)
    user.wait(lambda: cells(dialog, 0, ACTION) == ["=stroll"])
    user.click(dialog.save)
    user.wait()
    for dataset in (user.session.lab, load_lab(lab)):
        assert filing(dataset) == [("P1", "=stroll"), ("Anna", "walk"), ("P7", "dig"), ("P7",)]
        assert dataset.questions == () and dataset.recordings[1].group == "Anna"


def test_a_tier_is_chosen_and_its_labels_cannot_be_typed_over(user, tmp_path):
    lab = folder_of(tmp_path / "lab", ["P1/take.csv"])
    write(lab / "P1/take.eaf", eaf({"legs": TIER, "hands": [(0, 3000, "carry")]}))
    dialog = opened(user, lab)
    assert not dialog.files.index(0, ACTION).flags() & Qt.ItemFlag.ItemIsEditable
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
    assert cells(dialog, 3, ACTION) == ["yard"]


def test_a_pattern_shows_its_effect_before_it_is_saved(user, tmp_path):
    lab = folder_of(tmp_path / "lab", ["north/anna/walk_1.csv", "south/anna/sit_1.csv", "south/bob/notes.csv"])
    dialog = opened(user, lab)
    assert cells(dialog, 0, PERSON, SESSION) == ["north", "anna"] and "north or anna" in dialog.questions.text()
    user.qtbot.keyClicks(dialog.pattern, "{group}/{subject}/{action}_*")
    user.wait(lambda: dialog.fit.text() == "Fits 2 of 3 files")
    assert cells(dialog, 1, PERSON, SESSION, GROUP, ACTION) == ["anna", "", "south", "sit"]
    assert "left out" in cells(dialog, 2, REMARK)[0] and not dialog.questions.isVisible()
    assert load_lab(lab).subjects == ["north", "south"]
    user.click(dialog.save)
    user.wait()
    assert filing(user.session.lab) == [("anna", "walk"), ("anna", "sit")]


def test_one_click_says_who_the_people_are(user, tmp_path):
    lab = folder_of(tmp_path / "lab", ["Dzien1/Osoba1/a_1.csv", "Dzien2/Osoba1/b_1.csv", "Dzien2/Osoba2/a_1.csv"])
    dialog = opened(user, lab)
    assert dialog.swap_people.text() == "The people are Osoba1, Osoba2"
    user.click(dialog.swap_people)
    user.click(dialog.save)
    user.wait()
    assert [(r.subject, r.session) for r in user.session.lab.of("Osoba1")] == [
        ("Osoba1", "Dzien1"),
        ("Osoba1", "Dzien2"),
    ]
    assert user.session.lab.questions == () and not user.session.lab.doubt_about_people


def test_whether_labels_are_complete_is_shown_and_corrected(user, tmp_path):
    lab = folder_of(tmp_path / "lab", ["P1/take.csv", "P2/take.csv"])
    for person in ("P1", "P2"):
        write(lab / person / "take.txt", "0\t1\tsit\n2\t3\tlie\n")
    dialog = opened(user, lab)
    assert cells(dialog, 1, COMPLETE) == ["50% idle (assumed)"]
    click_cell(user, dialog.table, 1, FILE)
    user.click(dialog.unknown)
    user.click(dialog.save)
    user.wait()
    assert [bool(recording.labels.reviewed) for recording in user.session.lab.recordings] == [True, False]
