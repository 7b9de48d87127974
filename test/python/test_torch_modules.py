"""The modules of kred.torch. The operators behind them have tests of their own."""

import io
import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from kred import ops
from kred.torch import Bayer, Nabla, Pad, Rotate, TrainableActivation, Warp


def random(*shape):
    return torch.from_numpy(np.random.default_rng(shape).standard_normal(shape))


ANGLES, FLOW = random(2), random(2, 5, 7, 2)
# The module, its options, the operator, and the shape and the further arguments of a call.
LINEAR = {
    "nabla": (Nabla, (2, [0.5, 2]), ops.nabla, (2, 3, 5, 7), ()),
    "pad": (Pad, ([1, 2, 0, 3], "reflect"), ops.pad, (2, 3, 5, 7), ()),
    "warp": (Warp, (), ops.warp, (2, 3, 5, 7), (FLOW,)),
    "rotate": (Rotate, (ANGLES,), ops.rotate, (2, 3, 5, 7), ()),
    "bayer": (Bayer, ("GRBG",), ops.bayer, (2, 5, 7, 3), ()),
}


@pytest.mark.parametrize("name", LINEAR)
def test_a_module_is_its_operator_or_the_adjoint(name):
    kind, options, operator, shape, further = LINEAR[name]
    x = random(*shape).requires_grad_()
    result = kind(*options)(x, *further)
    assert torch.equal(result, operator(x, *options, *further))
    y = random(*result.shape).flip(0)
    back = kind(*options, adjoint=True)(y, *further)
    assert_close((result * y).sum(), (x * back).sum())
    assert_close(torch.autograd.grad(result, x, y)[0], back)
    assert not list(kind(*options).parameters())


def test_angles_are_trained_only_as_a_parameter():
    fixed, learnt = Rotate([0, math.pi / 2]), Rotate(torch.nn.Parameter(ANGLES.clone()))
    assert list(fixed.state_dict()) == list(learnt.state_dict()) == ["angles"]
    assert fixed.double().angles.dtype == torch.float64 and not fixed.angles.requires_grad
    learnt(random(2, 3, 5, 7)).square().sum().backward()
    assert learnt.angles.grad.abs().min() > 0


@pytest.mark.parametrize("base_type", ["rbf", "linear", "spline"])
def test_consecutive_channels_share_an_activation(base_type):
    module = TrainableActivation(2, -1, 2, 7, base_type, group=3).double()
    module.load_state_dict({"weight": random(2, 7)})
    x = random(2, 6, 5)
    weights = module.weight.repeat_interleave(3, 0)
    want = torch.stack([ops.activation(sample, weights, -1, 2, base_type) for sample in x])
    assert_close(module(x), want)
    assert_close(*(torch.autograd.grad(y.square().sum(), module.weight) for y in (module(x), want)))


def test_an_activation_starts_from_init_and_can_start_again():
    module, x = TrainableActivation(3, -4, 4, 9, "linear", "abs", 2), random(5, 3).float()
    assert_close(module(x), 2 * x.abs())
    weight = module.weight
    torch.nn.init.zeros_(weight)
    module.reset_parameters()
    assert module.weight is weight and weight.tolist() == [[8, 6, 4, 2, 0, 2, 4, 6, 8]] * 3


def model():
    return torch.nn.Sequential(
        Pad([1, 2, 0, 3], "reflect"),
        Nabla(2),
        TrainableActivation(2, -3, 3, 7, "spline", "student-t"),
        Nabla(2, adjoint=True),
        Pad([1, 2, 0, 3], "reflect", adjoint=True),
    ).double()


def test_a_model_is_pickled_under_public_names():
    file, x = io.BytesIO(), random(2, 5, 7)
    torch.save(model(), file)
    assert b"kred.torch._" not in file.getvalue()
    file.seek(0)
    assert torch.equal(torch.load(file, weights_only=False)(x), model()(x))
    assert repr(model()[4]) == "Pad(padding=(1, 2, 0, 3), mode='reflect', adjoint=True)"


def test_a_model_compiles_to_one_graph():
    x = random(2, 5, 7)
    assert_close(torch.compile(model(), fullgraph=True, backend="aot_eager")(x), model()(x))


def test_a_model_can_be_made_on_the_meta_device():
    with torch.device("meta"):
        assert model()(torch.empty(2, 5, 7)).shape == (2, 5, 7)
        assert Rotate(torch.empty(4))(torch.empty(2, 3, 5, 7)).shape == (2, 4, 3, 5, 7)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Nabla(5), ValueError, "dim must be 2 to 4, not 5"),
        (lambda: Nabla(2, [1, 1, 1]), ValueError, "spacing has 3 entries"),
        (lambda: Nabla(2, 0), ValueError, "spacing must be positive"),
        (lambda: Pad([1, 1, -1, 1], "reflect"), ValueError, r"padding\[2\] must be 0 to"),
        (lambda: Pad([1] * 4, "mirror"), ValueError, "mode must be one of"),
        (lambda: Warp(adjoint="yes"), TypeError, "adjoint must be True or False, not str"),
        (lambda: Rotate(torch.zeros(2, 2)), ValueError, "angles has shape .* must have one axis"),
        (lambda: Rotate([math.nan]), ValueError, "angles must be one or more finite numbers"),
        (lambda: Bayer("RGBG"), ValueError, "pattern must be one of"),
        (lambda: TrainableActivation(0, -1, 1, 5), ValueError, "num_channels must be 1 to"),
        (lambda: TrainableActivation(1, 1, -1, 5), ValueError, "vmin below vmax"),
        (lambda: TrainableActivation(1, -1, 1, 5, "cubic"), ValueError, "base_type must be one of"),
        (lambda: TrainableActivation(1, -1, 1, 5, init="invert"), ValueError, "not finite at every knot"),
        (lambda: TrainableActivation(1, -1, 1, 5, group=0), ValueError, "group must be 1 to"),
        (lambda: TrainableActivation(2, -1, 1, 5)(random(3, 4)), ValueError, r"must be \(N, 2, \.\.\.\)"),
        (lambda: TrainableActivation(2, -1, 1, 5)(random(2)), ValueError, r"x has shape \(2,\), but must"),
        (lambda: TrainableActivation(2, -1, 1, 5)(np.ones((3, 2))), TypeError, "x must be a tensor"),
    ],
)
def test_bad_options_and_inputs_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()
