import numpy as np
import pytest
from sklearn import preprocessing
from sklearn.impute import SimpleImputer

from schemas.options import TableOptions
from service.core.context import Context
from service.core.errors import UnusableError
from service.tables.features.encoder import Encoder

SCALERS = {
    "none": preprocessing.FunctionTransformer,
    "standard": preprocessing.StandardScaler,
    "minmax": preprocessing.MinMaxScaler,
    "robust": preprocessing.RobustScaler,
    "l2": preprocessing.Normalizer,
}
MIXED = "n,colour,ok,size\n1,red,yes,S\n3,blue,no,L\n,red,,M\n8,green,yes,\n"
SIZES = {"size": ["S", "M", "L"]}
NAN = np.nan


@pytest.fixture
def encode(load):
    """The encoded query (or data), the encoder after a trip through JSON, and the warnings."""

    def encode(data, encoding="numeric", query=None, **given):
        context, options = Context(), TableOptions(**given)
        table = load(data, matrix=encoding == "distances", **given)
        encoder = Encoder.fit(table, options, encoding, context)
        stored = Encoder.model_validate_json(encoder.model_dump_json())
        assert stored == encoder
        if query is not None:
            table = stored.read(load(query).raw, TableOptions(), context)
        values = stored.encode(table, context)
        assert values.flags.c_contiguous
        assert values.flags.writeable
        assert values.shape[1] == len(stored.layout.names)
        return values, stored, {warning.code for warning in context.warnings}

    return encode


def sample(seed, rows=200):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 5)) * [1, 10, 0.01, 5, 1] + [0, 100, 0, -3, 7]
    values[rng.random(values.shape) < 0.1] = NAN
    return values


def as_json(values):
    return np.where(np.isnan(values), None, values).tolist()


@pytest.mark.parametrize("scale", SCALERS)
def test_scaling_and_imputing_match_scikit_learn(encode, scale):
    data, query = sample(0), sample(1, 20) * 3
    imputer = SimpleImputer().fit(data)
    expected = SCALERS[scale]().fit(imputer.transform(data)).transform(imputer.transform(query))
    values, _, warnings = encode(as_json(data), query=as_json(query), scale=scale)
    np.testing.assert_allclose(values, expected, atol=1e-12)
    assert warnings == {"imputed"}


@pytest.mark.parametrize("scale", SCALERS)
def test_row_order_changes_no_bit(encode, scale):
    data, order = sample(2, 1000), np.random.default_rng(0).permutation(1000)
    values, encoder, _ = encode(as_json(data), scale=scale)
    shuffled, other, _ = encode(as_json(data[order]), scale=scale)
    assert encoder.model_dump() == other.model_dump()
    np.testing.assert_array_equal(shuffled, values[order])


@pytest.mark.parametrize("scale", ["standard", "minmax", "robust", "l2"])
@pytest.mark.parametrize("factor", [1e200, 1e-200])
def test_extreme_units_change_nothing(encode, scale, factor):
    expected = encode(as_json(sample(3)), scale=scale)[0]
    np.testing.assert_allclose(
        encode(as_json(sample(3) * factor), scale=scale)[0], expected, atol=1e-11
    )


@pytest.mark.parametrize("scale", ["standard", "minmax", "robust"])
def test_a_constant_column_maps_to_zero(encode, scale):
    assert encode([0.1] * 7, query=[0.1, 5], scale=scale)[0].tolist() == [[0], [0]]


def test_numeric_encoding(encode):
    given = {"levels": SIZES, "scale": "minmax", "weights": {"n": 7, "colour": 2}}
    values, encoder, warnings = encode(MIXED, **given)
    expected = [[0, 0, 0, 2, 1, 0], [2, 2, 0, 0, 0, 1], [3, 0, 0, 2, 1, 0.5], [7, 0, 2, 0, 1, 0.5]]
    np.testing.assert_allclose(values, expected)
    assert encoder.layout.names == ("n", "colour", "colour", "colour", "ok", "size")
    assert (set(encoder.layout.weights), warnings) == ({1}, {"one_hot", "imputed"})


def test_mixed_encoding_keeps_gaps_and_codes(encode):
    values, encoder, warnings = encode(MIXED, "mixed", levels=SIZES, weights={"n": 7})
    np.testing.assert_array_equal(
        values, [[1, 2, 1, 0], [3, 0, 0, 2], [NAN, 2, NAN, 1], [8, 1, 1, NAN]]
    )
    assert encoder.layout.kinds == ("numeric", "nominal", "binary", "numeric")
    assert (encoder.layout.weights.tolist(), warnings) == ([7, 1, 1, 1], set())
    assert encode(MIXED, "mixed", levels=SIZES, missing="impute")[0][2].tolist() == [4, 2, 1, 1]


def test_categories_and_flags_impute_the_mode(encode):
    assert encode([5, 5, 9, None], "categories")[0].ravel().tolist() == [5, 5, 9, 5]
    values, encoder, _ = encode("a,b,c\nyes,0,f\nno,1,f\nyes,,f\n", "flags")
    assert values.tolist() == [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
    assert set(encoder.layout.kinds) == {"asymmetric"}


@pytest.mark.parametrize(
    ("data", "encoding", "options", "message"),
    [
        (MIXED, "mixed", {"missing": "error"}, "Row 3, column `n` is missing"),
        ([[0, 1], [1, 2]], "flags", {}, "row 2, column `1` is `2`"),
        (["cat", "dog"], "flags", {}, "row 1, column `0` is `cat`"),
        ([0, 1], "flags", {"query": ["1", "3"]}, "row 2"),
        ([[0, None], [None, 0]], "distances", {}, "Row 1, column `1` is missing"),
        ([[0, "a"], [1, "b"]], "distances", {}, "matrix of numbers"),
        ("id\n1\n2\n", "numeric", {}, "No column is left.*identifier"),
        ([1, 2], "numeric", {"weights": {"0": 0}}, "All `weights` are 0"),
        ([1e300, 2], "numeric", {"weights": {"0": 1e12}}, "too large"),
        (MIXED, "numeric", {"query": [{"n": 1}]}, "lack `colour`, `ok`, `size`"),
        ([[1, 2]], "numeric", {"query": [[1]]}, "have 1 column,"),
        ([1, 2], "numeric", {"query": ["x"]}, "Row 1.*`x` is not a number"),
    ],
)
def test_refusals(encode, data, encoding, options, message):
    with pytest.raises(UnusableError, match=message):
        encode(data, encoding, **options)


def test_a_query_is_matched_by_name_and_may_hold_unseen_categories(encode):
    query = [
        {"extra": "x", "SIZE": "l", "ok": True, "colour": " RED", "n": "2"},
        {"extra": "y", "SIZE": "XL", "ok": "maybe", "colour": "pink", "n": None},
    ]
    values, _, warnings = encode(MIXED, query=query, levels=SIZES)
    assert values.tolist() == [[2, 0, 0, 1, 1, 2], [4, 0, 0, 0, 0.5, 1]]
    assert "unseen_category" in warnings
    assert encode(MIXED, "mixed", query, levels=SIZES)[0][1, 1:3].tolist() == [-1, -1]


@pytest.mark.parametrize("row", [[1, 2], ["z", 1, 2], ["z", 1, 2, "a"]])
def test_a_query_without_names_is_matched_by_position(encode, row):
    assert encode("id,x,y,c\np,0,0,a\n", query=[row], target="c")[0].tolist() == [[1, 2]]


def test_a_query_inherits_what_only_data_could_show(encode):
    data = "land;day;x;y\nNA;13/01/1970;1,5;1\nDE;02/01/1970;2;-9\n"
    values, _, _ = encode(
        data, "mixed", "land\tday\tx\ty\nNA\t1970-01-02\t1.000\t-9\n", missing_values=["-9"]
    )
    np.testing.assert_array_equal(values, [[1, 1, 1000, NAN]])


def test_a_query_keeps_its_ids_and_classes(load):
    options, context = TableOptions(target="c"), Context()
    data = load("id,day,c\n1,13/01/1970,a\n", target="c")
    raw = load("c,day,id\nb,02/01/1970,007\n", ignore=["day"]).raw
    query = Encoder.fit(data, options, "numeric", context).read(raw, options, context)
    assert (query.ids(), query.target.names, query.column("day").values[0]) == (["007"], ["b"], 1)


def test_a_number_ranks_between_known_ordinal_levels(encode):
    assert encode([1, 10, 20], query=[15], types={"0": "ordinal"})[0].tolist() == [[1.5]]


def test_a_fold_knows_only_its_own_categories(load):
    table, context = load(["a", "b", "c"]), Context()
    encoder = Encoder.fit(table.take(np.array([0, 2])), TableOptions(), "mixed", context)
    assert encoder.encode(table, context).ravel().tolist() == [0, -1, 1]


def test_columns_of_two_values_are_not_reported_as_one_hot(load):
    context = Context()
    Encoder.fit(load("a,b\nyes,m\nno,f\nyes,f\n"), TableOptions(), "numeric", context)
    assert not context.warnings
