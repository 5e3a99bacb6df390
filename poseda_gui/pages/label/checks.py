"""To be removed once its caller uses `review.check_scores`."""

from poseda_gui.pages.label.review import check_scores
from poseda_gui.session import Session


def checked_accuracy(session: Session, person: str) -> str:
    recordings = session.lab.recordings if session.lab else ()
    return check_scores(session, [item for item in recordings if item.subject == person]).checked()
