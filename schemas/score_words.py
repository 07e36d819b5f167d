"""Each score in words, as the report and the page show it."""

from schemas.base import Schema


class ScoreWords(Schema):
    title: str
    """Its usual name."""
    meaning: str
    """How to read it."""


SCORE_WORDS = {
    "silhouette": ScoreWords(
        title="Silhouette",
        meaning="How much nearer rows are to their own cluster than to the next. Over 0.5 is well "
        "apart, and near 0 is overlapping. Long or curved clusters score low even when "
        "they are clear.",
    ),
    "davies_bouldin": ScoreWords(
        title="Davies-Bouldin index",
        meaning="The clusters' widths over the gaps between them. Lower is better, and under 1 is "
        "well apart.",
    ),
    "calinski_harabasz": ScoreWords(
        title="Calinski-Harabasz index",
        meaning="The spread between clusters over that within them. Higher is better, but only "
        "among results for one table.",
    ),
    "noise_share": ScoreWords(title="Noise", meaning="The share of rows that joined no cluster."),
    "accuracy": ScoreWords(
        title="Accuracy",
        meaning="The share of rows in the right class, with each cluster matched to one class. 1 "
        "is all of them.",
    ),
    "ari": ScoreWords(
        title="Adjusted Rand index",
        meaning="How often two rows that share a class share a cluster, and the reverse. 0 is "
        "chance and 1 is a perfect match.",
    ),
    "ami": ScoreWords(
        title="Adjusted mutual information",
        meaning="How much a row's cluster tells about its class. 0 is chance and 1 is everything.",
    ),
    "nmi": ScoreWords(
        title="Normalised mutual information",
        meaning="How much a row's cluster tells about its class, up to 1. Many small clusters "
        "raise it by chance.",
    ),
    "homogeneity": ScoreWords(
        title="Homogeneity", meaning="1 when each cluster holds only one class."
    ),
    "completeness": ScoreWords(
        title="Completeness", meaning="1 when each class lies in only one cluster."
    ),
    "v_measure": ScoreWords(
        title="V-measure", meaning="Homogeneity and completeness in one figure, up to 1."
    ),
    "fmi": ScoreWords(
        title="Fowlkes-Mallows index",
        meaning="How far the pairs of rows that share a cluster are those that share a class, up "
        "to 1.",
    ),
    "f_measure": ScoreWords(
        title="F-measure", meaning="How well each class is matched by its best cluster, up to 1."
    ),
    "g_means": ScoreWords(
        title="G-means",
        meaning="Like the F-measure, but milder when a class and its cluster differ in size.",
    ),
    "balanced_accuracy": ScoreWords(
        title="Balanced accuracy",
        meaning="The share of a class's rows that are found, averaged over the classes. 1 is all "
        "of them.",
    ),
    "precision": ScoreWords(
        title="Precision",
        meaning="Of the rows given a class, the share that are in it, averaged over the classes.",
    ),
    "recall": ScoreWords(
        title="Recall",
        meaning="The share of a class's rows that are found, averaged over the classes.",
    ),
    "f1": ScoreWords(title="F1", meaning="Precision and recall in one figure, up to 1."),
    "evidence": ScoreWords(
        title="Evidence",
        meaning="Higher when few rows have near neighbours in another cluster, and no cluster is "
        "tiny. It compares methods on one table, and has no scale of its own.",
    ),
}
