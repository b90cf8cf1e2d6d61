"""A jit function notices when what it captured changes, with the plain function as the oracle."""

import dataclasses
import enum
import types

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

X = np.arange(4, dtype=np.float32)


def follows(function, *changes):
    f = dpx.jit(function)
    before = f(X)
    for change in changes:
        change()
        assert not np.array_equal(function(X), before)
        np.testing.assert_array_equal(before := f(X), function(X))


def test_containers_that_grow():
    terms, options, flags = [1.0], {}, {"a"}
    follows(
        lambda x: x * sum(terms) + options.get("bias", 0.0) + ("b" in flags),
        lambda: terms.append(2.0),
        lambda: options.update(bias=5.0),
        lambda: (flags.clear(), flags.add("b")),
    )


def test_a_log_that_the_function_keeps_causes_no_new_trace():
    log = []
    f = dpx.jit(lambda x: (log.append(x.shape), x + 1)[1])
    for x in (X, X[1:]) * 3:
        f(x)
    assert log == [(4,), (3,)]


def test_slots_base_classes_and_properties():
    @dataclasses.dataclass(slots=True)
    class Settings:
        gain: float

    class Base:
        bias = 1.0

        @property
        def gain(self):
            return settings.gain

    class Model(Base):
        pass

    settings, model = Settings(2.0), Model()
    follows(
        lambda x: x * model.gain + model.bias,
        lambda: setattr(settings, "gain", 3.0),
        lambda: setattr(Base, "bias", 4.0),
        lambda: setattr(model, "bias", 5.0),
    )


def test_a_module_attribute_that_only_a_helper_uses():
    config = types.ModuleType("config")
    config.gain, config.bias = 2.0, 1.0

    def helper():
        return config.bias

    follows(lambda x: x * config.gain + helper(), lambda: setattr(config, "bias", 3.0))


def test_numpy_masks():
    mask = X > 1
    follows(lambda x: x[mask] + x[np.arange(4) == 1], lambda: mask.put(0, True))


def test_a_numpy_table_that_traced_indices_select_from():
    table = X * 2
    f = dpx.jit(lambda x: dpt.asarray(table)[x.argsort()])
    for _ in range(2):
        np.testing.assert_array_equal(f(-X), table[::-1])
        table += 1


@pytest.mark.parametrize("mode", [0, 1])
def test_an_enum_argument_is_itself(mode):
    Mode = enum.IntEnum("Mode", "UP DOWN", start=0)

    def f(x, mode):
        return x + mode if mode is Mode.DOWN else -x

    np.testing.assert_array_equal(dpx.jit(f)(X, Mode(mode)), f(X, Mode(mode)))


def test_equal_dataclasses_with_fields_of_other_types():
    Gain = dataclasses.make_dataclass("Gain", ["value"], frozen=True)
    f, x = dpx.jit(lambda x, gain: x * gain.value), np.arange(4)
    assert [f(x, Gain(value)).dtype for value in (1, 1.0)] == [np.int64, np.float64]


def test_a_caught_error_of_arithmetic_is_a_branch():
    @dpx.jit
    def f(x, n):
        try:
            return x * (1 / n)
        except ZeroDivisionError:
            return -x

    assert [f(X, n)[1] for n in (0, 2, 4)] == [-1, 0.5, 0.25]


def test_a_result_is_not_stored_in_an_attribute():
    model = types.SimpleNamespace(weights=X)

    def step(x):
        model.weights = model.weights + x

    with pytest.raises(TypeError, match="cannot store a result in an attribute"):
        dpx.jit(step)(X)
    assert model.weights is X


def test_a_changed_dict_must_be_returned():
    def step(state, hand_back):
        state["a"] += 1
        state["b"] = state["b"] * 2
        return state if hand_back else None

    state = {"a": X.copy(), "b": X}
    with pytest.raises(TypeError, match="cannot change a dict"):
        dpx.jit(step)(state, False)
    new = dpx.jit(step)(state, True)
    np.testing.assert_array_equal([new["a"], new["b"]], [X + 1, X * 2])
