"""Using a trained model: loading, testing, predicting and exporting."""

from mra_mm.compat import require

require("mmengine")
