// The arrays of a call through kred.h, checked and in the runtime's own form.

#ifndef KRED_RUNTIME_PUBLIC_OPERANDS_H
#define KRED_RUNTIME_PUBLIC_OPERANDS_H

#include "kred/Runtime/PublicCall.h"

namespace kred {

class Operands {
public:
  Operands(const Signature &signature, const PublicCall &call) : signature(signature), call(call) {}

  /// These come in this order. The first two look at no address.
  Status readArguments();
  Status describeResult(size_t number, kred_array &result) const;
  Status readResults();
  /// Without `all`, those of ranges alone.
  Status checkAddresses(bool all) const;

  /// The name of an array in device memory, or nothing.
  std::string findOnDevice() const;
  bool hasResultsOnDevice() const { return call.results[0].on_device != 0; }
  Invocation invoke(Threads threads) const {
    return {signature, shapes, arguments.data(), results.data(), floatBytes, threads, {}};
  }

private:
  /// The bytes from the lowest element to the end of the highest.
  struct Extent {
    uintptr_t first, end;
  };

  // The results are numbered after the arguments.
  const kred_array &getArray(size_t number) const {
    return number < call.argumentCount ? call.arguments[number]
                                       : call.results[number - call.argumentCount];
  }
  std::string getName(size_t number) const;
  Status checkLayout(size_t number) const;
  Status findExtent(size_t number, Extent &extent) const;

  const Signature &signature;
  const PublicCall &call;
  Shapes shapes;
  int floatBytes = 0;
  List<Array> arguments;
  List<int64_t> denseStrides;
  List<void *> results;
};

} // namespace kred

#endif // KRED_RUNTIME_PUBLIC_OPERANDS_H
