"""Train three steps of nonlinear diffusion, with learnt filters and activations, to denoise a photograph.

It trains on the right half of the photograph and is judged on the left, against SciPy's Gaussian blur.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from photographs import CREDIT, NOISE, Array, photograph, psnr, show
from reporting import confirm, parse_options
from scipy.fft import dct
from scipy.ndimage import gaussian_filter
from torch.nn.functional import conv2d, conv_transpose2d

from kred.torch import Pad, TrainableActivation

STAGES, FILTERS, KNOTS, REACH = 3, 8, 31, 1.0
BATCH, PATCH = 8, 40


class Diffusion(torch.nn.Module):  # type: ignore[misc]
    """One step, u − Kᵀ φ(K u), where K pads and filters, and φ has a function for each filter."""

    def __init__(self) -> None:
        super().__init__()
        # The filters start as the 3 × 3 cosine basis, without its constant.
        cosines = dct(np.eye(3, dtype=np.float32), axis=0, norm="ortho")
        self.filters = torch.nn.Parameter(torch.tensor(np.kron(cosines, cosines)[1:]).view(FILTERS, 1, 3, 3))
        self.pad, self.fold = Pad([1] * 4, "symmetric"), Pad([1] * 4, "symmetric", adjoint=True)
        self.activation = TrainableActivation(FILTERS, -REACH, REACH, KNOTS, "spline", "linear", 0.2)

    def forward(self, u: Any) -> Any:
        responses = self.activation(conv2d(self.pad(u), self.filters))
        return u - self.fold(conv_transpose2d(responses, self.filters)) / FILTERS


def train(model: Any, clean: Array, steps: int) -> None:
    patches = torch.tensor(clean).unfold(0, PATCH, 1).unfold(1, PATCH, 1)
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        rows, columns = (torch.randint(count, (BATCH, 1)) for count in patches.shape[:2])
        batch = patches[rows, columns]
        optimiser.zero_grad()
        (model(batch + NOISE * torch.randn_like(batch)) - batch).square().mean().backward()
        optimiser.step()
        schedule.step()


def apply(model: Any, image: Array) -> Array:
    with torch.no_grad():
        return np.asarray(model(torch.tensor(image)[None, None])[0, 0].numpy())


def gap_to_dense(activation: Any) -> float:
    """The largest relative gap in the values and both gradients, against a sum over every knot in float64."""
    x = torch.randn(50, FILTERS, requires_grad=True)
    offsets = ((x.double()[..., None] + REACH) * (KNOTS - 1) / (2 * REACH) - torch.arange(KNOTS)).abs()
    splines = torch.where(offsets < 0.5, 0.75 - offsets**2, (1.5 - offsets).relu() ** 2 / 2)
    ours, dense = (
        (y, *torch.autograd.grad(y.square().sum(), (x, activation.weight)))
        for y in (activation(x), (splines * activation.weight).sum(-1))
    )
    return float(max(((a - b).abs().max() / b.abs().max()).item() for a, b in zip(ours, dense, strict=True)))


def draw(clean: Array, images: dict[str, Array], activation: Any, path: Path) -> None:
    figure = Figure(figsize=(10, 3.7), layout="constrained")
    *panels, curves = figure.subplots(1, 4, width_ratios=[1, 1, 1, 1.2])
    for axes, (title, image) in zip(panels, images.items(), strict=True):
        show(axes, image, f"{title}: {psnr(image, clean):.1f} dB")
    panels[0].set_xlabel(CREDIT, fontsize=6.5)
    x = torch.linspace(-0.6, 0.6, 200)[:, None]
    curves.plot(x, activation(x.repeat(1, FILTERS)).detach(), linewidth=1)
    curves.plot(x, activation.init_scale * x, "--", color="0.4", label="Before training")
    curves.set(title="The first step's activations", xlabel="Filter response")
    curves.legend(frameon=False, fontsize=8)
    figure.savefig(path, dpi=90)


def main() -> None:
    options = parse_options(__doc__, "learnt_denoiser.png")
    steps = 40 if options.quick else 400
    (clean, seen), (noisy, _) = (np.hsplit(image, 2) for image in photograph())
    torch.manual_seed(0)
    model = torch.nn.Sequential(*(Diffusion() for _ in range(STAGES)))
    count = sum(parameter.numel() for parameter in model.parameters())
    print(f"A denoiser with {count} parameters, on batches of {BATCH} patches of {PATCH} × {PATCH} pixels")
    untrained = psnr(apply(model, noisy), clean)
    start = time.perf_counter()
    train(model, seen, steps)
    print(f"  {f'{steps} steps of Adam, with compilation':<46}{time.perf_counter() - start:7.3f} s")

    denoised = apply(model, noisy)
    blurs = (gaussian_filter(noisy, width) for width in np.arange(0.4, 2, 0.1))
    blurred = max(blurs, key=lambda image: psnr(image, clean))
    trained, best_blur = psnr(denoised, clean), psnr(blurred, clean)
    gap = gap_to_dense(model[0].activation)
    confirm(f"an activation and its gradients are those of a dense sum, to {gap:.0e}", gap < 1e-4)
    confirm(
        f"training takes the unseen half from {untrained:.1f} to {trained:.1f} dB", trained > untrained + 1
    )
    confirm(f"the best Gaussian blur gives {best_blur:.1f} dB", trained > best_blur + 1)
    images = {"With noise": noisy, "Best blur": blurred, "Learnt": denoised}
    draw(clean, images, model[0].activation, options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
