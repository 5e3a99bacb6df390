"""What a study's rows are called in print."""

from poseda.catalog import BACKBONES, METHODS
from poseda.config import AUTO, COMMON_SETTINGS
from poseda.runs.study.design import Row, Study, grid_label
from poseda.runs.study.ready import SECTION_TITLES
from poseda.settings import format_setting


def has_sections(study: Study) -> bool:
    return len({row.section for row in study.rows}) > 1


def typed_name(study: Study, row: Row) -> str:
    """In the words of the command line."""
    return f"{row.section}: {row.label}" if has_sections(study) else row.label


def section_title(row: Row) -> str:
    return SECTION_TITLES.get(row.section, row.section)


def readable_name(row: Row) -> str:
    """Such as "Self-training, STS-GCN, graph layers: 2". It needs no plug-in to be loaded."""
    name = row.label
    if row.label == grid_label(row.settings, row.source_free):
        words = [_in_words(setting, value) for setting, value in row.settings.items()]
        if row.source_free:
            words.append("source-free")
        name = ", ".join(filter(None, words)) or "default"
        # A plug-in's name stays as its author spelled it.
        if name.partition(",")[0] in map(str, row.settings.values()):
            return name
    elif name.startswith("none, "):
        name = METHODS.title("none") + name.removeprefix("none")
    return name[:1].upper() + name[1:]


def full_name(study: Study, row: Row) -> str:
    return f"{section_title(row)}: {readable_name(row)}" if has_sections(study) else readable_name(row)


def _in_words(setting: str, value: object) -> str:
    if setting == "method":
        return METHODS.title(str(value))
    if setting == "backbone":
        return "" if value == AUTO else BACKBONES.title(str(value))
    if setting == "target_labels":
        return f"{value:.0%} labels"
    label = COMMON_SETTINGS[setting].label.lower() if setting in COMMON_SETTINGS else setting.replace("_", " ")
    if isinstance(value, bool):
        return f"{label}: {'on' if value else 'off'}"
    return f"{label}: {format_setting(value)}"
