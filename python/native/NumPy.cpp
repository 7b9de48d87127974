#include "Libraries.h"

#include <pybind11/numpy.h>

using namespace kred::python;
using Api = py::detail::npy_api;

std::optional<Borrowed> NumPy::borrow(py::handle object) const {
  if (Py_TYPE(object.ptr()) != Api::get().PyArray_Type_)
    return std::nullopt;
  const auto *array = py::detail::array_proxy(object.ptr());
  const auto *dtype = py::detail::array_descriptor_proxy(array->descr);
  Element element = dtype->type_num == Api::NPY_FLOAT_ ? Element::Float32 : Element::Float64;
  if (dtype->type_num == Api::NPY_LONG_ || dtype->type_num == Api::NPY_LONGLONG_)
    element = Element::Int64;
  else if (dtype->type_num != Api::NPY_FLOAT_ && dtype->type_num != Api::NPY_DOUBLE_)
    return std::nullopt;
  if (dtype->byteorder == '>' || (array->flags & Api::NPY_ARRAY_ALIGNED_) == 0)
    return std::nullopt;
  return Borrowed{element, array->data, array->nd, array->dimensions, array->strides, 1};
}

py::object NumPy::allocate(Element element, const kred_private_result &shape, void *&data) const {
  if (std::optional<Borrowed> own = target ? borrow(target) : std::nullopt) {
    auto array = py::reinterpret_borrow<py::array>(target);
    if (own->element == element && array.writeable() && (array.flags() & py::array::c_style) != 0 &&
        std::equal(own->shape, own->shape + own->rank, shape.shape, shape.shape + shape.rank)) {
      data = array.mutable_data();
      return std::move(array);
    }
  }
  int type = element == Element::Float32 ? Api::NPY_FLOAT_ : Api::NPY_DOUBLE_;
  py::array array(py::dtype(element == Element::Int64 ? Api::NPY_LONG_ : type),
                  py::array::ShapeContainer(shape.shape, shape.shape + shape.rank));
  data = array.mutable_data();
  return std::move(array);
}
