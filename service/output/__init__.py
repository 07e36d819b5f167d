"""An outcome as bytes: JSON, CSV, .npy, pictures and reports."""
