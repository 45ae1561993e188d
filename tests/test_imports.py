import grimp


def test_no_module_imports_itself_by_way_of_others():
    graph = grimp.build_graph("vaulterm", cache_dir=None)
    upstream = {module: graph.find_upstream_modules(module) for module in graph.modules}
    assert len(upstream) > 100
    cycles = {(a, b) for a in upstream for b in upstream[a] if a < b and a in upstream[b]}
    assert cycles == set()
