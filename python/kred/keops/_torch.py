"""The routines and lazy tensors of `pykeops.torch`. Only names: the arrays choose the framework."""

from . import _genred, _tensor


class Genred(_genred.Genred):
    __doc__ = _genred.Genred.__doc__


class LazyTensor(_tensor.GenericLazyTensor):
    __doc__ = _tensor.GenericLazyTensor.__doc__


class ComplexLazyTensor(_tensor.ComplexGenericLazyTensor):
    __doc__ = _tensor.ComplexGenericLazyTensor.__doc__


Var, Vi, Vj, Pm = _tensor.bind("torch", LazyTensor, ComplexLazyTensor)

generic_sum = _genred.helper(Genred, "generic_sum", "Sum")
generic_logsumexp = _genred.helper(Genred, "generic_logsumexp", "LogSumExp")
generic_argmin = _genred.helper(Genred, "generic_argmin", "ArgMin")
generic_argkmin = _genred.helper(Genred, "generic_argkmin", "ArgKMin")
