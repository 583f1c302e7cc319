"""WOOTZ_TF and `wootz.tensorflow.enable`, each in a process of its own, and what such a process saves."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")


def python(*arguments, **environment):
    environment = {name: value for name, value in os.environ.items() if name != "WOOTZ_TF"} | environment
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


def assert_passes(*arguments, **environment):
    outcome = python(*arguments, **environment)
    assert outcome.returncode == 0, outcome.stderr


@pytest.mark.parametrize("setting, expected", [("", "[]"), ("0", "[]"), ("1", "['wootz_startup']")])
def test_python_starts_without_wootz(setting, expected):
    script = "import sys; print([name for name in sys.modules if name.startswith(('wootz', 'tensorflow'))])"
    assert python("-c", script, WOOTZ_TF=setting).stdout.strip() == expected


def test_a_setting_that_is_not_understood_stops_the_import(tmp_path):
    (tmp_path / "tensorflow.py").touch()
    path = os.pathsep.join([str(tmp_path), os.environ["PYTHONPATH"]])
    outcome = python("-c", "import tensorflow", WOOTZ_TF="yes", PYTHONPATH=path)
    assert "WOOTZ_TF is set, but Wootz cannot start: it must be 1 or 0, but is 'yes'" in outcome.stderr


def test_a_tensorflow_that_lacks_a_private_name_is_refused(tmp_path):
    (tmp_path / "tensorflow.py").write_text("__version__ = '9.9'")
    path = os.pathsep.join([str(tmp_path), os.environ["PYTHONPATH"]])
    outcome = python("-c", "import tensorflow", WOOTZ_TF="1", PYTHONPATH=path)
    assert "Wootz works with TensorFlow 2.22, but this is TensorFlow 9.9, which has no" in outcome.stderr


def test_keras_follows_plain_tensorflow_with_no_changed_line(tmp_path):
    assert_passes(PROGRAMS / "fit.py", WOOTZ_TF="1", WOOTZ_DUMP=str(tmp_path))


def test_enabling_late_with_several_devices_and_saving(tmp_path):
    assert_passes(PROGRAMS / "enable_and_save.py", tmp_path)
    assert_passes(PROGRAMS / "load_without_wootz.py", tmp_path, PYTHONPATH="")
