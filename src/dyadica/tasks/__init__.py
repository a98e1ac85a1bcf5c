"""The jobs that people do, in their own ids: defaults, explanations and evaluation."""
