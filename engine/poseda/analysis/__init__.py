"""What timelines and motion show: scores, budgets, angles, and how people differ."""
