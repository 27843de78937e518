"""A model as an ONNX graph in float64, with one input of shape (rows,) for each column."""

from functools import reduce
from math import isfinite
from typing import Any

import numpy as np
import orjson
from onnx import NodeProto, TensorProto, helper, numpy_helper

from core.arrays import NOISE
from core.assigners.centres import NearestCentre, SplitTree
from core.errors import InvalidError, quoted
from core.export import spellings
from core.export.recipe import Category, Number, Recipe
from core.kernels.encoding import LARGEST

# The opset and the IR. Regular expressions, which know a level in any spelling, came with opset 20.
_VERSIONS, _VERSIONS_WITH_LEVELS = (17, 8), (20, 9)
_MOST_LEVEL_CHARACTERS, _LONGEST_LEVEL = 20_000, 200
_LONGEST_PATTERN = 50_000


class _Graph:
    def __init__(self, taken: list[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.stem = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in taken))

    def __call__(self, kind: str, *inputs: Any, named: str = "", **settings: Any) -> str:
        """Add a node. An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = named or f"{self.stem}n{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **settings))
        return output

    def _constant(self, value: Any) -> str:
        name = f"{self.stem}c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def any_of(self, flags: list[str]) -> str:
        return reduce(lambda one, other: self("Or", one, other), flags)


def to_onnx(recipe: Recipe) -> bytes:
    """Its outputs are `label` and `name`, with `cluster_` before them where a column has either."""
    model, names = recipe.model, [column.name for column in recipe.columns]
    graph, outputs = _Graph(names), ["label", "name"]
    while set(outputs) & set(names):
        outputs = [f"cluster_{name}" for name in outputs]
    places, ids = _places(graph, recipe), [*model.labeller.ids.tolist(), NOISE]
    graph("Gather", np.array(ids, np.int64), places, named=outputs[0])
    graph(
        "Gather", np.array([model.names[at] or "" for at in ids], object), places, named=outputs[1]
    )
    kinds = [
        TensorProto.DOUBLE if isinstance(c, Number) else TensorProto.STRING for c in recipe.columns
    ]
    opset, version = _VERSIONS_WITH_LEVELS if TensorProto.STRING in kinds else _VERSIONS
    ends = _described(names, kinds), _described(outputs, [TensorProto.INT64, TensorProto.STRING])
    built = helper.make_model(
        helper.make_graph(graph.nodes, "covey", *ends, graph.constants),
        producer_name="covey",
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=version,
        doc_string="Send NaN for a missing number, and an empty string for a missing level.",
    )
    clusters = [{"id": cluster.id, "name": cluster.name} for cluster in model.summary.clusters]
    helper.set_model_props(built, {"clusters": orjson.dumps(clusters).decode()})
    return bytes(built.SerializeToString())


def _described(names: list[str], kinds: list[Any]) -> list[Any]:
    pairs = zip(names, kinds, strict=True)
    return [helper.make_tensor_value_info(name, kind, ["rows"]) for name, kind in pairs]


def _places(graph: _Graph, recipe: Recipe) -> str:
    """The assigner's own labels, and k for a row that is set apart."""
    points, apart = _points(graph, recipe)
    if isinstance(tree := recipe.assigner, SplitTree):
        places = _leaves(graph, tree, _scores(graph, NearestCentre(centres=tree.centres), points))
    else:
        places = graph("ArgMin", _scores(graph, tree, points), axis=1, keepdims=0)
    return graph("Where", apart, np.int64(tree.k), places)


def _points(graph: _Graph, recipe: Recipe) -> tuple[str, str]:
    """(rows, dimensions), and whether each row is set apart."""
    blocks, apart, plan = [], [], recipe.model.plan
    for column in recipe.columns:
        block, missing, faults = (
            _number(graph, column) if isinstance(column, Number) else _category(graph, column)
        )
        blocks.append(block)
        apart += [*faults, graph("And", missing, not recipe.fills_gaps)]
    points = graph("Concat", *blocks, axis=1)
    if plan.projection:
        offsets = graph("Sub", points, plan.projection.origin)
        points = graph("MatMul", offsets, plan.projection.axes)
    if plan.unit_length:
        length = graph("Sqrt", graph("ReduceSum", graph("Mul", points, points), [1]))
        points = graph("Div", points, graph("Where", graph("Greater", length, 0.0), length, 1.0))
    return points, graph.any_of(apart)


def _number(graph: _Graph, column: Number) -> tuple[str, str, list[str]]:
    name, step = column.name, column.step
    marked = [graph("Equal", name, marker) for marker in column.markers]
    missing = graph.any_of([graph("IsNaN", name), *marked])
    faults = [graph("Greater", graph("Abs", name), LARGEST)]
    value = graph("Where", graph("Or", missing, faults[0]), step.fill, name)
    if step.log_unit:
        size = graph("Add", graph("Div", graph("Abs", value), step.log_unit), 1.0)
        value = graph("Mul", graph("Sign", value), graph("Log", size))
    if isfinite(step.keep_above) or isfinite(step.keep_below):
        faults += [graph("Less", value, step.keep_above), graph("Greater", value, step.keep_below)]
    if isfinite(step.low) or isfinite(step.high):
        value = graph("Min", graph("Max", value, step.low), step.high)
    value = graph("Mul", graph("Sub", value, step.shift), step.scale)
    return graph("Unsqueeze", value, [1]), missing, faults


def _category(graph: _Graph, column: Category) -> tuple[str, str, list[str]]:
    sizes = list(map(len, column.slots))
    if sum(sizes) > _MOST_LEVEL_CHARACTERS or max(sizes) > _LONGEST_LEVEL:
        raise _too_wordy(column)
    forms = spellings.forms(column.slots)
    slot: Any = np.int64(column.unseen)
    for key, own in column.slots.items():
        if texts := [form for form in spellings.forms({key: own}) if forms[form] == own]:
            if len(pattern := spellings.pattern(texts)) > _LONGEST_PATTERN:
                raise _too_wordy(column)
            found = graph("RegexFullMatch", column.name, pattern=pattern)
            slot = graph("Where", found, np.int64(own), slot)
    missing = graph("RegexFullMatch", column.name, pattern=spellings.blank_pattern(column.blanks))
    slot = graph("Where", missing, np.int64(column.fill), slot)
    return graph("Gather", column.values, slot), missing, []


def _too_wordy(column: Category) -> InvalidError:
    detail = (
        f"The levels of {quoted(column.name)} are too long for ONNX, which takes about "
        f"{_LONGEST_LEVEL} characters for one and {_MOST_LEVEL_CHARACTERS:,} for all."
    )
    return InvalidError("not_exportable", f"{detail} Use `format=sql` or `format=covey`.")


def _scores(graph: _Graph, flat: NearestCentre, points: str) -> str:
    """(rows, centres). A dimension at a time, which bounds the memory and sums in Covey's order."""
    total = ""
    for at in range(flat.width):
        gap = graph("Sub", graph("Gather", points, [at], axis=1), flat.centres[:, at])
        term = graph("Abs", gap) if flat.manhattan else graph("Mul", gap, gap)
        term = term if flat.emphasis is None else graph("Mul", term, flat.emphasis[:, at])
        total = graph("Add", total, term) if total else term
    return total if flat.offsets is None else graph("Add", total, flat.offsets)


def _leaves(graph: _Graph, tree: SplitTree, scores: str) -> str:
    """Every row takes as many steps as the tree is deep, and a leaf leads to itself."""
    nodes, depths = np.arange(len(tree.children)), np.zeros(len(tree.children), int)
    firsts = np.where(tree.children > 0, tree.children, nodes).astype(np.int64)
    for node in np.flatnonzero(tree.children > 0):
        depths[firsts[node] : firsts[node] + 2] = depths[node] + 1
    at = graph("Mul", graph("ArgMin", scores, axis=1), np.int64(0))
    for _ in range(depths.max()):
        both = [graph("Gather", own, at) for own in (firsts, firsts + (tree.children > 0))]
        first, second = (graph("GatherElements", scores, own, axis=1) for own in both)
        at = graph("Where", graph("Less", second, first), both[1], both[0])
    return graph("Gather", tree.leaf_labels.astype(np.int64), graph("Squeeze", at, [1]))
