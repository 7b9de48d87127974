"""GeomLoss and GPyTorch on kred."""

import kred.keops

kred.keops.install()

from .with_libraries import job_run as job_run  # noqa: E402
