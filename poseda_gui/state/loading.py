"""Reading data for the window, on a job's thread."""

from poseda.core import Reading
from poseda.errors import PosedaError
from poseda.io import LabelBook, load_lab
from poseda.runs import Run
from poseda_gui.state.heavy_imports import import_engine
from poseda_gui.state.jobs import Job


def load_book(location: str, run: Run | None, job: Job) -> LabelBook:
    """Files that are new to the run's model are read as its own were, as `predict` and `adapt` read them."""

    def progress(done: int, total: int) -> None:
        job.check()
        job.status = f"Reading file {done + 1} of {total}…"

    is_new = run is not None and (run.summary.adapted_from or location != run.summary.data_location)
    book = LabelBook(load_lab(location, progress, _readings(run) if run and is_new else ()))
    book.prepare_to_edit()
    return book


def _readings(run: Run) -> tuple[Reading, ...]:
    import_engine()
    from poseda.learn import read_model

    try:
        return read_model(run.model_file()).spec.readings
    except PosedaError:
        # The window says so when it reads the run's models.
        return ()
