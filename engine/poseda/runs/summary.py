"""Moved to `poseda.runs.run`."""

from poseda.runs.run import ADAPTED, CORRECTED, MEASURES, REFIT, SOURCE_ONLY, Change, Measure, Scores, Summary

__all__ = ["ADAPTED", "CORRECTED", "MEASURES", "REFIT", "SOURCE_ONLY", "Change", "Measure", "Scores", "Summary"]
