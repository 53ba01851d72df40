import subprocess
import sys

from neurosim import jit


def test_the_digest_follows_imports_at_any_depth(tmp_path, monkeypatch):
    (package := tmp_path / "neurosim").mkdir()
    texts = {
        "top": "from neurosim import (\n    middle,\n)",
        "middle": "from neurosim.bottom import A",
        "bottom": "A = 1",
        "other": "",
    }
    for name, text in texts.items():
        (package / f"{name}.py").write_text(text)
    monkeypatch.setattr(jit, "_ROOT", tmp_path)
    digests = []
    for edited in "other", "other", "bottom":
        (package / f"{edited}.py").write_text(f"A = {len(digests) + 2}")
        digests.append(jit._digest.__wrapped__(package / "top.py"))
    assert digests[0] == digests[1] != digests[2]


def test_a_cached_kernel_is_not_used_after_its_helper_changes(tmp_path):
    (package := tmp_path / "neurosim").mkdir()
    for name in "jit", "progress":
        (package / f"{name}.py").write_bytes((jit._ROOT / "neurosim" / f"{name}.py").read_bytes())
    (package / "__init__.py").touch()
    (package / "user.py").write_text(
        "from neurosim.helper import step\nfrom neurosim.jit import kernel\n@kernel\ndef loop(): return step()"
    )
    for value in "1", "22":
        (package / "helper.py").write_text(f"from neurosim.jit import scalar\n@scalar\ndef step(): return {value}")
        command = [sys.executable, "-c", "from neurosim.user import loop; print(loop())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == value
    assert list(package.rglob("*.nbi"))
