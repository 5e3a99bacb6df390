"""From captured points to motion that a model can take: repaired, upright and on its skeleton."""
