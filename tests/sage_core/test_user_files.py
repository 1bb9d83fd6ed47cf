"""Classes of a user's file can be pickled, and sent to other processes."""

import shutil
import subprocess
import sys
import textwrap

import pytest
from support import PATIENCE, write

AGENT = """
    import multiprocessing, pathlib, pickle, random

    class Net:
        def who(self):
            return "{who}"

    def ask(net):
        return net.who(), random.Random(1).randrange(1)

    def save(file):
        pathlib.Path(file).write_bytes(pickle.dumps(Net()))

    def load(file):
        return pickle.loads(pathlib.Path(file).read_bytes()).who()

    def in_a_pool():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.apply_async(ask, [Net()]).get(100)[0]
"""
STEMS = ["mine", "random", "wave", "my.agent-2"]


@pytest.fixture
def python(tmp_path):
    """Run code in a new process, where `f` is `load_function`, and give the words it prints."""

    def run(code):
        code = f"from sage_core.user_code import load_function as f\n{textwrap.dedent(code)}"
        words = [sys.executable, "-c", code]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


@pytest.mark.parametrize("stem", STEMS)
def test_a_pickle_outlives_an_edit_and_a_spawn_pool_works(tmp_path, python, stem):
    write(tmp_path / "a" / f"{stem}.py", AGENT.format(who="old"))
    python(f"f('a/{stem}.py:save')('net')")
    write(tmp_path / "a" / f"{stem}.py", AGENT.format(who="edited"))
    code = f"""
        print(f('a/{stem}.py:load')('net'), f('a/{stem}.py:in_a_pool')())
        import random, wave
        print(random.Random.__module__, wave.Error.__module__)
    """
    assert python(code) == ["edited", "edited", "random", "wave"]


def test_a_pickle_loads_in_plain_python_after_its_folder_has_moved(tmp_path, python):
    write(tmp_path / "a" / "mine.py", AGENT.format(who="a"))
    python("f('a/mine.py:save')('net')")
    shutil.move(tmp_path / "a" / "mine.py", tmp_path)
    assert python("import mine; print(mine.load('net'))") == ["a"]


def test_two_files_with_one_stem_each_get_their_own_classes(tmp_path, python):
    for who in "ab":
        write(tmp_path / who / "mine.py", AGENT.format(who=who))
        python(f"f('{who}/mine.py:save')('{who}-alone')")
    python("for who in 'ab': f(f'{who}/mine.py:save')(f'{who}-together')")
    code = """
        import pickle
        for who in "ba":
            load = f(f"{who}/mine.py:load")
            print(load(f"{who}-alone"), load(f"{who}-together"), f(f"{who}/mine.py:in_a_pool")())
        print(*(pickle.loads(pickle.dumps(f(f"{who}/mine.py:Net")())).who() for who in "ab"))
    """
    assert python(code) == list("bbbaaaab")


def test_a_file_is_run_once_and_again_after_each_edit(tmp_path, python):
    code = """
        import pathlib, pickle
        for number in (1, 1, 2, 1):
            text = f"print('run')\\ndef g(): return {number}"
            pathlib.Path("mine.py").write_text(text)
            print(pickle.loads(pickle.dumps(f("mine.py:g")))())
    """
    assert python(code) == ["run", "1", "1", "run", "2", "run", "1"]


def test_a_pickle_of_the_first_release_loads_while_its_file_is_unchanged(tmp_path, python):
    write(tmp_path / "mine.py", AGENT.format(who="a"))
    code = """
        import hashlib, pathlib
        file = pathlib.Path("mine.py").resolve()
        digest = hashlib.sha256(bytes(file) + file.read_bytes()).hexdigest()[:12]
        pathlib.Path("net").write_bytes(f"cmine_{digest}\\nNet\\n)R.".encode())
        print(f("mine.py:load")("net"))
    """
    assert python(code) == ["a"]
