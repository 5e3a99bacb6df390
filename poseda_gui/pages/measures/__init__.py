"""The Measures tab: time budgets, angles, repetitions and comparisons."""
