import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import save_file

from fisheyerec import FisheyeError, Pinhole, RectificationLayer, Rectifier, calibrate
from fisheyerec.calibration.guess import load_guesser
from fisheyerec.evaluation.lens_metrics import lens_errors
from fisheyerec.io.image_reading import read_picture
from fisheyerec.models.checkpoint import build_network, load_network, save_checkpoint
from fisheyerec.models.inference import lens_reader
from fisheyerec.models.letterbox import Letterbox
from fisheyerec.models.outputs import lenses
from fisheyerec.models.rectification_layer import lens_from_parameters
from fisheyerec.models.shipped import WEIGHTS, find_checkpoint
from tests.helpers import SHARED, WIDE, needs_shared, photograph, psnr, smooth_noise, train_config

VIEW = Pinhole.centred(64, 64, 24.0)


def test_the_layer_passes_gradcheck():
    images = torch.rand(2, 1, 9, 8, dtype=torch.float64, generator=torch.Generator().manual_seed(0), requires_grad=True)
    lenses = torch.tensor([[4.1, -0.2, 3.4, 4.2], [3.3, 0.3, 3.7, 3.9]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda *both: RectificationLayer()(*both, Pinhole.centred(5, 5, 3.0)), (images, lenses)
    )


def test_the_layers_derivatives_are_the_papers():
    theta, turn = 0.9, 0.5
    ray = torch.tensor([np.sin(theta) * np.cos(turn), np.sin(theta) * np.sin(turn), np.cos(theta)])
    parameters = torch.tensor([[100.0, -4, 127, 129]], dtype=torch.float64, requires_grad=True)
    lens_from_parameters(parameters, 256, 256).project(ray)[0][..., 0].sum().backward()
    np.testing.assert_allclose(parameters.grad[0], [np.cos(turn) * theta, np.cos(turn) * theta**3, 1, 0], atol=1e-12)


def test_the_layer_matches_the_rectifier_and_keeps_float32_under_autocast():
    image, rectifier = smooth_noise(640, 480), Rectifier(WIDE, fov=80)
    with torch.autocast("cpu", torch.bfloat16):
        result = RectificationLayer()(torch.from_numpy(image).permute(2, 0, 1)[None].bfloat16(), WIDE, rectifier.camera)
    assert result.dtype == torch.float32
    assert psnr(result[0].permute(1, 2, 0).numpy(), rectifier(image)) > 50


@pytest.mark.parametrize(("model", "side"), [("paper", 64), ("compact", 8)])
@pytest.mark.parametrize("parsing", [True, False])
def test_every_output_has_its_shape_on_the_networks_device(model, side, parsing):
    with torch.device("meta"):
        network = build_network(train_config(f"model={model}", f"model.parsing={parsing}").model)
    prediction = network(torch.empty(2, 3, 64, 64, device="meta"), VIEW)
    assert (prediction.lens.shape, prediction.rectified.shape) == ((2, 4), (2, 3, 64, 64))
    for logits in (prediction.first_parsing, prediction.parsing, prediction.rectified_parsing):
        assert logits.shape == (2, 150, side, side) if parsing else logits is None


@pytest.mark.parametrize("protocol", ["paper", "lenses"])
def test_the_lens_code_inverts(protocol):
    estimator, outputs = (
        build_network(train_config(f"data={protocol}").model).estimator,
        torch.tensor([[0.5, -1, 2, -0.3]]),
    )
    torch.testing.assert_close(estimator.encode(estimator.decode(outputs)), outputs, atol=1e-4, rtol=0)


def test_files_that_are_not_our_checkpoints_are_refused(tmp_path):
    torch.save({"a": 1}, tmp_path / "pickle")
    save_file({"a": torch.zeros(1)}, tmp_path / "foreign")
    save_file({}, tmp_path / "newer", {"fisheyerec": '{"version": 2}'})
    for name in ("pickle", "foreign", "newer", "missing"):
        with pytest.raises(FisheyeError, match=name):
            load_network(tmp_path / name)


def test_the_shipped_files_agree_and_fit_their_budget():
    by_onnx, by_torch = (load_guesser(path).guess(photograph(WIDE)) for path in (None, find_checkpoint("wide")))
    np.testing.assert_allclose(by_onnx.code, by_torch.code, atol=1e-3)
    np.testing.assert_allclose(by_onnx.covariance, by_torch.covariance, rtol=0.01, atol=1e-8)
    np.testing.assert_allclose(by_onnx.parsing, by_torch.parsing, atol=0.02)
    np.testing.assert_allclose(by_onnx.scene, by_torch.scene, atol=0.02)
    assert sum(path.stat().st_size for path in WEIGHTS.iterdir()) < 60e6


@needs_shared
def test_wide_gives_the_values_that_it_gave_where_it_was_trained():
    image = read_picture(SHARED / "cameras/garage-car/01.jpg").rgb()
    found = load_guesser().run(Letterbox(image.shape[1], image.shape[0], 320).fit(image)[None])
    np.testing.assert_allclose(found["code"][0], (-1.3624, 1.1335, -0.0118, -0.0041), atol=2e-4)
    np.testing.assert_allclose(found["down"][0], (-0.0193, 0.9588, 0.2835), atol=2e-4)
    assert found["down_error"][0] == pytest.approx(1.108, abs=2e-3)


def test_a_mirror_mirrors_the_guess():
    plain, mirrored = (load_guesser().guess(image) for image in (photograph(WIDE), photograph(WIDE)[:, ::-1].copy()))
    np.testing.assert_allclose(mirrored.code, plain.code._replace(shift_x=-plain.code.shift_x), atol=1e-4)


def test_compact_is_chosen_by_name_and_its_export_calibrates_alike(cli):
    assert cli("export", "compact", "-o", "old.onnx").status == 0
    assert [one.name for one in onnxruntime.InferenceSession("old.onnx").get_outputs()] == ["lens", "spread", "parsing"]
    by_name, by_export = (calibrate(photograph(WIDE), "network", checkpoint=name) for name in ("compact", "old.onnx"))
    assert by_name.fx == pytest.approx(by_export.fx, rel=1e-3) and lens_errors(WIDE, by_name)["bend"] < 5
    assert lens_errors(WIDE, calibrate(photograph(WIDE), checkpoint="old.onnx"))["bend"] < 0.4


def test_a_baseline_reads_through_the_same_interface_but_does_not_calibrate(tmp_path):
    network = build_network(train_config("model=rong", "model.hidden=8").model).eval()
    assert [lens.model for lens in lenses(network.read(torch.rand(2, 3, 64, 64)), 64)] == ["division"] * 2
    save_checkpoint(tmp_path / "rong.safetensors", network, {})
    with pytest.raises(FisheyeError, match="baseline"):
        calibrate(photograph(WIDE), checkpoint=tmp_path / "rong.safetensors")


@pytest.mark.parametrize("model", ["compact", pytest.param("paper", marks=pytest.mark.slow)])
def test_export_matches_pytorch(cli, tmp_path, model):
    network = build_network(train_config(f"model={model}").model)
    torch.nn.init.normal_(network.estimator.output.weight, std=0.3)
    save_checkpoint(tmp_path / "net.safetensors", network, {})
    assert cli("export", "net.safetensors", "-o", "net.onnx").status == 0
    images = torch.rand(3, 3, 64, 64)
    found = onnxruntime.InferenceSession("net.onnx").run(None, {"image": images.numpy()})
    for ours, theirs in zip(network.eval().read(images).values(), found, strict=True):
        np.testing.assert_allclose(theirs, ours.detach(), atol=2e-3, rtol=1e-3)
    assert b"site-packages" not in (tmp_path / "net.onnx").read_bytes()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_the_fast_path_reads_the_same_lens(device):
    network = load_network(find_checkpoint("compact"), device)
    images = torch.from_numpy(Letterbox(640, 480, network.config.size).fit(photograph(WIDE)))[None].to(device)
    expected = network.estimate(images).lens.detach()
    torch.testing.assert_close(lens_reader(network, compiled=device == "cuda")(images), expected, atol=1, rtol=0)


def test_the_compiled_fast_path_does_not_ask_about_the_hardware_in_its_graph(monkeypatch):
    compile_graph = torch.compile
    monkeypatch.setattr(torch, "compile", lambda call, mode, **more: compile_graph(call, backend="eager", **more))
    # CUDA's answer cannot be traced, so neither can this one.
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", torch.compiler.disable(lambda: False))
    network = build_network(train_config("model.base=test_resnet").model).eval()
    images = torch.rand(1, 3, 64, 64)
    expected = network.estimate(images).lens.detach()
    torch.testing.assert_close(lens_reader(network, compiled=True)(images), expected)


@pytest.mark.cuda
def test_cuda_reads_the_same_lens():
    on_cpu, on_cuda = (load_guesser(None, device).guess(photograph(WIDE)) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(on_cuda.code, on_cpu.code, atol=0.01)
