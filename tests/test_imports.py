from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_by_any_route():
    """Imports inside functions, under TYPE_CHECKING and by a package's `__init__` all count."""
    graph = grimp.build_graph("causalstory", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # A circle is an error that names it.
    assert order.index("causalstory.study.assess") < order.index("causalstory")
