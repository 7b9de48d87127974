"""The layer's module trees, its utilities and KernelSolve."""

import importlib
import operator
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import kred.keops
from kred.keops import _modules
from support import clouds, dense_sqdist

kred.keops.install()

import keopscore  # noqa: E402
import pykeops  # noqa: E402

KERNELS = ["gaussian", "laplacian", "cauchy", "inverse_multiquadric"]
GAUSSIAN = "Exp(-g * SqDist(x, y)) * b", ["x = Vi(3)", "y = Vj(3)", "b = Vj(1)", "g = Pm(1)"]


@pytest.fixture(params=["numpy", "torch"])
def binding(request):
    return getattr(pykeops, request.param)


def convert(binding, *arrays):
    return [torch.tensor(array) if binding is pykeops.torch else array for array in arrays]


def test_every_name_in_the_table_resolves():
    for name in _modules._TREE:
        module, everything = importlib.import_module(name), {}
        exec(f"from {name} import *", everything)
        assert set(module.__all__) <= set(everything) & set(dir(module))


def test_deep_paths_lead_to_the_same_objects(binding):
    for path in (
        "operations.KernelSolve",
        "generic.generic_red.Genred",
        "generic.generic_ops.generic_argkmin",
        "lazytensor.LazyTensor.LazyTensor",
        "lazytensor.LazyTensor.Vi",
    ):
        assert operator.attrgetter(path)(binding) is getattr(binding, path.rpartition(".")[2])
    assert issubclass(binding.LazyTensor, pykeops.common.lazy_tensor.GenericLazyTensor)
    module = importlib.import_module(f"{binding.__name__}.cluster.grid_cluster")
    assert binding.cluster.grid_cluster is module.grid_cluster


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("import pykeops.common.keops_io", ModuleNotFoundError),
        ("import keopscore.formulas.maths", ModuleNotFoundError),
        ("from pykeops.torch import Kernel", ImportError),
        ("from pykeops.numpy.cluster.matrix import other", ImportError),
        ("import pykeops; pykeops.bin_folder", AttributeError),
        ("import keopscore; keopscore.cuda_config.get_nvrtc_flags", AttributeError),
    ],
)
def test_a_missing_name_says_so(statement, error):
    with pytest.raises(error, match=r"is not provided by kred\.keops"):
        exec(statement, {})


def test_configuration(monkeypatch):
    assert pykeops.config.torch_found is pykeops.config.numpy_found is True
    assert (pykeops.default_device_id, keopscore.auto_factorize) == (0, False)
    assert pykeops.config.pykeops_cuda is keopscore.cuda_config
    assert pykeops.config.pykeops_base.get_build_folder() == keopscore.config.get_build_folder()
    assert pykeops.config.gpu_available is pykeops.show_cuda_status is keopscore.cuda_config.get_use_cuda()
    # As Falkon does.
    monkeypatch.setitem(vars(keopscore.config.config), "use_cuda", False)
    assert keopscore.config.config.use_cuda is False
    monkeypatch.setitem(vars(pykeops.config), "gpu_available", False)
    assert keopscore.cuda_config.get_use_cuda() is False


@pytest.mark.parametrize("kernel", KERNELS)
def test_dense_kernels_agree_with_their_logarithms_and_gradients(kernel):
    utils, (x, y, b) = pykeops.numpy.utils, clouds()
    u = dense_sqdist(x, y) / 0.49
    want = dict(zip(KERNELS, [np.exp(-u), np.exp(-(u**0.5)), 1 / (1 + u), 1 / np.sqrt(1 + u)], strict=True))
    assert_allclose(utils.np_kernel(x, y, 0.7, kernel), want[kernel])
    assert_allclose(utils.log_np_kernel(x, y, 0.7, kernel), np.log(want[kernel]))
    leaf = torch.tensor(x, requires_grad=True)
    (pykeops.torch.utils.torch_kernel(leaf, torch.tensor(y), 0.7, kernel) @ torch.tensor(b)).sum().backward()
    got = utils.chain_rules(np.ones((5, 1)), x, y, utils.grad_np_kernel(x, y, 0.7, kernel), b)
    assert_allclose(got, leaf.grad, rtol=1e-6)


def test_tools(binding, capsys):
    name = binding.__name__.partition(".")[2]
    tools = pykeops.common.utils.get_tools(name)
    x = tools.array([[1, 2], [3, 5]], "float64", "cpu")
    assert tools.is_tensor(x) and tools.dtypename(tools.dtype(x)) == "float64" and tools.size(x) == 4
    assert_allclose(tools.numpy(tools.solve(x, tools.eye(2, x.dtype, "cpu"))), [[-5, 2], [3, -1]])
    assert_allclose(tools.numpy(tools.view_as_complex(x)), [[1 + 2j], [3 + 5j]])
    assert_allclose(tools.numpy(tools.arraysum(tools.view_as_real(tools.view_as_complex(x)), 0)), [4, 7])
    assert tools.zeros((2, 3), x.dtype, "cpu").shape == tools.rand(2, 3, x.dtype, "cpu").shape == (2, 3)
    getattr(pykeops, f"test_{name}_bindings")()
    assert f"pyKeOps with {name} bindings is working!" in capsys.readouterr().out


def test_kernel_solve(binding):
    x, _, b = clouds(7, 7)
    matrix = np.exp(-2 * dense_sqdist(x, x)) + 0.1 * np.eye(7)
    arguments = convert(binding, x, x, b, np.array([2.0]))
    inverse = binding.KernelSolve(*GAUSSIAN, "b", axis=1)
    assert (inverse.varinvpos, inverse.axis, inverse.aliases) == (2, 1, GAUSSIAN[1])
    for routine in (
        inverse,
        pickle.loads(pickle.dumps(inverse)),
        binding.KernelSolve(*GAUSSIAN, "Var(2,1,1)", 1),
    ):
        got = routine(*arguments, alpha=0.1, eps=1e-12, backend="CPU")
        assert type(got) is type(arguments[0])
        assert_allclose(got, np.linalg.solve(matrix, b), atol=1e-10)
    # eps bounds the root mean square of the residual.
    assert (
        1e-6
        < np.sqrt(np.mean((matrix @ np.asarray(inverse(*arguments, alpha=0.1, eps=0.02)) - b) ** 2))
        < 0.02
    )
    ranges = convert(
        binding, *pykeops.numpy.cluster.from_matrix(*[np.array([[0, 3], [3, 7]])] * 2, np.eye(2) > 0)
    )
    matrix[:3, 3:] = matrix[3:, :3] = 0
    assert_allclose(inverse(*arguments, alpha=0.1, eps=1e-12, ranges=ranges), np.linalg.solve(matrix, b))


def test_kernel_solve_has_a_gradient_in_alpha():
    x, _, b = map(torch.tensor, clouds(7, 7))
    inverse = pykeops.torch.KernelSolve(*GAUSSIAN, "b", axis=1)
    leaves = [torch.tensor([value], dtype=torch.float64, requires_grad=True) for value in (2.0, 0.3)]
    assert torch.autograd.gradcheck(lambda g, alpha: inverse(x, x, b, g, alpha=alpha, eps=1e-13), leaves)


def test_kernel_solve_refuses():
    x, _, b = clouds(7, 7)
    make = pykeops.numpy.KernelSolve
    with pytest.raises(ValueError, match="varinvalias is 'c'"):
        make(*GAUSSIAN, "c", axis=1)(x, x, b, [2.0])
    with pytest.raises(ValueError, match="wrong number of arguments"):
        make(*GAUSSIAN, "b", axis=1)(x, x, b)
    with pytest.raises(ValueError, match="eps must be finite"):
        make(*GAUSSIAN, "b", axis=1)(x, x, b, [2.0], eps=np.nan)
    with pytest.raises(ValueError, match="sum_scheme"):
        make(*GAUSSIAN, "b", sum_scheme="pairwise")
