"""Unmodified GeomLoss and GPyTorch, on whatever `import pykeops` gives."""

import sys
from collections.abc import Callable
from typing import Any

import geomloss
import gpytorch
import numpy as np
import pykeops
import torch

from ..cases import Result
from ..search import Run

_LOSSES: dict[str, dict[str, Any]] = {
    "sinkhorn-online": {"loss": "sinkhorn", "backend": "online", "blur": 0.05},
    "sinkhorn-multiscale": {"loss": "sinkhorn", "backend": "multiscale", "blur": 0.01},
    "gaussian": {"loss": "gaussian", "backend": "online", "blur": 0.1},
}


def _arrays(*tensors: Any) -> Result:
    return tuple(tensor.detach().numpy() for tensor in tensors)


def _loss_run(name: str, points: int) -> Run:
    rng = np.random.default_rng(0)
    x = torch.tensor(rng.random((points, 3), np.float32), requires_grad=True)
    y = torch.tensor(0.2 + rng.random((points, 3), np.float32) ** 2)
    loss = geomloss.SamplesLoss(**_LOSSES[name])

    def run() -> Result:
        value = loss(x, y)
        return _arrays(value, *torch.autograd.grad(value, x))

    return run


class _Model(gpytorch.models.ExactGP):  # type: ignore[misc]
    def __init__(self, points: int) -> None:
        rng = np.random.default_rng(0)
        self.x, self.targets = torch.tensor(rng.random((2, points, 3), np.float32))
        noise = 0.5 * torch.tensor(rng.standard_normal(points, np.float32))
        self.y = (5 * self.x[:, 0]).sin() + self.x[:, 1] * self.x[:, 2] + noise
        super().__init__(self.x, self.y, gpytorch.likelihoods.GaussianLikelihood())
        self.mean = gpytorch.means.ConstantMean()
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.keops.RBFKernel())

    def forward(self, x: Any) -> Any:
        return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))

    def differentiate(self) -> Result:
        # The log-determinant is estimated from random probes.
        torch.manual_seed(0)
        loss = -gpytorch.mlls.ExactMarginalLogLikelihood(self.likelihood, self)(self(self.x), self.y)
        gradients = torch.autograd.grad(loss, list(self.parameters()))
        return _arrays(loss, torch.cat([gradient.flatten() for gradient in gradients]))

    def predict(self) -> Result:
        # Training mode drops the solution that the last prediction cached.
        self.train().eval()
        with torch.no_grad(), gpytorch.settings.skip_posterior_variances():
            return _arrays(self(self.targets).mean)


def job_run(name: str, points: int, on_kred: bool) -> Run:
    if ("kred.keops" in sys.modules) != on_kred:
        raise RuntimeError(f"the wrong pykeops is imported, from {pykeops.__file__}")
    if name in _LOSSES:
        return _loss_run(name, points)
    model = _Model(points)
    runs: dict[str, Callable[[], Result]] = {"training": model.differentiate, "prediction": model.predict}
    return runs[name]
