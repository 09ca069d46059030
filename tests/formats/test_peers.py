import pytest
from hypothesis import given, settings

import leanbn
from leanbn import LeanbnError, Node, Table
from leanbn.formats.peers import from_pgmpy, from_pyagrum, to_pgmpy, to_pyagrum
from tests.formats.samples import GARDEN, WET, assert_same
from tests.strategies import generators, random_network

gum = pytest.importorskip("pyagrum")
readwrite = pytest.importorskip("pgmpy.readwrite")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

SHOWN = GARDEN.add(
    Node(
        "rare",
        ["a", "b"],
        model=Table([3e-9, 1 - 3e-9]),
        title="A rare event",
        description="Seen once, in 1998.",
        position=(10, -20),
    )
)


def assert_same_by_name(found, expected, atol):
    """Peers may reorder the variables and the parents."""
    assert set(found.variables) == set(expected.variables)
    for name in expected:
        axes = [found.parents(name).index(parent) for parent in expected.parents(name)]
        assert found.states(name) == expected.states(name)
        assert abs(found.table(name).transpose(*axes, -1) - expected.table(name)).max() <= atol


@settings(max_examples=10)
@given(rng=generators)
def test_objects_go_there_and_back(rng):
    net = random_network(rng)
    assert_same(from_pgmpy(to_pgmpy(net)), net, atol=1e-15)
    assert_same(from_pyagrum(to_pyagrum(net)), net, atol=1e-15)


def test_peers_see_the_same_cells():
    cell = {"rain": "no", "hose": "low", "wet": "yes"}
    model = to_pyagrum(GARDEN)
    assert model.cpt("wet")[cell] == 0.4
    model = to_pgmpy(GARDEN)
    assert model.check_model()
    assert model.get_cpds("wet").get_value(**cell) == 0.4


def test_a_pgmpy_table_may_list_a_parents_states_in_its_own_order():
    model = to_pgmpy(GARDEN)
    model.get_cpds("wet").state_names["rain"].reverse()
    assert from_pgmpy(model).table("wet").tolist() == WET[::-1]


def test_other_objects_are_refused():
    incomplete = to_pgmpy(GARDEN)
    incomplete.cpds.pop()
    for convert, thing in [
        (from_pgmpy, incomplete),
        (from_pgmpy, 1),
        (from_pyagrum, gum.InfluenceDiagram()),
    ]:
        with pytest.raises(LeanbnError):
            convert(thing)


# pyAgrum orders the parents of XDSL and UAI tables against those formats.
@pytest.mark.parametrize("extension", ["bif", "bifxml", "net"])
def test_pyagrum_reads_ours_and_we_read_its(tmp_path, extension):
    path = str(tmp_path / f"a.{extension}")
    leanbn.save(SHOWN, path)
    assert_same_by_name(from_pyagrum(gum.loadBN(path)), SHOWN, 1e-7)
    gum.saveBN(to_pyagrum(SHOWN), path)
    assert_same_by_name(leanbn.load(path), SHOWN, 1e-6)


@pytest.mark.parametrize("extension", ["xdsl", "uai"])
def test_pyagrum_opens_the_others(tmp_path, extension):
    leanbn.save(SHOWN, tmp_path / f"a.{extension}")
    model = gum.loadBN(str(tmp_path / f"a.{extension}"))
    assert (model.size(), model.sizeArcs()) == (4, 2)


@pytest.mark.parametrize("kind", ["BIF", "XMLBIF", "XDSL", "NET"])
def test_pgmpy_reads_ours_and_we_read_its(tmp_path, kind):
    path = str(tmp_path / f"a.{kind.lower()}")
    leanbn.save(SHOWN, path)
    assert_same_by_name(
        from_pgmpy(getattr(readwrite, f"{kind}Reader")(path).get_model()), SHOWN, 1e-7
    )
    getattr(readwrite, f"{kind}Writer")(to_pgmpy(GARDEN)).write(path)
    assert_same_by_name(leanbn.load(path), GARDEN, 1e-7)


def test_each_peers_table_order_can_be_chosen(tmp_path):
    path = str(tmp_path / "a.uai")
    gum.saveBN(to_pyagrum(GARDEN), path)
    net = leanbn.load(path, table_order="agrum")
    assert net.parents("wet") == ("hose", "rain")
    assert net.table("wet").swapaxes(0, 1).tolist() == WET
    readwrite.UAIWriter(to_pgmpy(GARDEN)).write(path)
    with pytest.raises(leanbn.FormatError, match="table_order='pgmpy'"):
        leanbn.load(path)
    net = leanbn.load(path, table_order="pgmpy")
    (child,) = (name for name in net if net.parents(name))
    assert net.table(child).swapaxes(0, 1).tolist() == WET
