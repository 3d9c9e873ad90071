import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuromod as nm
from neuromod.fitting.choices import read_choices

CLEAN = """\
subject,session,choice,reward
a,1,1,0.5
a,1,2,-1.25
a,2,1,1
b,1,2,0
b,1,,
b,1,1,2.5
"""
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def run(text, **options):
        (tmp_path / "data.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_choices(tmp_path / "data.csv", **options)

    return run


def content(data):
    return [(t.sessions.tolist(), t.choices.tolist(), t.rewards.tolist()) for t in data.sequences], data.missed


def column(labels, **columns):
    return pd.DataFrame({"choice": labels, "reward": 1.0, **columns})


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        EUROPEAN,
        "sep=;\n" + EUROPEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r", 3),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",,", ",NA,NA").replace(",", " "),
        CLEAN.upper(),
        CLEAN.replace("\n", "\n\n,,,\n"),
        "My rats, 2026\n\n" + CLEAN,
        "Columns: subject, session, choice, reward\n" + CLEAN,
        "My rats;;;\n;;;\n" + EUROPEAN,
        CLEAN.replace("0.5", '"0,5"').replace("-1.25", '"-1,25"').replace("2.5", '"2,5"'),
        CLEAN.replace("a,2,1,", "a,2,1.0,"),
    ],
)
def test_files_as_people_save_them_read_alike(read, text):
    assert content(read(text)) == ([([0, 0, 1], [0, 1, 0], [0.5, -1.25, 1]), ([0, 0], [1, 0], [0, 2.5])], [0, 1])


@pytest.mark.parametrize("text", [CLEAN, EUROPEAN])
def test_a_file_without_a_header_needs_names(read, text):
    body = text.partition("\n")[2]
    assert content(read(body, names=["subject", "session", "choice", "reward"])) == content(read(CLEAN))
    with pytest.raises(nm.InputError, match="no header, give names"):
        read(body)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, {"reward": "outcome"}, "data.csv: no column 'outcome'; found subject, session, choice, reward"),
        ("Title\n" + CLEAN.replace("-1.25", "lots"), {}, "row 4: reward = 'lots'"),
        (CLEAN.replace("-1.25", "inf"), {}, "row 3: reward = 'inf'"),
        (CLEAN.replace("0.5", "0,5"), {}, "row 2 has more cells"),
        (CLEAN.replace("a,2,1,1", "a,2,1,1,7,7"), {}, "row 4 has more cells"),
        (CLEAN.replace("0.5", '"1,000"'), {}, "decimal or thousands"),
        (EUROPEAN.replace("0,5", "1.000"), {}, "decimal or thousands"),
        (CLEAN.replace("a,2,", ",2,"), {}, "row 4: subject is empty"),
        (CLEAN.replace("session", "Reward").replace("reward", "REWARD"), {}, "2 columns"),
        (CLEAN.replace("a,2", '"a,2'), {}, "quotation"),
        (CLEAN, {"actions": [1, 3]}, "row 3: unknown action 2"),
        (CLEAN, {"by": "choice"}, "two roles"),
        (CLEAN.encode("utf-16"), {}, "UTF-8"),
        ("choice,reward\n", {}, "no row has"),
        ("\n\n", {}, "empty"),
    ],
)
def test_bad_files_name_the_cause(read, text, options, message):
    with pytest.raises(nm.InputError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("usual", "code", "count"),
    [
        ([0, 1], -1, 9),
        ([1, 2], 999, 60),
        ([1, 2], 0, 5),
        (["L", "R"], "miss", 30),
        (["L", "R"], -1, 30),
        ([1, 2], "x", 9),
    ],
)
def test_a_code_for_a_miss_is_never_taken_silently_for_an_action(usual, code, count):
    table = column(usual * 50 + [code] * count)
    with pytest.raises(nm.InputError, match=f"missed={code}"):
        read_choices(table)
    declared = read_choices(table, missed=str(code))
    assert (declared.actions, declared.missed) == (2, [count])
    assert read_choices(table, actions=[*usual, code]).actions == 3


@pytest.mark.parametrize(
    "labels", [[-1, 1] * 5 + [1] * 90, [-1, 0, 1] * 30, [1, 2, 3] * 5 + [1, 2] * 60, [*range(1, 10)] * 9]
)
def test_ordinary_labels_are_actions(labels):
    assert read_choices(column(labels)).actions == len(set(labels))


def test_states_with_their_own_labels_offer_only_those():
    data = read_choices(column(list("ACBDAD"), state=list("121212")))
    assert (data.states, data.actions, data.sequences[0].choices.tolist()) == (2, 2, [0, 0, 1, 1, 0, 1])


def test_sessions_that_repeat_a_label_stay_apart_and_interleaved_ones_are_gathered():
    assert read_choices(column([0, 1] * 3, session=[1, 1, 2, 2, 1, 1])).sequences[0].sessions.tolist() == [
        0,
        0,
        1,
        1,
        2,
        2,
    ]
    assert read_choices(column([0, 1] * 3, session=[1, 2] * 3)).sequences[0].rows.tolist() == [0, 2, 4, 1, 3, 5]


def test_subjects_names_are_kept_as_written(read):
    assert read(CLEAN.replace("a,", "007,").replace("b,", "7,")).keys["subject"].tolist() == ["007", "7"]


@given(
    st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 4), st.text(',;"\t\n -.0e9\0é', max_size=4)), max_size=5
    )
)
def test_damaged_files_read_or_give_a_short_error(tmp_path_factory, edits):
    text, path = CLEAN, tmp_path_factory.getbasetemp() / "damaged.csv"
    for at, length, inserted in edits:
        text = text[:at] + inserted + text[at + length :]
    path.write_text(text, "utf-8")
    try:
        data = read_choices(path)
    except nm.InputError as error:
        assert len(str(error)) < 500
    else:
        assert all(np.isfinite(t.rewards).all() and t.choices.max() < data.actions for t in data.sequences)
