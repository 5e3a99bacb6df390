"""What is most sensible to do next, given the data, the labels and the open run."""

from enum import Enum, auto
from typing import NamedTuple

from poseda.core import Timeline, counted, named
from poseda.runs import Run
from poseda_gui.session import Session
from poseda_gui.sidebar.people import Split

# They give an accuracy to about ±15 points.
ENOUGH_CHECKS = 30


class Task(Enum):
    OPEN = auto()
    NAMES = auto()
    LABEL = auto()
    TRAIN = auto()
    TRAIN_EVERYONE = auto()
    WATCH = auto()
    GAP = auto()
    EXPORT = auto()
    REVIEW = auto()
    UPDATE = auto()
    PASS_ON = auto()
    CHECK = auto()
    FINISH = auto()
    SHOW_PERSON = auto()
    MEASURE = auto()


class Step(NamedTuple):
    task: Task
    title: str
    reason: str
    person: str = ""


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
        return Step(Task.UPDATE, "update the model", "The model has not yet learned from your latest labels.")
    if not session.run.summary.labelled:
        return _without_scores(session, session.run.summary.target)
    if has_seen_gap:
        return Step(Task.EXPORT, "export the model", "The checkpoint recognises new recordings with poseda predict.")
    return Step(Task.GAP, "see the gap", "See in which actions the target differs, and what adaptation closed.")


def _before_a_run(session: Session, split: Split) -> Step:
    assert session.lab is not None
    if session.lab.questions:
        return Step(Task.NAMES, "check the names", session.lab.questions[0])
    if len(session.styles.actions) <= 2:
        reason = "A model needs examples of at least two actions. Label a few short stretches that show each of yours."
        return Step(Task.LABEL, "label some actions", reason)
    unlabelled = len(set(split.people) - split.labelled)
    if unlabelled > 1:
        reason = f"{unlabelled} people have no labels. One run learns from every label, and gives each a result."
        return Step(Task.TRAIN_EVERYONE, "train for everyone", reason)
    reason = (
        f"The model will learn from {counted(len(split.sources), 'source')} and adapt to {split.target}. "
        "Click another person to change the target; the Gap tab shows who differs from whom."
    )
    return Step(Task.TRAIN, "train a model", reason)


def _has_more_to_pass_on(run: Run) -> bool:
    """Whether someone's own model has learned answers that the model shared by everyone has not."""
    if run.summary.adapted_from:
        return False
    shared = {learned.recording.digest: learned.labels for learned in run.shared.learned or ()}
    for recording in (run.recordings[index] for index in run.targets):
        labels = shared.get(recording.digest, Timeline())
        for answer in named(recording.answers.bouts):
            if (label := labels.bout_at(answer.middle)) is None or label.action != answer.action:
                return True
    return False


def _without_scores(session: Session, person: str) -> Step:
    """Review, pass on, check and finish, one person after another."""
    assert session.lab is not None and session.whole_run is not None
    lab = session.lab
    unlabelled = {recording.subject for recording in lab.recordings if not recording.labels}
    waiting = [name for name in session.people_with_results if name in unlabelled - lab.finished]
    if not waiting:
        return Step(Task.MEASURE, "see the measures", "The timelines are ready to be measured and exported.")
    if person not in waiting:
        reason = f"{counted(len(waiting), 'result')} still to be looked through."
        return Step(Task.SHOW_PERSON, "go to the next person", reason, waiting[0])
    recordings = lab.of(person)
    checks = sum(len(recording.checks) for recording in recordings)
    if not (checks or any(recording.answers for recording in recordings)):
        return Step(
            Task.REVIEW, "review the result", "poseda shows the stretches that it is least sure of, for you to mend."
        )
    if len(waiting) > 1 and _has_more_to_pass_on(session.whole_run):
        return Step(Task.PASS_ON, "pass on to everyone", "So far your labels have changed only the people they are of.")
    if checks < ENOUGH_CHECKS:
        reason = f"Name the action at {ENOUGH_CHECKS - checks} random moments, to learn how right {person}'s result is."
        return Step(Task.CHECK, "check the accuracy", reason)
    reason = f"If {person}'s accuracy is good enough, no later update will change their result. If not, review more."
    return Step(Task.FINISH, "mark as finished", reason, person)
