"""A pipeline in a process that has imported nothing else of dpx."""


def test_it_returns_a_whole_array(run_script):
    script = """
        import numpy as np
        from dpx.pipeline import Func, Input, Var

        x, twice = Var("x"), Func("twice")
        twice[x] = Input(np.arange(4, dtype="i4"), "source")[x] * 2
        print(twice.realize((4,)).tolist())
    """
    assert run_script(script).stdout == "[0, 2, 4, 6]\n"
