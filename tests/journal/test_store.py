from concurrent.futures import ThreadPoolExecutor

import pytest

from edgewise.errors import BadRelease, Unavailable
from edgewise.journal import store
from edgewise.journal.entries import EDGE, RETRACTION, Entry
from edgewise.journal.store import Journal
from edgewise.serving.launch import free_ports


@pytest.fixture(params=["sqlite", "postgres"])
def name(request, tmp_path, monkeypatch):
    url = request.getfixturevalue("postgres") if request.param == "postgres" else f"sqlite:///{tmp_path}/a/journal.db"
    monkeypatch.setenv("EDGEWISE_DATABASE_URL", url)
    return request.node.name


def edge(head, tail="é'; --"):
    return Entry(EDGE, head, "r", tail, {"time": None})


def everything(journal):
    return [entry for page in journal.read(0, journal.position()) for entry in page]


def test_racing_writers_leave_each_entry_once_and_no_gap(name, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "PAGE", 7)
    assert Journal(name).position() == 0
    assert not list(tmp_path.iterdir())
    with ThreadPoolExecutor(4) as pool:
        appended = list(pool.map(lambda n: Journal(name).append([edge(f"h{x}") for x in range(n, n + 10)]), range(20)))
    entries = everything(Journal(name))
    assert [x.position for x in entries] == list(range(1, 30))
    assert {x[:4] for x in entries} == {edge(f"h{x}")[:4] for x in range(29)}
    assert sum(sum(fresh) for fresh, _ in appended) == 29
    assert Journal(f"{name} too").append([edge("h1")]) == ([True], 1)


def test_an_edge_can_come_back_after_a_retraction_from_either_end(name):
    journal = Journal(name)
    steps = [edge("a", "b"), edge("a", "b"), Entry(RETRACTION, "b", "r", "a"), edge("a", "b")]
    assert [journal.append([x])[0] for x in steps] == [[True], [False], [True], [True]]


def test_a_newer_format_is_refused(name, monkeypatch):
    Journal(name).append([edge("a")])
    monkeypatch.setattr(store, "FORMAT", 0)
    with pytest.raises(BadRelease, match="Upgrade"):
        Journal(name).position()


def test_a_database_that_is_down_is_an_error_without_its_password(monkeypatch):
    monkeypatch.setenv("EDGEWISE_DATABASE_URL", f"postgresql://user:hunter2@127.0.0.1:{free_ports(1)[0]}/db")
    with pytest.raises(Unavailable) as refusal:
        Journal("x").append([edge("a")])
    assert "hunter2" not in str(refusal.value)
