"""A layer that runs any kernel."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras

from .. import _checks
from .._checks import type_name
from .._kernel import Kernel, compile_mlir
from .._routine import unseal
from .._signature import Shape
from . import _inputs, _tensors, _weights


class KernelLayer(keras.layers.Layer):  # type: ignore[misc]
    """Runs `kernel`. The arguments named in `weights` are trained, and the others are the layer's inputs.

    `weights` maps a name to an initial value or to an initializer. `shapes` maps a name to the weight's
    shape, which a number or an initializer needs if the argument is indexed by i or j. The layer takes one
    tensor, a list in the order of the kernel's arguments, or a dict by name.
    """

    def __init__(
        self,
        kernel: Kernel,
        weights: Mapping[str, Any] | None = None,
        shapes: Mapping[str, Sequence[int]] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(kernel, Kernel):
            raise TypeError(f"kernel must be a kred.Kernel, as kred.compile gives, not {type_name(kernel)}")
        super().__init__(**options)
        self.kernel = kernel
        self._planned = _weights.read(kernel._signature, weights, shapes)
        self._weight_names = [weight.name for weight in self._planned]
        self._input_names = [name for name in kernel._signature.names if name not in self._weight_names]

    def build(self, input_shape: Any) -> None:
        # kred computes in float32 at least, so rounding a weight to half precision would only lose digits.
        self._held = [
            self.add_weight(weight.shape, weight.initializer(), name=weight.name, autocast=False)
            for weight in self._planned
        ]

    def call(self, inputs: Any) -> Any:
        signature = self.kernel._signature
        arguments = self._merge(_inputs.tensors(inputs, self._input_names), self._held)
        operands = [
            value if is_index else _tensors.operand(value, label, self.compute_dtype)
            for value, label, is_index in zip(arguments, signature.labels, signature.is_index, strict=True)
        ]
        results = self.kernel._results(tuple(operands), None)
        return self._pack([keras.ops.cast(*pair) for pair in zip(results, self._dtypes(), strict=True)])

    def compute_output_shape(self, input_shape: Any) -> Any:
        return self._pack(self._shapes(_inputs.shapes(input_shape, self._input_names)))

    def compute_output_spec(self, inputs: Any) -> Any:
        shapes = self._shapes([tuple(value.shape) for value in _inputs.tensors(inputs, self._input_names)])
        return self._pack([keras.KerasTensor(*pair) for pair in zip(shapes, self._dtypes(), strict=True)])

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "kernel": self.kernel._routine.sealed,
            "weights": {weight.name: weight.config() for weight in self._planned},
            "shapes": {weight.name: list(weight.shape) for weight in self._planned},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        try:
            kernel = compile_mlir(unseal(_checks.text(config.get("kernel"), "the kernel")))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"the kernel saved in layer {config.get('name')!r} is corrupt, "
                f"or from another version of kred: {error}"
            ) from None
        return cls(**{**config, "kernel": kernel})

    def _merge(self, inputs: Sequence[Any], weights: Sequence[Any]) -> list[Any]:
        """One item for each of the kernel's arguments."""
        given, held = iter(inputs), iter(weights)
        return [next(held if name in self._weight_names else given) for name in self.kernel._signature.names]

    def _shapes(self, input_shapes: Sequence[Shape]) -> list[Shape]:
        shapes = self._merge(input_shapes, [weight.shape for weight in self._planned])
        return self.kernel._routine.result_shapes(shapes)

    def _dtypes(self) -> list[str]:
        results = self.kernel._signature.results
        return [_tensors.INDEX if slot.is_index else self.compute_dtype for slot in results]

    def _pack(self, results: Sequence[Any]) -> Any:
        return tuple(results) if self.kernel._gives_tuple else results[0]
