"""Warnings: things a caller should know about an answer that is still valid."""

from typing import Literal

from schemas.base import Schema

WarningCode = Literal[
    "imputed",
    "outlier",
    "empty_rows",
    "one_hot",
    "unused_column",
    "unseen_category",
    "singular_covariance",
    "zero_rows",
    "not_converged",
    "target_used",
    "undefined_score",
    "sampled",
    "truncated",
    "weak_structure",
    "dominant_column",
    "tiny_cluster",
    "rare_classes",
    "imbalanced",
    "drift",
    "within_noise",
    "option_adjusted",
]


class ResultWarning(Schema):
    code: WarningCode
    message: str
