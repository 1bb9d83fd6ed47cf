import math

import numpy as np
import pytest

from model_node.loading.experiments import load
from sage_core.errors import ConfigError, InputError
from sage_core.expressions.checker import Scope
from sage_core.scene import Drawing, check_scene, render
from sage_core.schema.scene import Scene

SCOPE = Scope("toy", {"x": ["x"], "lamp": ["lamp[0]", "lamp[1]", "lamp[2]"]})
VALUES = {"x": 1.0, "lamp[0]": 0.0, "lamp[1]": 1.0, "lamp[2]": 0.0}


def scene(*shapes, **keys):
    return Scene.parse({"x": [-3, 3], "y": [-2, 2], "shapes": list(shapes)} | keys)


def figures(*shapes, values=VALUES):
    return Drawing(scene(*shapes), values).figures(values)


def test_a_shape_follows_its_expressions():
    (box,) = figures({"shape": "box", "x": "2 * x", "width": "x / 2", "angle": "pi"})
    assert (box.x, box.width, box.height, box.angle) == (2, 0.5, 1, math.pi)


def test_a_repeated_shape_reads_each_element_and_picks_its_colour():
    lamp = {"shape": "circle", "repeat": "lamp", "x": "i", "colour": ["grey", "red"]}
    drawn = figures(lamp | {"pick": "lamp"})
    assert [(f.x, f.colour) for f in drawn] == [(0, "grey"), (1, "red"), (2, "grey")]


def test_a_pick_beyond_its_list_takes_the_nearest_end():
    text = {"shape": "text", "text": ["shut", "open"], "repeat": 2, "pick": "9 * i - 4"}
    assert [figure.text for figure in figures(text)] == ["shut", "open"]


def test_a_value_is_written_after_its_text():
    assert (
        figures({"shape": "text", "text": "x =", "value": "x/3", "digits": 2})[0].text == "x = 0.33"
    )


def test_keys_hold_still_while_other_shapes_come_and_go():
    drawing = Drawing(scene({"shape": "box", "visible": "x > 0"}, {"shape": "circle"}), ["x"])
    assert drawing.figures({"x": 1.0})[1].key == drawing.figures({"x": -1.0})[0].key


@pytest.mark.parametrize("formula", ["gone", "1 / (x - 1)", "sqrt(-x)", "1e300 * 1e300 * x"])
def test_a_shape_that_cannot_be_drawn_leaves_the_others(formula):
    drawn = figures({"shape": "box", "x": formula}, {"shape": "circle"})
    assert [figure.shape for figure in drawn] == ["circle"]


def test_a_partly_known_vector_keeps_its_indices():
    drawn = figures({"shape": "box", "repeat": "lamp", "x": "i + lamp"}, values={"lamp[2]": 0.5})
    assert [figure.x for figure in drawn] == [2.5]


def test_the_tick_can_index_a_vector():
    drawn = figures({"shape": "box", "x": "lamp[tick]"}, values=VALUES | {"tick": 1})
    assert [figure.x for figure in drawn] == [1]


def test_a_grid_is_ruled_round_whole_numbers():
    drawing = Drawing(Scene.parse({"grid": [10, 4], "shapes": []}), [])
    assert drawing.view == (-0.5, 9.5, -0.5, 3.5)
    assert len(drawing.rules()) == 11 + 5


@pytest.mark.parametrize(
    ("shape", "path", "words"),
    [
        ({"shape": "box", "x": "xx"}, ("x",), 'no variable "xx"'),
        ({"shape": "box", "x": "uniform(0, 1)"}, ("x",), "cannot be drawn here"),
        ({"shape": "box", "x": "lamp"}, ("x",), "has 3 elements"),
        ({"shape": "box", "repeat": 4, "x": "lamp[i]"}, ("x",), "no element 3"),
        ({"shape": "box", "repeat": "x"}, ("repeat",), "name of a vector"),
        ({"shape": "box", "repeat": 1e12}, (), "limit of 5,000"),
        ({"shape": "box", "radius": 1}, ("radius",), 'a box has no "radius"'),
        ({"shape": "box", "colour": "bleu"}, ("colour", 0), 'Did you mean "blue"'),
        ({"shape": "box", "colour": ["red", "blue"]}, ("colour",), "needs a pick"),
        ({"shape": "text"}, (), "needs a text"),
    ],
)
def test_a_bad_shape_is_named_with_its_cause(shape, path, words):
    with pytest.raises(ConfigError) as caught:
        check_scene(scene(shape), SCOPE)
    assert caught.value.path == ("shapes", 0, *path)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    "keys",
    [
        {"assume": {"y": 1}},
        {"keys": {"left": {"y": 1}}},
        {"seats": {"any": {"grid": [1, 1], "shapes": [{"shape": "box", "x": "y"}]}}},
    ],
)
def test_a_players_part_of_the_scene_is_checked_too(keys):
    with pytest.raises(ConfigError, match='no variable "y"'):
        check_scene(scene(**keys), SCOPE)


def test_a_task_file_is_blamed_at_the_line_of_its_bad_shape(tmp_path):
    task = tmp_path / "toy.yaml"
    task.write_text("variables: {x: 1}\nscene:\n  grid: [2, 2]\n  shapes:\n    - {shape: blob}\n")
    with pytest.raises(InputError, match=r'toy.yaml:5: "shape" cannot be "blob"'):
        load(task)


def test_a_scene_survives_being_made_plain():
    cartpole = load("cartpole")[0].task.spec.scene
    assert Scene.parse(cartpole.plain()) == cartpole


def test_rendering_puts_a_shape_where_its_variable_is_with_y_upwards():
    dot = scene({"shape": "circle", "x": "x", "y": 1, "colour": "#ff0000"})
    image = render(dot, {"x": 2.0}, {})
    assert (image.shape, image.dtype) == ((400, 600, 3), np.uint8)
    rows, columns = np.nonzero((image == (255, 0, 0)).all(axis=2))
    assert (rows.mean(), columns.mean()) == pytest.approx((200 - 96, 300 + 2 * 96), abs=1.5)


@pytest.mark.parametrize("x", [1e300, -1e300, 0.0, math.nan])
def test_rendering_survives_any_value(x):
    shapes = [
        {"shape": "circle", "x": "x", "radius": "x", "filled": False},
        {"shape": "box", "width": "x", "angle": "x", "filled": False, "thickness": "x"},
        {"shape": "arrow", "x2": "x", "thickness": "x"},
        {"shape": "text", "value": "x", "size": "x"},
    ]
    assert render(scene(*shapes), {"x": x}, {}).shape == (400, 600, 3)
    assert render(None, {"x": x}, {"x": None}).shape == (400, 600, 3)


def test_a_task_with_no_scene_gets_gauges_that_grow_with_their_values():
    def blue_pixels(x):
        return (render(None, {"x": x}, {"x": (0, 4)}) == (0, 0x72, 0xB2)).all(axis=2).sum()

    assert blue_pixels(3.0) == pytest.approx(3 * blue_pixels(1.0), rel=0.05)
    assert blue_pixels(1.0) > 100
