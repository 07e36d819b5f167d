"""The words of a free-text column that set each cluster apart."""

import numpy as np
import polars as pl
from scipy.special import xlogy

from service.core.arrays import Floats, Ints
from service.tables.table import Column, Table

_KEYWORDS = 8
_FEWEST_WORDS = 2.5
"""On average in a cell of free text. Names have fewer."""
_SAMPLED_ROWS, _FEWEST_SAMPLED = 20_000, 50
_READ_CHARACTERS = 1000
_WORD = r"\p{L}[\p{L}\p{M}\p{N}'+#]+"
# In other languages such words mostly drop out by being common in every cluster.
_FUNCTION_WORDS = """
about after all also am an and any are aren't as at be been before being but by can can't cannot
could did didn't do does doesn't don't for from had has hasn't have haven't he her here him his how
i'd i'll i'm i've if in into is isn't it it's its just may me my no not of on or our out she should
so some than that the their them then there these they this those to too us very was wasn't we were
what what's when where which while who why will with won't would you your
"""


def text_column(table: Table) -> Column | None:
    """Of the columns that are left out for being free text, the wordiest."""
    words = {
        column: _mean_words(column)
        for column in table.columns
        if column.role in ("ignored", "id") and len(column.levels) > 2
        if not column.describes or len(column.levels) > 100
    }
    best = max(words, key=words.__getitem__, default=None)
    return best if best is not None and words[best] >= _FEWEST_WORDS else None


def _mean_words(column: Column) -> float:
    texts = map(str, column.levels[:: 1 + len(column.levels) // 100])
    # An object in JSON is metadata, whatever its length.
    return float(np.mean([0 if text[:1] in "{[" else len(text.split()) for text in texts]))


def keywords(column: Column, labels: Ints, count: int) -> list[list[str]]:
    """For the first `count` clusters, strongest first.

    A word scores p ln(p/q), where p and q are the shares of texts that use it in the cluster and
    in the table. So it must be both common in the cluster and rare elsewhere.
    """
    texts = _sample(column, np.where(labels < count, labels, -1))
    words = pl.col("text").str.to_lowercase().str.replace_all("’", "'").str.extract_all(_WORD)
    counts = (
        texts.select("label", "size", "weight", word=words.list.unique())
        .explode("word", empty_as_null=False)
        .filter(~pl.col("word").is_in(_FUNCTION_WORDS.split()))
        .group_by("label", "word")
        .agg(pl.first("size", "weight"), uses=pl.len().cast(pl.Int64))
        .sort("label", "word")
        .with_columns(
            all_uses=pl.sum("uses").over("word"),
            overall=(pl.col("uses") * pl.col("weight")).sum().over("word") / texts["weight"].sum(),
        )
        .filter(pl.col("uses") > 1, pl.col("label") >= 0)
    )
    uses, size, all_uses = (counts[name].to_numpy() for name in ("uses", "size", "all_uses"))
    share = uses / size
    scores = share * np.log(share / counts["overall"].to_numpy())
    # Among so many words, some would stand out by chance alone.
    by_chance = 2 * np.log(counts["word"].n_unique() + 1)
    telling = (scores > 0) & (_g_statistic(uses, size, all_uses, len(texts)) > by_chance)
    ranked = counts.with_columns(score=scores).filter(telling)
    ranked = ranked.sort("score", descending=True, maintain_order=True)
    best = dict(ranked.group_by("label").agg(pl.col("word").head(_KEYWORDS)).rows())
    return [best.get(label, []) for label in range(count)]


def _sample(column: Column, labels: Ints) -> pl.DataFrame:
    """Texts spread evenly through each cluster's sorted ones, so row order decides nothing.

    `size` counts a cluster's sampled texts, and each stands for `weight` rows.
    """
    most = max(_SAMPLED_ROWS // (int(labels.max()) + 2), _FEWEST_SAMPLED)
    step = (pl.len().over("label") - 1) // most + 1
    chosen = (
        pl.DataFrame({"label": labels, "code": column.values})
        .drop_nans()
        .sort("label", "code")
        .with_columns(rows=pl.len().over("label"))
        .filter(pl.int_range(pl.len()).over("label") % step == 0)
        .with_columns(size=pl.len().over("label").cast(pl.Int64))
    )
    texts = [str(column.levels[int(code)])[:_READ_CHARACTERS] for code in chosen["code"]]
    weight = pl.col("rows") / pl.col("size")
    return chosen.with_columns(weight=weight, text=pl.Series(texts, dtype=pl.String))


def _g_statistic(uses: Ints, size: Ints, all_uses: Ints, total: int) -> Floats:
    """Of the two-by-two table of texts: in the cluster or not, with the word or not."""

    def likelihood(hits: Ints, trials: Ints | int) -> Floats:
        share = hits / np.maximum(trials, 1)
        return np.asarray(xlogy(hits, share) + xlogy(trials - hits, 1 - share))

    apart = likelihood(uses, size) + likelihood(all_uses - uses, total - size)
    return 2 * (apart - likelihood(all_uses, total))
