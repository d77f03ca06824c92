import subprocess
import sys

from harness import ROOT


def test_a_short_soak_has_no_wrong_answer_no_hang_and_no_leak():
    command = [sys.executable, "-m", "benchmarks.soak", "--calls=320", "--kills=5"]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert "rank_kills=3, client_kills=2" in ran.stdout
