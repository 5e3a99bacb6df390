"""What is most sensible to do next, given the data, the labels and the open run."""

from enum import Enum, auto
from typing import NamedTuple

from poseda.core import Origin, Timeline, counted, named
from poseda.runs import Run
from poseda_gui.state.session import Session
from poseda_gui.state.split import Split

# They give an accuracy to about ±15 points.
ENOUGH_CHECKS = 30


class Task(Enum):
    OPEN = auto()
    NAMES = auto()
    LABEL = auto()
    FIRST_MODEL = auto()
    TRAIN = auto()
    TRAIN_EVERYONE = auto()
    WATCH = auto()
    GAP = auto()
    EXPORT = auto()
    REVIEW = auto()
    UPDATE = auto()
    PASS_ON = auto()
    CHECK = auto()
    MEASURE = auto()


class Step(NamedTuple):
    task: Task
    title: str
    reason: str


_PASS_ON = Step(Task.PASS_ON, "pass on to everyone", "Train again on all your labels, so that everyone gains by them.")


def next_step(session: Session, split: Split, *, is_asking: bool, is_training: bool, has_seen_gap: bool) -> Step:
    if is_asking:
        return Step(
            Task.LABEL, "answer the question", "The Label tab is asking about a stretch or a moment. Esc stops."
        )
    if is_training:
        return Step(Task.WATCH, "watch the training", "You can play, label and explore while the model trains.")
    if session.lab is None:
        return Step(Task.OPEN, "open a folder", "Open or drop a folder of recordings or videos, labelled or not.")
    if session.run is None:
        return _before_a_run(session, split)
    if session.outdated_people:
        assert session.whole_run is not None
        if len(session.outdated_people) > 1 and _can_pass_on(session.whole_run):
            return _PASS_ON
        return Step(Task.UPDATE, "update the model", "The model has not yet learned from your latest labels.")
    if not session.run.summary.labelled:
        return _without_scores(session)
    if has_seen_gap:
        return Step(Task.EXPORT, "export the model", "The checkpoint recognises new recordings with poseda predict.")
    return Step(Task.GAP, "see the gap", "See in which actions the target differs, and what adaptation closed.")


def _before_a_run(session: Session, split: Split) -> Step:
    assert session.lab is not None
    if session.lab.questions:
        return Step(Task.NAMES, "check the names", session.lab.questions[0])
    if len(session.styles.actions) <= 2:
        reason = "A model needs examples of at least two actions. Label the first bout of each of yours."
        return Step(Task.LABEL, "label some actions", reason)
    unlabelled = len(set(split.people) - split.labelled)
    if unlabelled and not session.lab.actions:
        reason = "Once each of your actions has a labelled bout, a first model gives everyone a timeline."
        return Step(Task.FIRST_MODEL, "make a first model", reason)
    if unlabelled > 1:
        reason = f"{unlabelled} people have no labels. One run learns from every label, and gives each a result."
        return Step(Task.TRAIN_EVERYONE, "train for everyone", reason)
    reason = (
        f"The model will learn from {counted(len(split.sources), 'source')} and adapt to {split.target}. "
        "Click another person to change the target; the Gap tab shows who differs from whom."
    )
    return Step(Task.TRAIN, "train a model", reason)


def _can_pass_on(run: Run) -> bool:
    return not (run.summary.target or run.summary.adapted_from)


def _has_more_to_pass_on(run: Run) -> bool:
    """Whether someone's own model has learned answers that the model shared by everyone has not."""
    shared = {learned.recording.digest: learned.labels for learned in run.shared.learned or ()}
    for recording in (run.recordings[index] for index in run.targets):
        labels = shared.get(recording.digest, Timeline())
        for answer in named(recording.answers.bouts):
            if (label := labels.bout_at(answer.middle)) is None or label.action != answer.action:
                return True
    return False


def _without_scores(session: Session) -> Step:
    """As in the guide: review, pass on, check and measure. Each is of all the run's people together."""
    assert session.lab is not None and session.whole_run is not None
    lab = session.lab
    recordings = [recording for recording in lab.recordings if recording.subject in session.people_with_results]
    checks = sum(len(recording.checks) for recording in recordings)
    if any(not recording.labels and recording.subject not in lab.finished for recording in recordings):
        if _can_pass_on(session.whole_run) and _has_more_to_pass_on(session.whole_run):
            return _PASS_ON
        has_reviewed = any(
            bout.origin == Origin.ACCEPTED for recording in recordings for bout in recording.answers.bouts
        )
        if not (checks or has_reviewed):
            reason = "poseda shows the stretches that will teach it most, for you to mend."
            return Step(Task.REVIEW, "review the result", reason)
        if checks < ENOUGH_CHECKS:
            moments = counted(ENOUGH_CHECKS - checks, "random moment")
            reason = f"Name the action at {moments} to learn how right the timelines are."
            return Step(Task.CHECK, "check the accuracy", reason)
    return Step(Task.MEASURE, "see the measures", "The timelines are ready to be measured and exported.")
