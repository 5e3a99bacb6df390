import numpy as np
from PySide6.QtCore import QPoint
from PySide6.QtGui import QColor

from poseda.core.poses import Space
from poseda.core.roles import LIMB_ROLES
from poseda.io.lab.load import load_lab
from poseda.io.motion.settings import KEPT_FILE_NAME, ImportSettings, TypeSettings, load_settings, save_settings
from poseda_gui import theme
from poseda_gui.opening.import_dialog import ImportDialog
from tests.bodies import save, tilted, walker
from tests.motion.test_markers import H36M_TO_17


def opened(user, folder):
    dialog = ImportDialog(user.session, folder, user.window)
    dialog.show()
    user.wait(lambda: dialog.shown and not user.session.jobs.busy)
    return dialog


def test_clicked_joints_are_saved_and_can_be_forgotten(user, tmp_path):
    order = np.random.default_rng(0).permutation(12).tolist()
    save(tmp_path / "lab/P1/walk.npz", walker()[:, order], [f"M{joint}" for joint in range(12)])
    dialog = opened(user, tmp_path / "lab")
    dialog.scene.camera.yaw = 0.3
    user.click(dialog.picker.start)
    user.click(dialog.scene, QPoint(3, 3))
    assert not dialog.picker.roles
    for limb, role in enumerate(LIMB_ROLES):
        assert role.replace("_", " ") in dialog.picker.role.currentText()
        spot = QPoint(*dialog.scene.spots()[order.index(limb)].round().astype(int).tolist())
        drawn = dialog.scene.grab().toImage().pixelColor(spot)
        assert abs(drawn.lightness() - QColor(theme.colours.text).lightness()) < 50
        user.click(dialog.scene, spot)
    user.wait()
    assert not dialog.picker.is_picking and dialog.joints.item(order.index(4), 1).text() == "left knee"
    user.click(dialog.save)
    user.wait()
    (recording,) = load_lab(tmp_path / "lab").recordings
    assert np.allclose(recording.positions[:, recording.skeleton.joints_of(*LIMB_ROLES)], walker(), atol=1e-5)
    assert [order[recording.skeleton.mirror[order.index(limb)]] for limb in (0, 11)] == [6, 5]
    dialog = opened(user, tmp_path / "lab")
    user.click(dialog.picker.forget)
    user.wait()
    assert not dialog.shown.recording.skeleton.roles


def test_a_doubtful_preset_is_proposed_and_not_used(user, small, tmp_path):
    positions = small.recordings[0].positions[:, H36M_TO_17]
    noise = np.random.default_rng(0).normal(0, 0.095, positions.shape)
    save(tmp_path / "lab/P1/walk.npz", positions + noise, names=None)
    dialog = opened(user, tmp_path / "lab")
    assert not dialog.shown.recording.skeleton.is_named and "h36m-17" in dialog.proposal.text()
    user.click(dialog.proposal)
    user.wait()
    assert dialog.joints.item(3, 1).text() == "right ankle" and not dialog.proposal.isVisible()


def test_answers_go_to_the_settings_that_hold_for_the_file(user, tmp_path):
    positions = np.concatenate([np.full_like(walker()[:, :1], np.nan), walker()], axis=1)
    save(tmp_path / "lab/P1/walk.npz", positions, ["stray", *LIMB_ROLES])
    save_settings(tmp_path / "lab/P1", ImportSettings(types={".npz": TypeSettings(rate=50)}))
    dialog = opened(user, tmp_path / "lab")
    assert dialog.rate.value() == 50
    dialog.joints.item(0, 0).setText("LShoulder")
    user.wait()
    user.click(dialog.level, QPoint(8, dialog.level.height() // 2))
    user.wait()
    user.click(dialog.save)
    user.wait()
    names = ("stray", "LShoulder", *LIMB_ROLES[1:])
    assert load_settings(tmp_path / "lab/P1").types == {".npz": TypeSettings(rate=50, joints=names, level=False)}


def test_a_third_value_can_be_called_a_confidence(user, tmp_path):
    shares = walker()[..., [0, 2, 1]] * [0.1, -0.4, 0.1] + [0, 0.9, 0.8]
    save(tmp_path / "lab/P1/walk.npz", shares)
    dialog = opened(user, tmp_path / "lab")
    assert dialog.shown.recording.poses.space == Space.METRES and dialog.units.isEnabled()
    dialog.dimensions.setCurrentIndex(dialog.dimensions.findData(2))
    dialog.dimensions.activated.emit(dialog.dimensions.currentIndex())
    user.wait()
    assert dialog.shown.recording.poses.space == Space.PIXELS and not dialog.units.isEnabled()
    user.click(dialog.save)
    user.wait()
    (recording,) = load_lab(tmp_path / "lab").recordings
    assert np.allclose(recording.positions[..., 2], -shares[..., 1])


def test_saving_keeps_the_proposals_so_that_new_files_leave_the_floor_alone(user, tmp_path):
    save(tmp_path / "lab/P1/walk.npz", tilted(walker(), 20))
    user.click(opened(user, tmp_path / "lab").save)
    user.wait()
    (before,) = user.session.lab.recordings
    for person in ("P2", "P3"):
        save(tmp_path / f"lab/{person}/walk.npz", tilted(walker(), 24))
    assert load_lab(tmp_path / "lab").recordings[0].reading.tilt == before.reading.tilt
    (tmp_path / "lab" / KEPT_FILE_NAME).unlink()
    assert load_lab(tmp_path / "lab").recordings[0].reading.tilt != before.reading.tilt
