"""What import-linter's contracts cannot see."""

import grimp


def test_no_circle_passes_through_a_package_itself():
    graph = grimp.build_graph("shrinkset", cache_dir=None)
    packages = [name for name in graph.modules if graph.find_children(name)]
    circles = [
        chain
        for package in packages
        for module in graph.find_modules_directly_imported_by(package)
        if (chain := graph.find_shortest_chain(module, package))
    ]
    assert "shrinkset.cli" in packages
    assert not circles
