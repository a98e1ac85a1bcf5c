"""Gathering each task's frames for the views.

A module here serves one or two kinds of task. It has `page(task, data, **options)`,
`summary(task)` for notebooks, and a `plot_NAME` for each figure that it offers, of which
`MAIN_PLOT` names the first.
"""
