"""Small jobs for unmodified GeomLoss and GPyTorch. They run on whatever `import pykeops` gives.

    python test/python/downstream.py test/python/data/keops_results.npz

records what real KeOps gives, which takes minutes of compilation. The tests run the same file on kred.
"""

import sys
from functools import partial
from unittest import mock

import geomloss
import gpytorch
import numpy as np
import pykeops
import torch

LOSSES = {
    "sinkhorn-online": {"loss": "sinkhorn", "backend": "online", "blur": 0.05},
    "sinkhorn-multiscale": {"loss": "sinkhorn", "backend": "multiscale", "blur": 0.02, "cluster_scale": 0.2},
    "sinkhorn-batched": {"loss": "sinkhorn", "backend": "online", "blur": 0.1, "p": 1, "reach": 0.5},
    "gaussian-online": {"loss": "gaussian", "backend": "online", "blur": 0.1},
    "gaussian-multiscale": {"loss": "gaussian", "backend": "multiscale", "blur": 0.1, "truncate": 3},
    "energy-online": {"loss": "energy", "backend": "online"},
}
KERNELS = {"rbf": "RBFKernel", "matern": "MaternKernel"}


def loss(name, dense=False):
    rng = np.random.default_rng(0)
    batch = (2,) if "batched" in name else ()
    x, y = rng.random((*batch, 300, 3)), 0.2 + rng.random((*batch, 350, 3)) ** 2
    a, b = 0.5 + rng.random(x.shape[:-1]), 0.5 + rng.random(y.shape[:-1])
    arrays = a / a.sum(-1, keepdims=True), x, b / b.sum(-1, keepdims=True), y
    dtype = torch.float64 if dense else torch.float32
    inputs = [torch.tensor(array, dtype=dtype, requires_grad=True) for array in arrays]
    value = geomloss.SamplesLoss(**LOSSES[name] | ({"backend": "tensorized"} if dense else {}))(*inputs)
    in_a, in_x, in_y = torch.autograd.grad(value.sum(), [inputs[0], inputs[1], inputs[3]])
    return {"value": value, "in_a": in_a, "in_x": in_x, "in_y": in_y}


class Model(gpytorch.models.ExactGP):
    def __init__(self, x, y, kernel):
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
        self.mean, self.kernel = gpytorch.means.ConstantMean(), gpytorch.kernels.ScaleKernel(kernel)

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))


def process(name, dense=False):
    """Two steps of training, then a prediction. The seed fixes the probes of the log-determinant."""
    rng = np.random.default_rng(0)
    x, targets = torch.tensor(rng.random((250, 3))), torch.tensor(rng.random((60, 3)))
    y = (5 * x[:, 0]).sin() + x[:, 1] * x[:, 2] + 0.1 * torch.tensor(rng.standard_normal(250))
    kernel = getattr(gpytorch.kernels if dense else gpytorch.kernels.keops, KERNELS[name])(ard_num_dims=3)
    model = Model(x, y, kernel).double()
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.5)
    settings = gpytorch.settings
    torch.manual_seed(0)
    # Below max_cholesky_size, GPyTorch would not call KeOps.
    with settings.max_cholesky_size(50), settings.cg_tolerance(1e-4), settings.eval_cg_tolerance(1e-5):
        for _ in range(2):
            optimiser.zero_grad()
            value = -likelihood(model(x), y)
            value.backward()
            optimiser.step()
        with torch.no_grad():
            prediction = model.eval()(targets)
            mean, variance = prediction.mean, prediction.variance
    gradient = torch.cat([parameter.grad.flatten() for parameter in model.parameters()])
    return {"value": value, "gradient": gradient, "mean": mean, "variance": variance}


JOBS = {name: partial(loss, name) for name in LOSSES} | {name: partial(process, name) for name in KERNELS}


def with_proof(job):
    """The job's results, how often it called a kernel of kred's, and the dense back end's results."""
    kernel = sys.modules["kred"].Kernel
    with mock.patch.object(kernel, "__call__", autospec=True, side_effect=kernel.__call__) as spy:
        found = job() | {"calls": torch.tensor(spy.call_count)}
    return found | {f"dense-{key}": value for key, value in job(dense=True).items()}


def main(path):
    results = {}
    on_kred = "kred" in sys.modules
    for name, job in JOBS.items():
        found = with_proof(job) if on_kred else job()
        results |= {f"{name}.{key}": value.detach().numpy() for key, value in found.items()}
    np.savez_compressed(path, **results)
    print(f"Wrote {path}, with {'kred' if on_kred else 'KeOps'} {pykeops.__version__}")


if __name__ == "__main__":
    main(sys.argv[1])
