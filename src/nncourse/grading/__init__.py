"""Grade a class: nbgrader's entry points, the coordinator, its workers and the judge."""
