import pytest

from shrinkset import InputError
from shrinkset.tables.choose import choose_fit, choose_shrink
from shrinkset.tables.read import read_table

CELLS = {"name": "abcd", "year": "1234", "note": "aabb"}


@pytest.fixture
def table(tmp_path):
    def table(header):
        columns = [CELLS.get(name, "5291") for name in header.split(",")]
        rows = map(",".join, zip(*columns, strict=True))
        (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
        return read_table(tmp_path / "a.csv")

    return table


@pytest.mark.parametrize(
    ("header", "given", "chosen"),
    [
        ("n,SE,Estimate,name", {}, {"estimate": "Estimate", "se": "SE", "id": "name"}),
        ("coef,Std. Error,t", {}, {"estimate": "coef", "se": "Std. Error"}),
        ("yield (t),se (t),n", {}, {"estimate": "yield (t)", "se": "se (t)"}),
        ("age,wage,wage_se", {}, {"estimate": "wage", "se": "wage_se"}),
        ("a,se_a,b,se_b", {"estimate": "b"}, {"estimate": "b", "se": "se_b"}),
        ("pop,theta25,se25,theta75", {}, {"estimate": "theta25", "se": "se25"}),
        (
            "No. of deaths,# patients",
            {},
            {"successes": "No. of deaths", "trials": "# patients"},
        ),
        ("pay,MOE (90%)", {}, {"estimate": "pay", "margin": "MOE (90%)"}),
        ("age,pay,pay_moe", {}, {"estimate": "pay", "margin": "pay_moe"}),
        ("yi,vi", {}, {"estimate": "yi", "variance": "vi"}),
        ("estimate,lower,upper,se", {}, {"estimate": "estimate", "se": "se"}),
        (
            "mean,conf.low,conf.high",
            {},
            {"estimate": "mean", "lower": "conf.low", "upper": "conf.high"},
        ),
        ("visits,conversions", {}, {"successes": "conversions", "trials": "visits"}),
        ("deaths,person-years", {}, {"events": "deaths", "exposure": "person-years"}),
        ("estimate,se,deaths,cases", {}, {"estimate": "estimate", "se": "se"}),
        ("estimate,se,k,n", {"successes": "K"}, {"successes": "k", "trials": "n"}),
    ],
)
def test_obvious_columns_are_chosen_and_named(table, header, given, chosen):
    choice = choose_shrink(table(header), given)
    assert choice.columns == chosen
    for role, name in chosen.items():
        assert (repr(name) in choice.notes[0]) == (role not in given)


@pytest.mark.parametrize(
    ("header", "given", "message"),
    [
        ("mean,sd", {}, "--se COLUMN.*'sd' is no standard error"),
        ("theta75,se25", {}, "not clear"),
        ("est1,mean1,se1", {}, "not clear"),
        ("estimate,se", {"estimate": "se", "se": "SE"}, "both name 'se'"),
        ("name,se,n", {}, "--estimate COLUMN"),
        ("a,se_a,b,se_b", {}, "not clear"),
        ("estimate,lower90,upper90", {}, "not clear"),
        ("successes,trials,events,exposure", {}, "more than one way"),
        ("estimate,se,n", {"se": "se", "trials": "n"}, "cannot be used together"),
        ("estimate,se", {"estimate": "estimat"}, "Did you mean 'estimate'"),
    ],
)
def test_other_columns_need_flags(table, header, given, message):
    with pytest.raises(InputError, match=message):
        choose_shrink(table(header), given)


def test_the_column_to_fit(table):
    assert choose_fit(table("name,year,site_id,level")).columns == {"column": "level"}
    assert choose_fit(table("loss,site"), taken=["site"]).columns == {"column": "loss"}
    with pytest.raises(InputError, match="--column: 'time', 'event'"):
        choose_fit(table("time,event,note"))
