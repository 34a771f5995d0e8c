import pytest
import torch

from upturn.errors import UpturnError
from upturn.models import devices
from upturn.models.devices import choose_device


@pytest.fixture
def cuda(monkeypatch):
    """A machine with an NVIDIA device. Call it with what each function of `torch.cuda` returns, or raises."""

    def patch(**answers):
        for name, answer in answers.items():

            def reply(*_, answer=answer):
                if isinstance(answer, Exception):
                    raise answer
                return answer

            monkeypatch.setattr(torch.cuda, name, reply)

    devices._note_once.cache_clear()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices, "nvidia_gpus", lambda: 1)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    patch(is_available=True, device_count=1, get_device_name="GPU", get_arch_list=["sm_75", "sm_80", "compute_120"])
    return patch


OLD_DRIVER = RuntimeError("The NVIDIA driver on your system is too old (found version 12020). Please update it.")


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ({"is_available": False, "init": OLD_DRIVER}, "too old"),
        ({"get_device_capability": OLD_DRIVER}, "too old"),
        ({"get_device_capability": (7, 0)}, "compute capability 7.0"),
        ({"get_device_capability": (9, 0)}, "compute capability 9.0"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_explained_once(cuda, capsys, answers, cause):
    cuda(**answers)
    assert choose_device("auto") == choose_device("auto") == torch.device("cpu")
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    with pytest.raises(UpturnError, match=cause):
        choose_device("cuda")


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (13, 0)])
def test_a_gpu_that_can_run_the_builds_code_is_used(cuda, capability):
    cuda(get_device_capability=capability)
    assert choose_device("auto") == torch.device("cuda", 0)


def test_a_hidden_or_absent_gpu_needs_no_note(cuda, monkeypatch, capsys):
    cuda(is_available=False, init=RuntimeError("No CUDA GPUs are available"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    choose_device("auto")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(devices, "nvidia_gpus", lambda: 0)
    choose_device("auto")
    assert not capsys.readouterr().err
