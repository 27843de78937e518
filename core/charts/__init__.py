"""Pictures of a model, as Vega-Lite specs with their data inline."""
