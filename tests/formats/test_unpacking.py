import pytest

import leanbn
from leanbn.formats import native
from leanbn.models.diagram import Diagram


def test_the_limit_on_unpacking_is_for_the_whole_file(tmp_path, monkeypatch):
    coin = leanbn.Node("x", ["a", "b"], model=leanbn.Table([0.5, 0.5]))
    copies = [
        leanbn.Node(name, ["a", "b"], ["x"], model=Diagram([[[0, 2]]], [[0.5, 0.5]]))
        for name in "yz"
    ]
    net = leanbn.Network([coin, *copies])
    leanbn.save(net, tmp_path / "net.leanbn")
    monkeypatch.setattr(native, "MAX_IMPLIED_CELLS", 7)
    with pytest.raises(leanbn.TooLarge, match="at least 8 numbers"):
        leanbn.load(tmp_path / "net.leanbn")
    with pytest.raises(leanbn.TooLarge, match="at least 8 numbers"):
        leanbn.save(net, tmp_path / "again.leanbn")
